"use strict";
// The audit's figures, and the Finish tab, which writes the sheet and trains the model.
const CLEAR_GAIN = 0.02, ENOUGH_TEXTS = 1000;
let estimate = null, estimates = 0, written = null, isWriting = false;

// One is asked for at a time. A browser has few connections, and an answer must not wait behind slow estimates.
let estimating = Promise.resolve();
function loadEstimate() {
  const mine = ++estimates, use = (answer) => { if (mine === estimates) estimate = answer; };
  return (estimating = estimating.then(() => mine === estimates && load("estimate", null, use)));
}

// The labels' shares could sway an audit's answers, so they wait for the last tab.
function renderFigures(id, hasShares) {
  fill(id, estimate, () => (!estimate ? [say("working")] : Object.entries(estimate).flatMap(([name, figures]) => {
    const { accuracy, low, high, rows, reason, owed, shares, curve } = figures, [half, whole] = curve.slice(-2), isKnown = accuracy != null;
    const gain = whole && rows >= 30 && whole.accuracy - half.accuracy;
    return [
      name && element("h3", {}, name),
      element("p", { className: "figure" }, isKnown ? say("figure", percent(accuracy), percent(low), percent(high), rows) : say(reason ?? "everyRow", owed)),
      typeof gain === "number" && element("p", { className: "note" },
        say(gain >= CLEAR_GAIN ? "helps" : "level", half.answers, whole.answers, percent(half.accuracy), percent(whole.accuracy))),
      ...Object.entries(isKnown && hasShares ? shares : {}).map(([label, share]) =>
        scoreBar(label, share.share, true, `${percent(share.share)} (${(100 * share.low).toFixed(0)}–${(100 * share.high).toFixed(0)})`)),
    ].filter(Boolean);
  })));
}

const canTrain = () => state.targets.every((target) => target.labels.filter(({ taught }) => taught).length > (target.kind === "entities" ? 0 : 1));

TABS.finish = {
  open() {
    estimate = null;
    return loadEstimate();
  },
  poll(before) {
    if (before.version !== state.version || (before.features_left && !state.features_left && !written)) loadEstimate();
  },
  render() {
    renderFigures("figure", true);
    byId("written").textContent = isWriting ? say("working") : !written ? "" : say(written.version === state.version ? "written" : "outdated", written.file);
    const { training } = state;
    byId("train").ariaDisabled = String(training?.done !== undefined || !canTrain());
    const gaps = state.targets.reduce((sum, target) => sum + target.unlabelled, 0);
    byId("gaps").textContent = gaps ? say("gaps", gaps) : "";
    byId("few").textContent = !canTrain() ? say(state.targets.every((target) => target.is_given) ? "needsNoTraining" : "fewLabels") : state.texts < ENOUGH_TEXTS ? say("fewTexts", state.texts) : "";
    fill("training", training, () => (!training ? [] : training.error ? [say("trainingFailed", training)]
      : training.command ? [say("trained"), element("code", {}, training.command)]
        : [scoreBar(language === "en" && training.stage ? training.stage : say("training"), training.done, true)]));
  },
};

// The figures that are shown afterwards are those of the very labels that were written.
byId("write").onclick = async () => {
  if (isWriting) return;
  isWriting = true;
  refresh();
  await attempt(async () => {
    written = await call("write", { language });
    [estimate, state] = [written.estimate, written.status];
    estimates += 1;
  });
  isWriting = false;
  refresh();
};
byId("train").onclick = () => canTrain() && attempt(async () => { state = await call("train", {}); });

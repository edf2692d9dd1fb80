"use strict";
// The audit's figures, and the Finish tab, which writes the sheet and saves the model.
const CLEAR_GAIN = 0.02, TUNED_ANSWERS = 800;
let estimate = null, estimates = 0, underWay = null, delivering = Promise.resolve();

// One is asked for at a time. A browser has few connections, and an answer must not wait behind slow estimates.
let estimating = Promise.resolve();
function loadEstimate() {
  const mine = ++estimates, use = (answer) => { if (mine === estimates) estimate = answer; };
  return (estimating = estimating.then(() => mine === estimates && load("estimate", null, use)));
}

const accuracyOf = ({ accuracy, low, high, rows, reason, owed }) =>
  (accuracy != null ? say("figure", percent(accuracy), percent(low), percent(high), rows) : say(reason ?? "everyRow", owed));

const rateOf = ({ value, low, high }) => (value === null ? "?" : `${percent(value)} (${(100 * low).toFixed(0)}–${(100 * high).toFixed(0)})`);

// The labels' shares could sway an audit's answers, so they wait for the last tab.
function renderFigures(id, hasShares) {
  fill(id, estimate, () => (!estimate ? [say("working")] : Object.entries(estimate).flatMap(([name, figures]) => {
    const { accuracy, rows, shares, curve, model, per_label: rates, rows_to_halve: toHalve } = figures, [half, whole] = curve.slice(-2);
    const gain = whole && rows >= 30 && whole.accuracy - half.accuracy;
    return [
      name && element("h3", {}, name),
      element("p", { className: "figure" }, accuracyOf(figures)),
      toHalve && element("p", { className: "note" }, say("toHalve", toHalve)),
      model && element("p", { className: "note" }, say("ofModel", model)),
      typeof gain === "number" && element("p", { className: "note" },
        say(gain >= CLEAR_GAIN ? "helps" : "level", half.answers, whole.answers, percent(half.accuracy), percent(whole.accuracy))),
      ...Object.entries(accuracy != null && hasShares ? shares : {}).map(([label, share]) =>
        scoreBar(label, share.share, true, `${percent(share.share)} (${(100 * share.low).toFixed(0)}–${(100 * share.high).toFixed(0)})`)),
      ...Object.entries(hasShares ? rates : {}).map(([label, { precision, recall }]) => element("p", { className: "note" }, say("rates", label, rateOf(precision), rateOf(recall)))),
    ].filter(Boolean);
  })));
}

const served = ({ model, command }) => [say("trained", model), element("code", {}, command)];

function renderTuning() {
  const { tuning } = state, isRunning = tuning?.done !== undefined;
  byId("further").hidden = !canTrain() || !state.targets.some((target) => target.kind === "entities" || (target.taught >= TUNED_ANSWERS && target.answered < state.texts));
  byId("tune").textContent = say(isRunning ? "stop" : "tune");
  fill("tuning", tuning, () => {
    if (!tuning) return [];
    if (isRunning) return [scoreBar(say(tuning.stage.replace(/ reads .*/, "") || "working"), tuning.done, true)];
    if (!tuning.command) return [tuning.stopped ? say("stopped") : say("trainingFailed", tuning)];
    const figures = Object.entries(tuning.estimate ?? {});
    return [...served(tuning), ...figures.map(([name, own]) => element("p", {}, [name, accuracyOf(own)].filter(Boolean).join(": ")))];
  });
}

const canTrain = () => state.targets.every((target) => target.labels.filter(({ taught }) => taught).length > (target.kind === "entities" ? 0 : 1));

TABS.finish = {
  open() {
    estimate = null;
    return loadEstimate();
  },
  poll(before) {
    if (before.version !== state.version || before.learned !== state.learned) loadEstimate();
  },
  render() {
    renderFigures("figure", true);
    const { written, saved } = state;
    const ofSheet = written && (written.version !== state.version ? "outdated" : written.model !== state.model ? "otherModel" : "written");
    byId("written").textContent = underWay === "write" ? say("working") : written ? say(ofSheet, written.file, written.model ?? "–") : "";
    byId("train").ariaDisabled = String(!canTrain());
    const gaps = state.targets.reduce((sum, target) => sum + target.unlabelled, 0), isGiven = state.targets.some((target) => target.is_given);
    byId("gaps").textContent = gaps ? say("gaps", gaps) : "";
    byId("few").textContent = canTrain() ? "" : say(state.targets.every((target) => target.is_given) ? "needsNoTraining" : "fewLabels");
    const isEarlier = saved && !isGiven && saved.model !== state.model;
    fill("training", [underWay === "train", saved?.model, isEarlier], () =>
      (underWay === "train" ? [say("working")] : !saved ? [] : isEarlier ? [say("savedEarlier", saved.model)] : served(saved)));
    renderTuning();
  },
};

// A second request waits for the first.
function deliver(path, body, use) {
  delivering = delivering.then(async () => {
    underWay = path;
    refresh();
    await attempt(async () => {
      const answer = await call(path, body);
      state = answer.status;
      await use(answer);
    });
    underWay = null;
    refresh();
  });
}

// The figures that are shown afterwards are those of the very labels that were written.
const write = (then) => deliver("write", { language }, (answer) => { estimate = answer.estimate; estimates += 1; return then?.(); });
byId("write").onclick = () => write();
byId("download").onclick = () => write(async () => {
  const response = await fetch("sheet", { headers: { Authorization: `Bearer ${location.hash.slice(1)}` }, cache: "no-store" });
  if (!response.ok) throw new Problem("failed", await response.json());
  element("a", { href: URL.createObjectURL(await response.blob()), download: state.written.file.split(/[\\/]/).pop() }).click();
});
byId("train").onclick = () => canTrain() && deliver("train", {}, () => { loadEstimate(); });
byId("tune").onclick = () => attempt(async () => { state = await call(state.tuning?.done === undefined ? "tune" : "stop", {}); });

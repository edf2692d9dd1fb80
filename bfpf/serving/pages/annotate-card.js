"use strict";
// The card, on which a text is answered for every target: under Label, and under Audit.
const KEYS = "123456789abcdefghijklmnopqrstuvwxyz";
// `row` is undefined while it is awaited, and null when no text is left. `draft` has the answer so far for each target.
let row, draft = {}, active = 0, entityType = {};

const isAlone = () => state.targets.length === 1;
const activeTarget = () => state.targets[active] ?? state.targets[0];
const taggedTarget = () => [activeTarget(), ...state.targets].find((target) => target.kind === "entities");
const keyOf = (target, name, place) => (isSingle(target) && name === OTHER ? "0"
  : target.kind === "rating" && namesOf(target).every((value) => value.length === 1) ? name : KEYS[place]);
const keyedOf = (target) => (target.kind === "aspects" ? aspectsOf(target) : choicesOf(target));
const focusCard = () => byId("card").focus({ preventScroll: true });

function show(next) {
  [row, active] = [next, 0];
  draft = Object.fromEntries(Object.entries(row?.targets ?? {}).map(([name, { answer, suggestion }]) => [name, asList(answer ?? suggestion)]));
}

function advance(details) {
  if (isBusy && details.action) return;
  focusCard();
  return step({ ...details, next: true }, (answer) => {
    show(answer.row);
    if (tab === "audit") loadEstimate();
  });
}

TABS.label = TABS.audit = {
  open(chosen) {
    estimate = null;
    show(chosen);  // The last tab's text must not stay in sight, since a key would not answer it.
    return chosen ? Promise.resolve().then(focusCard) : advance({}).then(focusCard);
  },
  render() {
    renderText();
    fill("choices", [state.targets.map(namesOf), draft, active, entityType, row?.id], () => (row ? state.targets.map(choices) : []));
    const target = activeTarget();
    fill("names", namesOf(target), () => (target.kind === "entities" ? [] : namesOf(target).map((name) => option(name))));
    byId("typed-help").textContent = say(target.kind === "entities" ? "typeEntity" : target.kind === "aspects" ? "typeAspect" : taggedTarget() ? "typeEither" : "typeLabel") + (isAlone() ? "" : say("switching"));
    const isPicked = isAlone() && isSingle(target);
    byId("accept").hidden = !row || (isPicked && !draft[target.name]?.length);
    byId("accept").lastChild.textContent = say(isPicked && row?.answer == null ? "accept" : "confirm");
    if (tab === "audit") return renderFigures("audit-figure", false);
    fill("counts", state.targets, () => state.targets.flatMap(({ name, kind, labels, answered, none }) => [
      element("h3", {}, name),
      ...[...labels.slice(0, 40), ...(isSingle({ kind }) ? [] : [{ name: say("nothing"), count: none }])]
        .map((label) => scoreBar(label.name, label.count / (answered || 1), true, String(label.count))),
    ]));
  },
};

function renderText() {
  const tagged = state.targets.filter((target) => target.kind === "entities"), types = tagged.flatMap(namesOf);
  const spans = !row ? [] : [...chosenClauses(), ...(tagged.length ? tagged.flatMap(({ name }) => draft[name]) : isAlone() ? row.evidence : [])];
  function decorate(mark, { label }) {
    if (label) mark.dataset.type = label;
    if (types.includes(label)) mark.style.setProperty("--hue", 210 + 137 * types.indexOf(label));
  }
  fill("texts", [row?.id, row === undefined, spans], () => (!row ? [say(row === null ? "allDone" : "working")]
    : [row.text, row.text_pair].flatMap((text, side) => (text ? [highlighted(text, spans.filter((span) => Number(Boolean(span.in_pair)) === side), decorate)] : []))));
  const { answer, suggestion, score } = (isAlone() && row) || {};
  byId("suggestion").textContent = [
    answer != null ? say("recheck", inWords(answer)) : "",
    suggestion != null ? say("suggestion", inWords(suggestion)) + (score ? ` (${percent(score)})` : "") : "",
    row && state.targets.some((target) => !target.labels.length) ? say("noLabels") : "",
  ].join("");
  byId("columns").textContent = row ? [say("row", row.row), ...Object.entries(row.columns).map((cell) => cell.join(": "))].join(" · ") : "";
}

function choices(target, place) {
  const chosen = draft[target.name] ?? [], isActive = place === active, isEntities = target.kind === "entities";
  function button(name, key, isPressed, words = name) {
    const title = target.labels.find((label) => label.name === name)?.description ?? "";
    const made = element("button", { value: name, title, ariaPressed: String(isPressed) }, ...(isActive && key ? [element("kbd", {}, key)] : []), words);
    made.onmousedown = (event) => event.preventDefault();  // The words that are selected stay so.
    made.onclick = once(() => pick(place, name));
    return made;
  }
  const buttons = keyedOf(target).map((name, number) => {
    const given = chosen.filter(target.kind === "aspects" ? isOfAspect(name) : (label) => label === name);
    return button(name, keyOf(target, name, number), isEntities ? isActive && name === typeOf(target) : given.length > 0, given.join("、") || name);
  });
  if (isSeveral(target)) buttons.push(button("", "0", !chosen.length, say("noneApplies")));
  const mentions = isEntities ? [...Map.groupBy(chosen, ({ text, label }) => `${label} ${text}`).values()].map((spans) => mention(target, spans)) : [];
  const isNamedByItsType = isEntities && namesOf(target).join() === target.name;
  return element("div", { className: isActive ? "target active" : "target" },
    isAlone() || isNamedByItsType ? "" : element("h3", {}, target.name), element("div", { className: "buttons" }, ...buttons, ...mentions));
}

function mention(target, spans) {
  const [{ text, label }] = spans, quiet = (key, onclick) => element("button", { className: "quiet", onclick }, say(key));
  const remove = () => { draft[target.name] = draft[target.name].filter((span) => span.text !== text || span.label !== label); focusCard(); refresh(); };
  const shown = element("span", { className: "mention" }, text, quiet("remove", remove)), marking = { target: target.name, text, labels: [label] };
  const everywhere = quiet("everywhere", () => step({ action: "mark", ...marking }, ({ count }) => { notice = ["marked", text, count]; focusCard(); }));
  // Its button comes once it can say how many answers it would change.
  if (tab === "label") call("marking", marking).then((count) => { everywhere.append(count ? say("changing", count) : ""); shown.append(everywhere); }, () => {});
  return shown;
}

const typeOf = (target) => (namesOf(target).includes(entityType[target.name]) ? entityType[target.name] : namesOf(target)[0]);

function pick(place, name) {
  if (!row || isBusy) return;
  const target = state.targets[(active = place)], chosen = draft[target.name];
  if (target.kind === "entities") {
    entityType[target.name] = name;
    mark(target, selectedSpans());
  } else if (target.kind === "aspects" && name) {
    draft[target.name] = withNextPolarity(target, chosen, name);
  } else if (isSeveral(target)) {
    draft[target.name] = !name ? [] : chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name];
  } else {
    draft[target.name] = [name];
    if (isAlone()) return submit();
    active = Math.min(place + 1, state.targets.length - 1);
  }
  focusCard();
  refresh();
}

// The offsets count characters, where a string's indices count an emoji as two.
const lengthOf = (text) => Array.from(text).length;

function selectedSpans() {
  const selection = getSelection(), line = byId("texts").firstElementChild;
  if (!line || selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(line)) return [];
  const range = selection.getRangeAt(0);
  const [start, end] = [[range.startContainer, range.startOffset], [range.endContainer, range.endOffset]].map((edge) => {
    const before = new Range();
    before.setStart(line, 0);
    before.setEnd(...edge);
    return Math.min(lengthOf(before.toString()), lengthOf(row.text));
  });
  selection.removeAllRanges();
  const text = Array.from(row.text).slice(start, end).join(""), first = start + lengthOf(text) - lengthOf(text.trimStart());
  return text.trim() ? [{ start: first, end: first + lengthOf(text.trim()), text: text.trim() }] : [];
}

function typedSpans(text) {
  const before = row.text.split(text).slice(0, -1);
  let end = 0;
  return before.map((gap) => ({ start: (end += lengthOf(gap) + lengthOf(text)) - lengthOf(text), end, text }));
}

// A new entity takes the place of any of the same column's that it overlaps.
function mark(target, spans) {
  const kept = draft[target.name].filter((other) => spans.every(({ start, end }) => end <= other.start || other.end <= start));
  draft[target.name] = [...kept, ...spans.map((span) => ({ ...span, label: typeOf(target) }))];
}

function submit() {
  const missing = row && state.targets.find((target) => isSingle(target) && !draft[target.name].length);
  if (row && !missing) return advance({ action: "answer", id: row.id, answers: draft });
  if (missing) [problem, active] = [new Problem("choose", missing.name), state.targets.indexOf(missing)];
  refresh();
}

// With one place for entities to go, or one that is active, selecting words marks them.
byId("texts").addEventListener("pointerup", () => setTimeout(() => {
  const tagged = state.targets.filter((target) => target.kind === "entities");
  const target = tagged.includes(activeTarget()) ? activeTarget() : tagged.length === 1 && tagged[0];
  if (row && target && (target.labels.length === 1 || entityType[target.name])) mark(target, selectedSpans());
  refresh();
}));

onSubmit("typed", "typed-label", async (value) => {
  problem = null;
  if (!row) return;
  // Words of the text are an entity, unless they are a label of the column that is being answered.
  const isEntity = typedSpans(value).length && !choicesOf(activeTarget()).includes(value);
  const target = (isEntity && taggedTarget()) || activeTarget();
  if (target.kind === "entities") {
    if (!typedSpans(value).length) problem = new Problem("notInText", value);
    mark(target, typedSpans(value));
  } else if (isAlone() && isSingle(target)) {
    draft[target.name] = [value];
    await submit();
  } else if (isSeveral(target) && value === "无") {
    draft[target.name] = [];
  } else {
    await step({ action: "add", target: target.name, labels: [value] }, ({ added }) => {
      const kept = draft[target.name].filter((label) => target.kind !== "aspects" || !isOfAspect(partsOf(added[0])[0])(label));
      draft[target.name] = isSingle(target) ? added : [...new Set([...kept, added[0]])];
    });
  }
  if (!problem) focusCard();
  refresh();
});

byId("accept").onclick = once(submit);
byId("skip").onclick = once(() => row && advance({ action: "skip", id: row.id }));
byId("undo").onclick = () => advance(undoing());
byId("like").onclick = () => row && open("find", { like: row.id });

addEventListener("keydown", (event) => {
  if (isComposing(event) || event.ctrlKey || event.metaKey || event.altKey || event.repeat || !state || TABS[tab] !== TABS.label) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") focusCard();
    return;
  }
  const target = activeTarget(), key = event.key.toLowerCase();
  const name = isSeveral(target) && key === "0" ? "" : keyedOf(target).find((label, place) => keyOf(target, label, place) === key);
  const button = { ArrowRight: "skip", ArrowLeft: "undo", Enter: !event.target.matches("button") && "accept" }[event.key];
  const move = !isAlone() && { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (name !== undefined) pick(active, name);
  else if (button && !byId(button).hidden) byId(button).click();
  else if (move) active = (active + move + state.targets.length) % state.targets.length;
  else if (event.key === "Backspace" && row && target.kind === "entities") draft[target.name].pop();
  else if (event.key === "/") byId("typed-label").focus();
  else return;
  event.preventDefault();
  refresh();
});

"use strict";
// What every tab shares: the server's status, the open tab, and the steps that change the answers.
const LONG_SECONDS = 1800, OTHER = "其他", AUDIT_ROWS = 100, DOUBLE_CLICK_MS = 400;
const TABS = {};  // Each tab's file adds its `open`, which loads what it shows, and its `render`.
// The page that asked for the sheet says which tab to open and which column has the dates.
const ASKED = new URLSearchParams(location.search), WAS_ASKED = location.pathname.includes("/work/");
let state = null, tab = "label", notice = null, isBusy = false, turn = 0;

const call = async (path, body, seconds = LONG_SECONDS) =>
  (await send(path, body, { Authorization: `Bearer ${location.hash.slice(1)}` }, seconds)).answer;
const asList = (answer) => [answer ?? []].flat().map((item) => (typeof item === "number" ? String(item) : item));
const inWords = (answer) => asList(answer).map((item) => item.text ?? item).join("、") || say("nothing");
const namesOf = (target) => target.labels.map(({ name }) => name).sort((first, second) => (target.kind === "rating" ? first - second : 0));
const targetNamed = (name) => state.targets.find((target) => target.name === name) ?? state.targets[0];
const isSingle = (target) => ["label", "levels", "rating"].includes(target.kind);
const isSeveral = (target) => ["several", "aspects"].includes(target.kind);
const isUnder = (name, label) => `${name} > `.startsWith(`${label} > `);
const titled = (target, words) => (target.name ? `${target.name}: ${words}` : words);
const option = (value, words = value) => element("option", { value }, words);

// The classes to choose from. A class for all the rest works far better than leaving such texts out.
const choicesOf = (target) => (isSingle(target) && target.kind !== "rating" ? [...namesOf(target).filter((name) => name !== OTHER), OTHER] : namesOf(target));

// The second click of two would land on the next text. A browser does not always count it as the second.
let lastClick = null;
const once = (work) => (event) => {
  const isAgain = lastClick && event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS && Math.hypot(event.x - lastClick.x, event.y - lastClick.y) < 10;
  if (event.detail) lastClick = event;  // A key's click has none.
  if (!event.detail || (event.detail < 2 && !isAgain)) work();
};

// A closed drop-down changes with each arrow key or letter. That is no choice until Enter is pressed.
function onChoice(list, use) {
  let isBrowsing = false, chosen = list.value;
  const choose = () => { if (list.value !== chosen) use((chosen = list.value)); };
  list.onkeydown = (event) => {
    if (event.key === "Enter" && list.value !== chosen) {
      event.preventDefault();
      return choose();
    }
    isBrowsing = true;
    setTimeout(() => { isBrowsing = false; });
  };
  list.onchange = () => isBrowsing || choose();
  list.onblur = () => { list.value = chosen; };
  return list;
}

// What has not changed is left in place, so that it keeps the focus and a screen reader does not read it again.
function fill(id, key, make) {
  const node = byId(id), signature = JSON.stringify([language, key]), { value } = node;
  if (node.dataset.signature === signature) return;
  node.replaceChildren(...make());
  node.dataset.signature = signature;
  if (node.options && [...node.options].some((entry) => entry.value === value)) node.value = value;
}

function render() {
  for (const node of document.querySelectorAll("[data-in]")) node.hidden = !node.dataset.in.split(" ").includes(tab);
  for (const node of document.querySelectorAll("[data-tab]")) node.ariaCurrent = String(node.dataset.tab === tab);
  byId("notice").textContent = notice ? say(...notice) : "";
  if (!state) return;
  byId("file").textContent = [state.file, state.person].filter(Boolean).join(" · ");
  const reading = state.failure ? say("noFeatures", state.failure)
    : state.features_left ? say("reading", percent(state.features / (state.features + state.features_left))) : "";
  byId("progress").textContent = say("counts", Math.min(...state.targets.map((target) => target.answered)), state.texts, state.audited)
    + (state.departed ? say("departed", state.departed) : "") + reading;
  renderAdvice();
  for (const node of document.querySelectorAll(".undo")) node.textContent = state.last_step ? say("undoNamed", nameOf(state.last_step)) : say("undo");
  TABS[tab].render();
}

// Labelling cannot improve another model's answers, so their columns need only an audit.
function renderAdvice() {
  const own = state.targets.filter((target) => !target.is_given), sum = (key) => state.targets.reduce((total, target) => total + target[key], 0);
  const classes = Math.max(0, ...own.map((target) => target.labels.length)), taught = own.length ? Math.min(...own.map((target) => target.taught)) : 0;
  const left = Math.max(...state.targets.map((target) => state.texts - target.answered));
  const wanted = own.length ? Math.min(taught + left, Math.max(40, Math.min(300, 10 * classes))) : 0;
  const audits = Math.min(Math.ceil(AUDIT_ROWS / (state.awaits_parts || !state.audit_rows ? state.parts : 1)), state.audit_rows + left);
  const toAudit = state.audit_owed || Math.max(0, audits - state.audit_rows);
  byId("meters").replaceChildren(own.length ? scoreBar(say("labelled"), taught / (wanted || 1), true, `${taught} / ${Math.max(taught, wanted)}`) : "",
    scoreBar(say("audited"), state.audit_rows / (audits || 1), true, `${state.audit_rows} / ${Math.max(state.audit_rows, audits)}`));
  byId("advice").textContent = own.some((target) => !target.labels.length) ? say("nextClasses") : sum("disputed") ? say("nextTeam", sum("disputed"))
    : taught < wanted ? say("nextLabel", wanted - taught) : toAudit ? say("nextAudit", toAudit) : state.awaits_parts ? say("nextParts")
      : sum("unlabelled") ? say("nextGaps", sum("unlabelled")) : say("nextFinish");
}

// An answer that comes after another tab was asked for is dropped.
async function load(path, body, use) {
  const mine = turn;
  try {
    const answer = await call(path, body);
    if (mine === turn) use(answer);
  } catch (error) {
    if (mine === turn) problem = error;
  }
  refresh();
}

// One step at a time: a key that comes before the next text is shown would answer a text that was never seen.
let steps = Promise.resolve();
function step(details, use = () => {}) {
  const mine = turn, from = tab;
  isBusy = true;
  const done = steps.then(() => attempt(async () => {
    const answer = await call("step", { tab: from, ...details });
    state = answer.status;
    if (mine !== turn) return;
    notice = !answer.undone ? null : answer.undone.step ? ["undid", nameOf(answer.undone)] : ["nothingToUndo"];
    use(answer);
  }).then(() => { isBusy = steps !== done; }));
  return (steps = done);
}

// The server takes back nothing but the step that the button names.
const undoing = () => ({ action: "undo", undoes: state?.last_step?.step });

function nameOf({ event, text, texts, label, old, new: renamed, description }) {
  if (event === "term") return say("stepTerm", text);
  if (event === "rename") return renamed === null ? say("stepDelete", old) : say("stepRename", old, renamed);
  if (event === "add") return say(description === null ? "stepAdd" : "stepDescribe", label);
  return event === "skip" ? say("stepSkip") : texts > 1 ? say("stepMany", texts) : say("stepAnswer", text);
}

async function open(name, ...details) {
  [tab, notice, problem] = [name, null, null];
  turn += 1;
  const opened = TABS[name].open(...details);
  refresh();
  await opened;
}

function onSubmit(id, field, work) {
  byId(id).addEventListener("submit", async (event) => {
    event.preventDefault();
    const value = byId(field).value.trim();
    if (!value) return;
    await work(value);
    if (!problem && id !== "search") byId(field).value = "";
    refresh();
  });
}

// Another tab, another person's file or the reading in the background may change things too.
function poll() {
  const before = state;
  if (before && !isBusy && !document.hidden) {
    call("status", null, TIMEOUT_SECONDS).then((answer) => {
      if (state !== before || isBusy) return;
      state = answer;
      TABS[tab].poll?.(before);
      refresh();
    }, () => {});
  }
}

async function start() {
  addEventListener("hashchange", () => location.reload());
  for (const node of document.querySelectorAll("[data-tab]")) node.onclick = () => open(node.dataset.tab);
  for (const node of document.querySelectorAll("[data-undo]")) node.onclick = () => step(undoing(), () => TABS[tab].reload?.());
  Object.assign(byId("to-sheets"), { hidden: !WAS_ASKED, href: `/${location.hash}` });
  setInterval(poll, 1500);
  await open("label");
  if (turn !== 1 || !state) return;
  if (state.targets.every((target) => target.is_given) || (ASKED.get("tab") === "audit" && canTrain())) open("audit");
  else if (state.targets.some((target) => !target.labels.length)) open("find");
}

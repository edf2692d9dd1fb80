"use strict";
// The page that asks for a sheet, for its columns and for what to find out, and then opens the labelling page.
const LONG_SECONDS = 1800, ENCODINGS = ["utf-8", "gb18030", "big5", "utf-16"];
const EXAMPLES = { aspects: "物流、质量、客服", label: "物流、质量、客服", several: "太慢、破损、太贵", levels: "物流 > 太慢、物流 > 破损", rating: "1、2、3、4、5", entities: "产品、品牌" };
let project = null, reading = null, shown = null, roles = new Map(), questions = [], isBusy = false;

const call = async (path, body) => (await send(path, body, { Authorization: `Bearer ${location.hash.slice(1)}` }, LONG_SECONDS)).answer;
const option = (value, words, isChosen) => element("option", { value, selected: isChosen }, words);
const button = (onclick, ...children) => element("button", { type: "button", onclick }, ...children);
const note = (words) => element("span", { className: "note" }, words);
const having = (role) => shown.headers.filter((header) => roles.get(header) === role);
const isOpened = () => project.sheets.some(({ id }) => id === reading.id);

// The stars are a target too, since they teach the model what is praise, and give each complaint its cost.
const chosen = () => ({
  ...reading, sheet: shown.sheets.length > 1 ? shown.sheet : null, text: having("text"), date: having("date")[0] ?? null, stars: having("stars")[0] ?? null,
  targets: [...questions.map(({ name, kind }) => `${name.trim()}:${kind}`), ...having("stars").map((name) => `${name}:rating`)],
  classes: questions.map(({ classes }) => classes),
});

async function busy(work) {
  if (isBusy) return;
  isBusy = true;
  refresh();
  await attempt(work);
  isBusy = false;
  refresh();
}

// What was chosen for this sheet, or for the latest, wins over a guess wherever the sheet has those columns.
async function look(wanted) {
  [reading, shown] = [wanted, null];
  shown = await call("look", wanted);
  const { known, headers } = shown, fits = known?.text.every((name) => headers.includes(name));
  const asked = (known?.targets ?? []).map((target) => ({ name: target.replace(/:\w+$/, ""), kind: target.split(":").pop(), classes: "", isKnown: true }));
  const stars = headers.includes(known?.stars) ? known.stars : known?.id === wanted.id ? null : shown.stars;
  const date = fits && (known.date === null || headers.includes(known.date)) ? known.date : shown.date;
  roles = new Map([[date, "date"], [stars, "stars"], ...(fits ? known.text : shown.text).map((name) => [name, "text"])]);
  shown.is_text_sure = fits || (shown.is_text_sure && !known);
  questions = known ? asked.filter(({ name }) => name !== stars && name !== known.stars) : shown.offers.filter((offer) => offer.is_begun).map(asQuestion);
}

const asQuestion = ({ name, kind }) => ({ name, kind, classes: "", isKnown: true });

function ask(kind) {
  const taken = [...shown.headers, ...questions.map(({ name }) => name)];
  let name = say(`${kind}Name`);
  for (let number = 2; taken.includes(name); number += 1) name = `${say(`${kind}Name`)}${number}`;
  questions.push({ name, kind, classes: kind === "rating" ? EXAMPLES.rating : "" });
  refresh();
  byId("questions").lastChild.querySelectorAll("input")[1].focus();
}

function header(name) {
  const onchange = ({ target }) => {
    for (const other of target.value === "text" ? [] : having(target.value)) roles.delete(other);
    roles.set(name, target.value);
    questions = questions.filter((question) => target.value === "unused" || question.name !== name);
    refresh();
  };
  const options = ["unused", "text", "date", "stars"].map((role) => option(role, say(role), roles.get(name) === role));
  return element("th", {}, name, element("select", { ariaLabel: name, onchange }, ...options));
}

function questionRow(question) {
  const field = (key, words, more) => element("label", {}, words,
    element("input", { value: question[key], autocomplete: "off", ...more, onchange: showCode, oninput: ({ target }) => { question[key] = target.value; } }));
  const remove = () => { questions = questions.filter((other) => other !== question); refresh(); };
  return element("div", { className: "question" }, field("name", say("column", say(question.kind)), { required: true, pattern: "[^、]*", title: say("oneName"), readOnly: Boolean(question.isKnown) }),
    field("classes", say(question.isKnown ? "moreClasses" : "classes"), { placeholder: question.isKnown ? "" : EXAMPLES[question.kind] }), button(remove, say("remove")));
}

async function showCode() {
  if (!shown || !byId("code").open) return;
  const code = await call("code", chosen()).catch(() => ({}));
  for (const id of ["command", "python"]) byId(id).textContent = code[id] ?? "";
}

function render() {
  if (!project) return;
  byId("drop-help").textContent = say(isBusy ? "working" : project.sheets.length ? "dropNext" : "drop");
  byId("limit").textContent = say("limit", project.most_bytes / 1e6);
  byId("folder").textContent = say("folder", project.folder);
  byId("sheets").replaceChildren(...project.sheets.map(({ id, name, sheet, encoding }) =>
    Object.assign(button(() => busy(() => look({ id, sheet, encoding })), name), { ariaCurrent: String(id === reading?.id) })));
  byId("reading").hidden = !reading;
  byId("encoding").parentNode.hidden = Boolean(shown?.sheets.length);
  byId("encoding").replaceChildren(option("", say("automatic")), ...ENCODINGS.map((name) => option(name, name, name === reading?.encoding)));
  byId("sheet-field").hidden = !(shown?.sheets.length > 1);
  byId("choices").hidden = !shown;
  if (!shown) return;
  byId("sheet").replaceChildren(...shown.sheets.map((name) => option(name, name, name === shown.sheet)));
  byId("about").textContent = say(shown.is_text_sure ? "sure" : "unsure", shown.name);
  byId("head").replaceChildren(element("tr", {}, ...shown.headers.map(header)));
  byId("rows").replaceChildren(...shown.rows.map((row) => element("tr", {},
    ...row.map((cell, place) => element("td", { className: roles.get(shown.headers[place]) === "text" ? "" : "unused" }, cell)))));
  const isFree = ({ name }) => (roles.get(name) ?? "unused") === "unused" && questions.every((question) => question.name !== name);
  byId("offers").replaceChildren(...shown.offers.filter(isFree).map((offer) =>
    button(() => { questions.push(asQuestion(offer)); refresh(); }, say("offer", offer.name), note(`${offer.examples.join("、")}…`))));
  byId("kinds").replaceChildren(...Object.keys(EXAMPLES).map((kind) => button(() => ask(kind), element("strong", {}, say(kind)), note(say(`${kind}Example`)))));
  byId("questions").replaceChildren(...questions.map(questionRow));
  byId("start").textContent = say(isBusy ? "working" : isOpened() ? "resume" : project.sheets.length ? "fill" : "start");
  byId("forget").hidden = !isOpened();
  showCode();
}

const take = (file) => file && busy(async () => {
  if (file.size > project.most_bytes) throw new Problem("tooLarge", project.most_bytes / 1e6);
  const { id } = await call(`upload?name=${encodeURIComponent(file.name.toWellFormed())}`, file);
  await look(readingOf(id));
});

function readingOf(id) {
  const { sheet = null, encoding = null } = project.sheets.find((own) => own.id === id) ?? {};
  return { id, sheet, encoding };
}

addEventListener("hashchange", () => location.reload());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => { event.preventDefault(); take(event.dataTransfer.files[0]); });
byId("file").onchange = async ({ target }) => { await take(target.files[0]); target.value = ""; };
for (const id of ["sheet", "encoding"]) byId(id).onchange = ({ target }) => busy(() => look({ ...reading, [id]: target.value || null }));
byId("forget").onclick = () => busy(async () => {
  project = await call("forget", reading);
  [reading, shown] = [null, null];
});
byId("code").ontoggle = showCode;
byId("choices").onsubmit = (event) => {
  event.preventDefault();
  busy(async () => {
    const choices = chosen(), isNext = project.sheets.length && !isOpened() && questions.every(({ isKnown }) => isKnown);
    const { address } = await call("open", choices);
    location.href = `${address}?${new URLSearchParams({ by: choices.date ?? "", tab: isNext ? "audit" : "label" })}${location.hash}`;
  });
};
busy(async () => {
  project = await call("project");
  const id = project.given && project.sheets.every((own) => own.id !== project.given) ? project.given : project.sheets.at(-1)?.id;
  if (id) await look(readingOf(id));
});

"use strict";
// The table of all rows. The server filters them, and sends one page at a time.
const PAGE_ROWS = 50, SOURCES = ["person", "model", "disputed", "skipped", "unlabelled"];
let listing = null, firstRow = 0, selected = new Map(), requests = 0;  // `selected` has the cells of each chosen row.

const tableTarget = () => targetNamed(byId("filter-target").value);
const filters = () => ({
  word: byId("filter-word").value, target: byId("filter-target").value || null, label: byId("filter-label").value,
  source: byId("filter-source").value, doubtful: byId("filter-doubt").checked,
});

function loadTable() {
  const mine = ++requests;
  return load("table", { filters: filters(), start: firstRow, count: PAGE_ROWS }, (answer) => { if (mine === requests) listing = answer; });
}

function filterAgain() {
  [firstRow, selected] = [0, new Map()];
  byId("overwrite").checked = false;
  refresh();
  return loadTable();
}

TABS.table = {
  open() {
    listing = null;
    return loadTable();
  },
  reload: loadTable,
  poll(before) {
    const isChoosing = selected.size || document.activeElement.matches("td select");
    if (listing && (!listing.is_current || before.version !== state.version) && !isChoosing) loadTable();
  },
  render() {
    byId("filter-target-field").hidden = state.targets.length < 2;
    fill("filter-target", state.targets.length, () => state.targets.map(({ name }) => option(name)));
    const target = tableTarget(), rows = listing?.rows ?? [], total = listing?.total ?? 0;
    fill("filter-label", namesOf(target), () => [option("", say("all")), ...namesOf(target).map((name) => option(name))]);
    fill("filter-source", null, () => [option("", say("all")), ...SOURCES.map((name) => option(name, say(name)))]);
    fill("bulk-label", choicesOf(target), () => choicesOf(target).map((name) => option(name)));
    byId("bulk-label").hidden = byId("bulk").hidden = target.kind === "entities" || !total;
    const isAnswered = (cells) => ["person", "disputed"].includes(cells[target.name].source);
    const chosen = selected.size || total, answered = selected.size ? [...selected.values()].filter(isAnswered).length : listing?.answered ?? 0;
    const adds = isSeveral(target) && !byId("overwrite").checked, changing = adds || byId("overwrite").checked ? chosen : chosen - answered;
    byId("bulk").textContent = say(adds ? "addToAll" : changing < chosen ? "labelOthers" : selected.size ? "labelSelected" : "labelAll", changing);
    byId("bulk").disabled = !changing;
    byId("overwrite-field").hidden = byId("bulk").hidden || !answered;
    byId("overwrite-help").textContent = say("overwrite", answered);
    byId("matched").textContent = listing ? say("matched", total) + (listing.is_current ? "" : say("stale")) : say("working");
    byId("page-number").textContent = total ? `${firstRow + 1}–${firstRow + rows.length}` : "";
    byId("earlier").disabled = !firstRow;
    byId("later").disabled = firstRow + PAGE_ROWS >= total;
    fill("table-head", state.targets.length, () => [element("tr", {},
      ...["", "#", say("text"), ...state.targets.flatMap(({ name }) => [name || say("oneLabel"), say("source"), say("score")])].map((title) => element("th", {}, title)))]);
    fill("table-rows", [rows, state.targets.map(namesOf), selected.size > 0], () => rows.map(tableRow));
  },
};

function tableRow({ id, row: number, rows, text, text_pair: pair, targets }) {
  const box = element("input", { type: "checkbox", checked: selected.has(id), ariaLabel: say("select") });
  box.onchange = () => { if (!selected.delete(id)) selected.set(id, targets); refresh(); };
  const words = element("td", { className: "text" }, [text, pair].filter(Boolean).join(" ｜ ").slice(0, 300), rows > 1 ? element("span", { className: "tag" }, `× ${rows}`) : "");
  const cells = state.targets.flatMap((target) => {
    const { answer, source, score } = targets[target.name], named = element("td", {}, editor(id, target, answer));
    named.dataset.name = target.name;
    return [named, element("td", {}, source ? say(source) : ""), element("td", {}, source === "model" && score != null ? percent(score) : "")];
  });
  return element("tr", {}, element("td", {}, box), element("td", {}, String(number)), words, ...cells);
}

function editor(id, target, answer) {
  if (!isSingle(target)) return element("button", { title: say("edit"), onclick: () => openRow(id) }, answer == null ? say("edit") : inWords(answer).slice(0, 30));
  const list = element("select", { ariaLabel: target.name || say("oneLabel") }, option(answer ?? ""));
  // With many labels, a page of whole lists would be slow.
  list.onfocus = list.onpointerdown = () => {
    if (list.length === 1) list.append(...choicesOf(target).filter((name) => name !== String(answer)).map((name) => option(name)));
  };
  return onChoice(list, (name) => { list.blur(); step({ action: "answer", id, answers: { [target.name]: [name] } }, loadTable); });
}

byId("filters").onsubmit = (event) => { event.preventDefault(); filterAgain(); };
byId("filters").oninput = (event) => {
  if (event.target.id === "filter-target") byId("filter-label").value = "";
  if (!event.isComposing) filterAgain();
};
byId("filter-word").addEventListener("compositionend", filterAgain);
for (const [id, sign] of [["earlier", -1], ["later", 1]]) byId(id).onclick = () => { firstRow += sign * PAGE_ROWS; loadTable(); };
byId("overwrite").onchange = refresh;
byId("bulk").onclick = once(() => {
  if (isBusy) return;
  const rows = selected.size ? { ids: [...selected.keys()] } : { filters: filters(), total: listing.total };
  step({ action: "bulk", ...rows, overwrite: byId("overwrite").checked, answers: { [tableTarget().name]: [byId("bulk-label").value] } }, ({ count }) => {
    notice = ["bulkDone", count];
    filterAgain();
  });
});

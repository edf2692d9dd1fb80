"use strict";
// The Classes tab: the labels, the groups of like texts, and search.
let groups = [], hits = null;

const classTarget = () => targetNamed(byId("class-target").value);
const loadGroups = () => load("groups", null, (answer) => { groups = answer; });
const search = (query) => load("search", query, (answer) => { hits = answer; });

TABS.find = {
  async open(query) {
    hits = null;
    await Promise.all([loadGroups(), query && search(query)]);
    if (query) byId("found").querySelector("button")?.focus();
  },
  render() {
    byId("class-target-field").hidden = state.targets.length < 2;
    fill("class-target", state.targets.length, () => state.targets.map(({ name }) => option(name)));
    const target = classTarget(), classes = classesOf(target), names = classes.map(({ name }) => name);
    byId("add-help").textContent = say({ levels: "newPath", aspects: "newAspect" }[target.kind] ?? "newLabel");
    byId("rename").hidden = !names.length;
    fill("names", names, () => names.map((name) => option(name)));
    fill("old-label", names, () => names.map((name) => option(name)));
    const [old, typed] = [byId("old-label").value, byId("renamed").value.trim()], depth = (name) => name.split(/[>＞》]/).length;
    const follows = ({ name }) => name === old || (target.kind === "levels" && isUnder(name, old) && depth(typed) === depth(old));
    const changing = classes.filter(follows).reduce((sum, label) => sum + label.answers, 0);
    byId("renaming").textContent = !typed || typed === old ? "" : say(names.includes(typed) ? "willMerge" : "willRename", changing, typed);
    fill("known", [target.name, target.labels], () => classes.map((label) => classEntry(target, label)));
    byId("searched").textContent = hits ? say("searched", hits.total) + (hits.total > hits.rows.length ? say("firstOf", hits.rows.length) : "") : "";
    fill("found", hits, () => (hits?.rows ?? []).map((hit) => element("li", {}, rowButton(hit))));
    fill("groups", groups, () => groups.map(({ words, share, rows }) =>
      element("li", {}, element("strong", {}, words.join(" · ")), element("span", { className: "note" }, ` ${percent(share)}`), ...rows.map(rowButton))));
  },
};

function classEntry(target, { name, count, answers, description }) {
  const about = { target: target.name, labels: [name] };
  const remove = once(() => step({ action: "delete", ...about }, () => { notice = ["deleted", name]; }));
  const line = element("input", { value: description, placeholder: say("describe"), ariaLabel: `${name}: ${say("describe")}` });
  line.onchange = () => step({ action: "describe", ...about, text: line.value });
  return element("li", {}, element("strong", {}, name), ` (${count})`, element("button", { className: "quiet", onclick: remove }, say("remove"), answers ? say("changing", answers) : ""), description === null ? "" : line);
}

// The row is fetched again when it is opened, since its answer or its suggestion may have changed.
function openRow(id) {
  return load("row", { id }, (fresh) => open("label", fresh));
}

function rowButton({ id, text, targets }) {
  const answers = Object.values(targets).filter(({ answer }) => answer != null).map(({ answer }) => element("span", { className: "tag" }, inWords(answer)));
  return element("button", { className: "row", onclick: () => openRow(id) }, text.slice(0, 200), ...answers);
}

byId("class-target").onchange = byId("rename").oninput = refresh;
onSubmit("add", "new-label", (value) => step({ action: "add", target: classTarget().name, labels: value.split(/[,，、]/).filter((name) => name.trim()) }));
onSubmit("rename", "renamed", (value) => step({ action: "rename", target: classTarget().name, labels: [byId("old-label").value, value] }));
onSubmit("search", "word", (word) => search({ word }));

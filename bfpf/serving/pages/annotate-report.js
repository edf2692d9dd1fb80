"use strict";
// The Report tab. The report is a page of its own, which is shown in a frame that cannot reach this one.
let report = null, isReporting = false, drawnReport = null;

async function loadReport(path = "report") {
  isReporting = true;
  refresh();
  const by = [...byId("by").querySelectorAll(":checked")].map((box) => box.value);
  await load(path, { by, language }, (answer) => { report = answer; });
  isReporting = false;
  refresh();
}

TABS.report = {
  open() {
    report = null;
    return loadReport();
  },
  render() {
    fill("by", state.headers, () => [...new Set([...state.headers, ...state.targets.flatMap(({ name }) => name.split(",").filter(Boolean))])].map((name) => element("label", {}, element("input", { type: "checkbox", value: name, checked: name === ASKED.get("by") }), ` ${name}`)));
    byId("since").textContent = isReporting ? say("working") : state.since ? "" : say(WAS_ASKED ? "noEarlier" : "noSince");
    byId("history").hidden = !(WAS_ASKED && state.since);
    byId("report").hidden = byId("save-report").hidden = !report;
    if (report && drawnReport !== report) {
      URL.revokeObjectURL(byId("save-report").href);
      byId("save-report").href = URL.createObjectURL(new Blob([report.html], { type: "text/html" }));
      byId("report").srcdoc = (drawnReport = report).html;
    }
    fill("aliases", [report?.proposed, report?.aliases], () => [
      ...(report?.proposed ?? []).flatMap(([name, ...others]) => others.map((alias) => aliasButton(alias, name, false))),
      ...Object.entries(report?.aliases ?? {}).map(([alias, name]) => aliasButton(alias, name, true)),
    ]);
    fill("issues", report?.groups, () => (report?.groups ?? []).map(issue));
  },
};

function aliasButton(alias, name, isAccepted) {
  const onclick = () => load("alias", { alias, name: isAccepted ? null : name }, () => loadReport());
  return element("button", { ariaPressed: String(isAccepted), onclick }, say(isAccepted ? "counted" : "countAs", alias, name));
}

function issue({ words, rows, quotes, ids, answered }) {
  const targets = state.targets.filter((target) => !["entities", "rating"].includes(target.kind));
  const name = element("input", { value: words[0] ?? "", required: true, ariaLabel: say("oneLabel") });
  const column = element("select", { hidden: targets.length < 2, ariaLabel: say("column") }, ...targets.map((target) => option(target.name)));
  const form = element("form", { hidden: !targets.length }, element("label", {}, name), column, element("button", { className: "primary" }, say("makeClass")));
  const changes = element("p", { className: "note" }), adds = () => isSeveral(targetNamed(column.value));
  column.onchange = () => { changes.textContent = answered[column.value] ? say(adds() ? "willGain" : "willChange", answered[column.value]) : ""; };
  column.onchange();
  form.onsubmit = (event) => {
    event.preventDefault();
    step({ action: "bulk", ids, overwrite: !adds(), answers: { [column.value]: [name.value] } }, () => {
      notice = ["madeClass", name.value, ids.length];
      loadReport();
    });
  };
  return element("li", {}, element("strong", {}, words.join(" · ")), element("p", { className: "note" }, say("newIssue", rows)),
    ...quotes.slice(0, 3).map((text) => element("p", { className: "text" }, text.slice(0, 120))), form, changes);
}

byId("make-report").onclick = () => !isReporting && loadReport();
byId("history").onclick = () => !isReporting && loadReport("/history");

"use strict";
// The Team tab: how well people agree, and each disagreement side by side.
let team = null;

const loadTeam = () => load("team", null, (answer) => { team = answer; });
const personName = (name) => name || say("unnamed");

TABS.team = {
  open() {
    team = null;
    return loadTeam();
  },
  reload: loadTeam,
  poll(before) {
    if (before.version !== state.version) loadTeam();
  },
  render() {
    const shared = state.targets.filter(({ name }) => team?.agreement[name].texts);
    fill("agreement", team?.agreement, () => (!shared.length ? [element("p", {}, say(team ? "alone" : "working"))] : [
      ...shared.map((target) => {
        const { people, texts, alpha, disagreements } = team.agreement[target.name];
        return element("p", { className: "figure" }, titled(target, say("agreement", people.map(personName).join("、"), texts, alpha?.toFixed(2) ?? "—", disagreements)));
      }),
      element("p", { className: "note" }, say("disputeHelp")),
    ]));
    fill("disputes", team?.rows, () => (team?.rows ?? []).map(dispute));
  },
};

function dispute({ id, text, text_pair: pair, targets }) {
  const sides = state.targets.filter(({ name }) => Object.keys(targets[name].said).length).map((target) => {
    const settle = (answer) => step({ action: "answer", id, answers: { [target.name]: asList(answer) } }, loadTeam);
    const buttons = Object.entries(targets[target.name].said).map(([person, answer]) =>
      element("button", { onclick: once(() => settle(answer)) }, element("small", {}, titled(target, personName(person))), inWords(answer)));
    const other = onChoice(element("select", { ariaLabel: say("oneLabel") }, option("", "…"), ...choicesOf(target).map((name) => option(name))), settle);
    return element("div", { className: "buttons" }, ...buttons, isSingle(target) ? other : "");
  });
  return element("li", {}, element("p", { className: "text" }, [text, pair].filter(Boolean).join(" ｜ ")), ...sides);
}

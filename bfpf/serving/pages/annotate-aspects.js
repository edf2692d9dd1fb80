"use strict";
// A target of aspects on the card. Each aspect has one key, which goes through its polarities and then takes it off.
const partsOf = (label) => label.split(":");
const aspectsOf = (target) => [...new Set(namesOf(target).map((label) => partsOf(label)[0]))];
const polaritiesOf = (target) => [...new Set(namesOf(target).map((label) => partsOf(label)[1]))];
const isOfAspect = (aspect) => (label) => partsOf(label)[0] === aspect;

// The polarity that the model finds likeliest comes first, so one press is usually enough.
// With no suggestion, as in an audit, every aspect has them in one order.
function withNextPolarity(target, chosen, aspect) {
  const weight = (label) => row.targets[target.name].clauses[label]?.weight ?? -1e9;
  const place = (label) => polaritiesOf(target).indexOf(partsOf(label)[1]);
  const order = namesOf(target).filter(isOfAspect(aspect)).sort((first, second) => weight(second) - weight(first) || place(first) - place(second));
  const next = order[order.indexOf(chosen.find(isOfAspect(aspect))) + 1];
  return [...chosen.filter((label) => !isOfAspect(aspect)(label)), ...(next ? [next] : [])];
}

// The clauses that say the chosen labels. One that says several is lit once.
function chosenClauses() {
  const spans = state.targets.flatMap(({ name }) => (draft[name] ?? []).flatMap((label) => {
    const clause = row.targets[name]?.clauses[label];
    return clause ? [{ ...clause, label }] : [];
  }));
  return [...Map.groupBy(spans, ({ start }) => start).values()].map((same) => ({ ...same[0], label: same.map(({ label }) => label).join("、") }));
}

// Under Classes, an aspect or a polarity is renamed or deleted wherever it stands.
function classesOf(target) {
  if (target.kind !== "aspects") return target.labels;
  return [...new Set([...aspectsOf(target), ...polaritiesOf(target)])].map((name) => {
    const labels = target.labels.filter((label) => partsOf(label.name).includes(name)), total = (key) => labels.reduce((sum, label) => sum + label[key], 0);
    return { name, count: total("count"), answers: total("answers"), description: null };
  });
}

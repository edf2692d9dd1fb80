// From a target's logits to the result for each of its columns.

import { pooled, withWhole } from "./clauses.js";
import { largest, logSumExp } from "./decoding.js";

const sigmoid = (/** @type {number} */ logit) => 1 / (1 + Math.exp(-logit));

/**
 * @param {import("./bfpf.js").Target} target @param {import("./clauses.js").Clause[]} clauses
 * @param {number[]} whole the logits of the whole text @param {number[][]} logits each clause's @param {boolean} isBlank @returns {[string, import("./bfpf.js").Part][]}
 */
export function decideByClause(target, clauses, whole, logits, isBlank) {
  const first = "softmax" in target ? target.labels.length : 0;
  const count = (target.clause_heads?.[0].labels.length ?? 1) - 1, scored = pooled(logits.map((row) => row.slice(first)), count), polarities = scored.length / count;
  if (first) return decide(target, scored.map(({ logit }, place) => withWhole(logit, whole[place])), isBlank);
  const aspects = Array.from({ length: count }, (_, aspect) => {
    const scores = scored.slice(aspect * polarities, (aspect + 1) * polarities).map(({ logit }) => sigmoid(logit)), best = aspect * polarities + largest(scores);
    const [label, polarity] = target.labels[best].split(":"), { start, end } = clauses[scored[best].clause];
    return scores.reduce((sum, score) => sum + score) >= 0.5 ? [{ label, polarity, score: Math.max(...scores), start, end }] : [];
  });
  return [[target.name, { aspects: isBlank ? null : aspects.flat().sort((a, b) => b.score - a.score) }]];
}

/**
 * @param {import("./bfpf.js").Target} target @param {number[]} logits @param {boolean} isBlank
 * @returns {[string, import("./bfpf.js").Part][]}
 */
export function decide({ kind, name, labels }, logits, isBlank) {
  const total = logSumExp(logits);
  const values = logits.map((logit) => (kind === "several" ? sigmoid(logit) : kind === "regression" ? logit : Math.exp(logit - total)));
  if (kind === "levels") return descend(name.split(","), labels.map((label) => label.split(" > ")), values, isBlank);
  const scores = Object.fromEntries(labels.map((label, place) => [label, values[place]])), best = largest(values);
  const mean = kind === "rating" && { expected: isBlank ? null : values.reduce((sum, value, place) => sum + value * Number(labels[place]), 0) };
  if (kind !== "several") return [[name, { label: isBlank ? null : labels[best], score: values[best], scores, ...mean }]];
  return [[name, { labels: isBlank ? null : labels.filter((label) => scores[label] >= 0.5).sort((a, b) => scores[b] - scores[a]), scores }]];
}

/**
 * Each level takes its likeliest label among the paths that the levels above it have left.
 * @param {string[]} columns @param {string[][]} paths @param {number[]} values @param {boolean} isBlank
 * @returns {[string, import("./bfpf.js").Part][]}
 */
function descend(columns, paths, values, isBlank) {
  let left = values;
  return columns.map((column, depth) => {
    const names = [...new Set(paths.map((path) => path[depth]))];
    const sums = (/** @type {number[]} */ of) => names.map((name) => of.reduce((sum, value, place) => sum + (paths[place][depth] === name ? value : 0), 0));
    const [every, possible] = [sums(values), sums(left)], best = largest(possible);
    left = left.map((value, place) => (paths[place][depth] === names[best] ? value : 0));
    const scores = Object.fromEntries(names.map((name, place) => [name, every[place]]).filter(([name]) => name !== undefined));
    return [column, { label: isBlank ? null : names[best] ?? null, score: possible[best], scores }];
  });
}

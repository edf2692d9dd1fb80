// Answers about a text, from a model that reads it clause by clause, as bfpf/targets/clauses.py gives them.

import { largest, logSumExp } from "./decoding.js";

const SPACE = " \\t\\xa0\\u3000", INSIDE = `[^，。！？；…～~!?;.,\\r\\n${SPACE}]`;
const CLAUSE = new RegExp(`${INSIDE}(?:${INSIDE}|(?<=[0-9])[.,](?=[0-9])|(?<=[!-~])[${SPACE}](?=${INSIDE})|[${SPACE}](?=[0-9A-Za-z])){0,63}`, "gu");
const COMPETITION = 0.5, MEAN_WEIGHT = 0.7, CONTEXT = 2.5, CLAUSE_WEIGHT = 0.4;

/** @param {number} logit from the clauses @param {number} whole from the whole text */
export const withWhole = (logit, whole) => CLAUSE_WEIGHT * logit + (1 - CLAUSE_WEIGHT) * whole;

/** @typedef {{text: string, start: number, end: number}} Clause */

/** Their offsets count Unicode characters. @param {string} text @returns {Clause[]} */
export function clausesOf(text) {
  let [units, end] = [0, 0];
  const clauses = [...text.matchAll(CLAUSE)].map(({ 0: clause, index }) => {
    const start = end + [...text.slice(units, index)].length;
    [units, end] = [index + clause.length, start + [...clause].length];
    return { text: clause, start, end };
  });
  return clauses.length ? clauses : [{ text: text.slice(0, 64), start: 0, end: Math.min(text.length, 64) }];
}

const sum = (/** @type {number[]} */ values) => values.reduce((total, value) => total + value, 0);
const softmax = (/** @type {number[]} */ logits) => { const total = logSumExp(logits); return logits.map((logit) => Math.exp(logit - total)); };

/**
 * Each label's logit, and the number of the clause that speaks most for it.
 * @param {number[][]} logits for each clause: those of the aspects, of having none, and of any polarities
 * @param {number} aspects
 */
export function pooled(logits, aspects) {
  const feelings = logits.map((row) => (row.length > aspects + 1 ? row.slice(aspects + 1) : [0]));
  const usual = feelings[0].map((_, place) => sum(feelings.map((row) => softmax(row)[place])) / logits.length);
  const polarities = feelings.map((row) => softmax(row.map((logit, place) => logit + CONTEXT * usual[place])));
  const totals = logits.map((row) => logSumExp(row.slice(0, aspects + 1)));
  return Array.from({ length: aspects }, (_, aspect) => {
    const about = logits.map((row, clause) => row[aspect] - COMPETITION * totals[clause]), weights = softmax(about);
    const score = about[largest(about)] + (MEAN_WEIGHT * sum(about)) / about.length;
    const votes = usual.map((__, polarity) => weights.map((weight, clause) => weight * polarities[clause][polarity]));
    const shares = votes.map((own) => sum(own) + 1e-30), whole = score + Math.log(Math.max(...shares));
    return shares.map((share, polarity) => ({ logit: Math.log(share) - logSumExp([Math.log(Math.max(1 - share, 1e-30)), -whole]), clause: largest(votes[polarity]) }));
  }).flat();
}

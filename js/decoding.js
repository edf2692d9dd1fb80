// From a tagger's emissions to entities. docs/files.md states the rules.

/** @param {number[]} values */
export const largest = (values) => values.reduce((best, value, place) => (value > values[best] ? place : best), 0);

/** @param {number[]} values */
export function logSumExp(values) {
  const top = values[largest(values)];
  return top === -Infinity ? top : top + Math.log(values.reduce((sum, value) => sum + Math.exp(value - top), 0));
}

/**
 * Overlapping windows of at most `width` tokens: each one's start and end, and those of the part that is kept.
 * @param {number} length @param {number} width
 */
export function windows(length, width) {
  if (length <= width) return [[0, length, 0, length]];
  const overlap = 2 * Math.floor(width / 8), count = Math.ceil((length - overlap) / (width - overlap));
  const size = Math.ceil((length + (count - 1) * overlap) / count);
  const starts = Array.from({ length: count }, (_, number) => Math.floor((number * (length - size)) / (count - 1)));
  const cuts = [...starts.map((start, number) => (number ? (start + starts[number - 1] + size) >> 1 : 0)), length];
  return starts.map((start, number) => [start, start + size, cuts[number], cuts[number + 1]]);
}

/** @param {string} tag @returns {string[]} B, I, E, S or O, and the entity's type */
function parse(tag) {
  const [, role, type] = /^([BIMESLU])[-_](\S.*)$/i.exec(tag) ?? [];
  if (role) return ["BIIESES"["BIMESLU".indexOf(role.toUpperCase())], type];
  return /^o$/i.test(tag) ? ["O", ""] : /^[BIMES]$/.test(tag) ? [tag.replace("M", "I"), "ENTITY"] : ["I", tag];
}

/**
 * The spans of the best path, by their first and last tokens, each with the probability of exactly that span.
 * @param {number[][]} emissions @param {[number[], number[][], number[]]} transitions @param {string[]} names
 */
export function decode(emissions, [start, step, end], names) {
  const tags = names.map(parse), last = emissions.length - 1;
  const plus = (/** @type {number[]} */ first, /** @type {number[]} */ second) => first.map((own, tag) => own + second[tag]);
  const into = step.map((_, tag) => step.map((row) => row[tag]));
  /** @param {number[][]} rows @param {number[]} first @param {number[][]} links @param {(values: number[]) => number} join */
  function prefixes(rows, first, links, join) {
    const sums = [plus(first, rows[0])];
    for (const row of rows.slice(1)) sums.push(row.map((own, tag) => own + join(plus(sums[sums.length - 1], links[tag]))));
    return sums;
  }
  const best = prefixes(emissions, start, into, (values) => Math.max(...values));
  const forward = prefixes(emissions, start, into, logSumExp);
  const backward = prefixes(emissions.toReversed(), end, step, logSumExp).reverse();
  /** @type {number[]} */
  const path = Array(last + 1);
  for (let place = last; place >= 0; place--) path[place] = largest(plus(best[place], place === last ? end : into[path[place + 1]]));

  /** @type {{first: number, last: number, label: string, weight: number}[]} */
  const spans = [];
  for (const [place, tag] of path.entries()) {
    const [role, label] = tags[tag], open = spans.at(-1);
    if ("IE".includes(role) && open?.last === place - 1 && open.label === label && "BI".includes(tags[path[place - 1]][0])) {
      open.last = place;
      open.weight += step[path[place - 1]][tag] + emissions[place][tag];
    } else if (role !== "O") spans.push({ first: place, last: place, label, weight: forward[place][tag] });
  }
  const total = logSumExp(plus(forward[last], end));
  return spans.map(({ weight, ...span }) => {
    const final = path[span.last];
    const onward = span.last === last ? end[final] : logSumExp(plus(step[final], backward[span.last + 1])
      .filter((_, tag) => tags[tag][0] !== "I" || tags[tag][1] !== span.label));
    return { ...span, score: Math.exp(Math.min(0, weight + onward - total)) };
  });
}

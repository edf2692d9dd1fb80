// Runs a BFPF export in Node or in a browser, as the Python package does.

import * as ort from "onnxruntime-web";

import { clausesOf } from "./clauses.js";
import { decode, windows } from "./decoding.js";
import { decide, decideByClause } from "./labels.js";
import { Tokens } from "./tokens.js";

/**
 * @typedef {{start: number, end: number, label: string, text: string, score: number}} Entity
 *   Its offsets count Unicode characters, as those of `[...text]` do.
 * @typedef {{label?: string | null, labels?: string[] | null, score?: number, scores?: Record<string, number>,
 *   expected?: number | null, aspects?: Aspect[] | null, entities?: Entity[]}} Part
 * @typedef {{label: string, polarity: string, score: number, start: number, end: number}} Aspect
 * @typedef {Part & {text: string, text_pair?: string, cut?: boolean, targets?: Record<string, Part>}} Prediction
 * @typedef {{kind: string, name: string, labels: string[], tag_sets?: string[][], clause_heads?: {labels: string[]}[]}} Target
 * @typedef {{format_version: number, kind: "classifier" | "tagger", labels: string[], max_length: number,
 *   needs_pair: boolean, problem_type?: string | null, transitions: any[], targets?: Target[] | null}} Settings
 */

const FORMAT_VERSION = 6;

/** A name does not take in the emoji beside it. @param {string} character */
const isOfAName = (character) => !/[\s\u200d\u20e3\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\ufe0f\u{1f000}-\u{1faff}\u{e0020}-\u{e007f}]/u.test(character);

/**
 * @param {string | URL | ((name: string) => Promise<Uint8Array>)} source the URL of an export's folder, or a function
 *   that reads one of its files
 */
export async function load(source) {
  const read = typeof source === "function" ? source : async (/** @type {string} */ name) => {
    const response = await fetch(`${String(source).replace(/\/$/, "")}/${name}`, { cache: "no-cache" });
    if (!response.ok) throw new Error(`${response.url} answered ${response.status}. Give the folder of an export.`);
    return new Uint8Array(await response.arrayBuffer());
  };
  const names = ["export.json", "tokenizer.json", "model.onnx"], files = await Promise.all(names.map((name) => read(name)));
  const [settings, tokenizer] = files.slice(0, 2).map((bytes) => JSON.parse(new TextDecoder().decode(bytes)));
  if (settings.format_version > FORMAT_VERSION) throw new Error("This export is of a later format. Upgrade this module.");
  if (settings.has_rules ?? settings.format_version === 3) {
    throw new Error("This export has rules, which this module does not follow. Export the model again without --rules.");
  }
  for (const [name, checksum] of Object.entries(settings.crc32 ?? {})) {
    if (crc32(files[names.indexOf(name)]) !== checksum) {
      throw new Error(`${name} is damaged, or belongs to another export than export.json. Copy the export again.`);
    }
  }
  return new Model(settings, new Tokens(tokenizer), await ort.InferenceSession.create(files[2]));
}

/** @param {Uint8Array} bytes */
function crc32(bytes) {
  const table = Int32Array.from({ length: 256 }, (_, value) => {
    for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
    return value;
  });
  return ~bytes.reduce((sum, byte) => table[(sum ^ byte) & 255] ^ (sum >>> 8), -1) >>> 0;
}

export class Model {
  #settings;
  #targets;
  #tokens;
  #session;

  /** @param {Settings} settings @param {Tokens} tokens @param {ort.InferenceSession} session */
  constructor(settings, tokens, session) {
    const { labels, problem_type: problem } = settings;
    const kind = problem === "multi_label_classification" ? "several" : problem === "regression" ? problem : "label";
    this.#settings = settings;
    /** @type {Target[]} */
    this.#targets = settings.targets ?? [settings.kind === "tagger" ? { kind: "entities", name: "", labels, tag_sets: [labels] } : { kind, name: "", labels }];
    this.#tokens = tokens;
    this.#session = session;
    this.needsPair = settings.needs_pair;
  }

  /** @param {string} text @param {string} [pair] @returns {Promise<Prediction>} */
  async predict(text, pair) {
    if (typeof text !== "string") throw new TypeError("predict takes one text, as a string.");
    const isBlank = !(text + (pair ?? "")).trim(), hasLabels = this.#targets.some((target) => !target.tag_sets);
    if (this.needsPair && pair === undefined && !isBlank) throw new TypeError("This model reads pairs. Give a second text.");
    const read = (/** @type {string} */ own) => (this.#settings.transitions.length ? this.#inWindows(own, hasLabels) : this.#whole(own, pair));
    const { logits, entities, cut } = this.#targets.every((target) => target.kind === "aspects") ? { logits: [], entities: [], cut: false } : await read(text);
    const clauses = this.#targets.some((target) => target.clause_heads) ? clausesOf(text) : [];
    /** @type {number[][]} */
    const ofClauses = [];
    for (const clause of clauses) ofClauses.push((await read(clause.text)).logits);
    const parts = this.#targets.flatMap((target) => {
      if (target.tag_sets) return /** @type {[string, Part][]} */ ([[target.name, { entities: entities.shift() }]]);
      const width = [...(target.kind === "aspects" ? [] : [target]), ...(target.clause_heads ?? [])].flatMap(({ labels }) => labels).length;
      const [whole, ...byClause] = [logits, ...ofClauses].map((row) => row.splice(0, width));
      return target.clause_heads ? decideByClause(target, clauses, whole, byClause, isBlank) : decide(target, whole, isBlank);
    });
    const answers = this.#targets[0].name ? { targets: Object.fromEntries(parts) } : parts[0][1];
    return { text, ...(pair === undefined || !hasLabels ? {} : { text_pair: pair }), ...answers, ...(cut ? { cut } : {}) };
  }

  /** The graph's outputs, in order. @param {number[]} first @param {number[]} [second] @returns {Promise<number[][]>} */
  async #run(first, second) {
    const { cls, sep } = this.#tokens, ids = [cls, ...first, sep, ...(second ? [...second, sep] : [])];
    /** @type {Record<string, number[]>} */
    const inputs = {
      input_ids: ids,
      attention_mask: ids.map(() => 1),
      token_type_ids: ids.map((_, place) => Number(place >= first.length + 2)),
    };
    const tensor = (/** @type {string} */ name) => new ort.Tensor("int64", inputs[name].map(BigInt), [1, ids.length]);
    const { scores, emissions } = await this.#session.run(Object.fromEntries(this.#session.inputNames.map((name) => [name, tensor(name)])));
    return [scores, emissions].filter(Boolean).map((output) => [.../** @type {Float32Array} */ (output.data)]);
  }

  /** @param {string} text @param {string} [pair] @returns {Promise<{logits: number[], entities: Entity[][], cut: boolean}>} */
  async #whole(text, pair) {
    const limit = this.#settings.max_length;
    const [whole, second] = [text, pair ?? ""].map((side) => this.#tokens.of(side, limit + 1).map(({ id }) => id));
    const first = whole.slice(0, Math.max(limit - second.length, (limit + 1) >> 1));
    const [logits] = await this.#run(first, pair ? second.slice(0, limit - first.length) : undefined);
    return { logits, entities: [], cut: whole.length + second.length > limit };
  }

  /** A text's tags come from the middles of its windows, and its logits are their mean. @param {string} text @param {boolean} hasLabels */
  async #inWindows(text, hasLabels) {
    const tokens = this.#tokens.of(text), read = tokens.length ? tokens : this.#tokens.of("."), characters = [...text];
    const parts = windows(read.length, this.#settings.max_length), transitions = [...this.#settings.transitions];
    /** @type {number[][]} */
    const emissions = [];
    /** @type {number[]} */
    let logits = [];
    for (const [start, end, first, last] of parts) {
      const outputs = await this.#run(read.slice(start, end).map(({ id }) => id)), scores = outputs[outputs.length - 1], size = scores.length / (end - start);
      if (hasLabels) logits = outputs[0].map((logit, place) => (logits[place] ?? 0) + logit / parts.length);
      for (let place = first - start; place < last - start; place++) emissions.push(scores.slice(place * size, (place + 1) * size));
    }
    const tagged = (/** @type {string[]} */ tags) => {
      const crf = /** @type {[number[], number[][], number[]]} */ (transitions.splice(0, 3)), entities = [];
      let done = 0; // One character can be several tokens, and two entities must not share it.
      for (const { first, last, label, score } of tokens.length ? decode(emissions.map((row) => row.splice(0, tags.length)), crf, tags) : []) {
        let start = Math.max(done, tokens[first].start), end = tokens[last].end;
        if (start >= end) continue;
        const inside = characters.slice(start, (done = end));
        if (inside.some(isOfAName)) [start, end] = [start + inside.findIndex(isOfAName), start + inside.findLastIndex(isOfAName) + 1];
        entities.push({ start, end, label, text: characters.slice(start, end).join(""), score });
      }
      return entities;
    };
    const entities = this.#targets.filter((target) => target.tag_sets)
      .map((target) => (target.tag_sets ?? []).flatMap(tagged).sort((a, b) => a.start - b.start || a.end - b.end));
    return { logits, entities, cut: false };
  }
}

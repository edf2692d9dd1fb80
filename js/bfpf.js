// Runs a BFPF export in Node or in a browser, with the Python package's results.

import * as ort from "onnxruntime-web";

import { decode, largest, logSumExp, windows } from "./decoding.js";
import { Tokens } from "./tokens.js";

/**
 * @typedef {{start: number, end: number, label: string, text: string, score: number}} Entity
 *   Its offsets count Unicode characters, as those of `[...text]` do.
 * @typedef {{text: string, text_pair?: string, label?: string | null, labels?: string[] | null, score?: number,
 *   scores?: Record<string, number>, cut?: boolean, entities?: Entity[]}} Prediction
 * @typedef {{format_version: number, kind: "classifier" | "tagger", labels: string[], max_length: number,
 *   needs_pair: boolean, problem_type?: string | null, transitions: [number[], number[][], number[]]}} Settings
 */

const FORMAT_VERSION = 2; // An export of version 3 has rules, which this module does not follow.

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
  if (settings.format_version > FORMAT_VERSION) {
    throw new Error("This export has rules, or is of a later format. Export the model again without --rules.");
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
  #tokens;
  #session;

  /** @param {Settings} settings @param {Tokens} tokens @param {ort.InferenceSession} session */
  constructor(settings, tokens, session) {
    this.#settings = settings;
    this.#tokens = tokens;
    this.#session = session;
    this.needsPair = settings.needs_pair;
  }

  /** @param {string} text @param {string} [pair] @returns {Promise<Prediction>} */
  async predict(text, pair) {
    if (typeof text !== "string") throw new TypeError("predict takes one text, as a string.");
    return this.#settings.kind === "tagger" ? this.#tag(text) : this.#classify(text, pair);
  }

  /** @param {number[]} first @param {number[]} [second] @returns {Promise<number[]>} */
  async #run(first, second) {
    const { cls, sep } = this.#tokens, ids = [cls, ...first, sep, ...(second ? [...second, sep] : [])];
    /** @type {Record<string, number[]>} */
    const inputs = {
      input_ids: ids,
      attention_mask: ids.map(() => 1),
      token_type_ids: ids.map((_, place) => Number(place >= first.length + 2)),
    };
    const tensor = (/** @type {string} */ name) => new ort.Tensor("int64", inputs[name].map(BigInt), [1, ids.length]);
    const { scores } = await this.#session.run(Object.fromEntries(this.#session.inputNames.map((name) => [name, tensor(name)])));
    return [.../** @type {Float32Array} */ (scores.data)];
  }

  /** @param {string} text @param {string} [pair] @returns {Promise<Prediction>} */
  async #classify(text, pair) {
    const { labels, max_length: limit, problem_type: problem } = this.#settings, isBlank = !(text + (pair ?? "")).trim();
    if (this.needsPair && pair === undefined && !isBlank) throw new TypeError("This model reads pairs. Give a second text.");
    const [whole, second] = [text, pair ?? ""].map((own) => this.#tokens.of(own, limit + 1).map(({ id }) => id));
    const first = whole.slice(0, Math.max(limit - second.length, (limit + 1) >> 1));
    const logits = await this.#run(first, pair ? second.slice(0, limit - first.length) : undefined);
    const isMultiLabel = problem === "multi_label_classification", total = logSumExp(logits);
    const values = logits.map((own) => (isMultiLabel ? 1 / (1 + Math.exp(-own)) : problem === "regression" ? own : Math.exp(own - total)));
    const scores = Object.fromEntries(labels.map((label, place) => [label, values[place]])), best = largest(values);
    const result = { text, ...(pair === undefined ? {} : { text_pair: pair }), scores, ...(whole.length + second.length > limit ? { cut: true } : {}) };
    if (!isMultiLabel) return { ...result, label: isBlank ? null : labels[best], score: values[best] };
    return { ...result, labels: isBlank ? null : labels.filter((label) => scores[label] >= 0.5).sort((a, b) => scores[b] - scores[a]) };
  }

  /** @param {string} text @returns {Promise<Prediction>} */
  async #tag(text) {
    const { labels, max_length: width, transitions } = this.#settings, tokens = this.#tokens.of(text), characters = [...text];
    if (!tokens.length) return { text, entities: [] };
    const emissions = [], entities = [];
    for (const [start, end, first, last] of windows(tokens.length, width)) {
      const scores = await this.#run(tokens.slice(start, end).map(({ id }) => id));
      for (let place = first - start; place < last - start; place++) emissions.push(scores.slice(place * labels.length, (place + 1) * labels.length));
    }
    let done = 0; // One character can be several tokens, and two entities must not share it.
    for (const { first, last, label, score } of decode(emissions, transitions, labels)) {
      const start = Math.max(done, tokens[first].start), end = tokens[last].end;
      if (start < end) entities.push({ start, end, label, text: characters.slice(start, (done = end)).join(""), score });
    }
    return { text, entities };
  }
}

// Tokens with their places in the text, which the tokenizer library does not give. Places count Unicode characters.

import { Tokenizer } from "@huggingface/tokenizers";

/** @typedef {{id: number, start: number, end: number}} Token */

const LONGEST_WORD = 100;

export class Tokens {
  /** @param {any} saved the content of tokenizer.json */
  constructor(saved) {
    if (saved.added_tokens.some((/** @type {any} */ token) => !token.special)) {
      throw new Error("This export's tokenizer has added tokens, which only the Python package reads.");
    }
    this.library = new Tokenizer({ ...saved, added_tokens: [] }, {});
    const [cls, sep] = this.library.encode("").ids;
    this.cls = cls;
    this.sep = sep;
    this.unknown = saved.model.unk_token;
  }

  /** @param {string} text @param {number} most @returns {Token[]} the first tokens, without [CLS] and [SEP] */
  of(text, most = Infinity) {
    const { normalizer, pre_tokenizer: splitter, model } = /** @type {any} */ (this.library);
    // Each rule of the normalizer goes by single characters, so each character of its output has a known source.
    const parts = [...text].map((character) => {
      const plain = normalizer.normalize(character);
      // The library does not know the Chinese characters beyond U+FFFF.
      return /^[\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]$/u.test(character) ? ` ${plain} ` : plain;
    });
    const plain = parts.join(""), sources = parts.flatMap((part, place) => Array(part.length).fill(place));
    const tokens = [];
    let done = 0;
    for (const word of splitter.pre_tokenize(plain, {})) {
      done = plain.indexOf(word, done);
      const pieces = [...word].length > LONGEST_WORD ? [this.unknown] : model.encode([word]);
      for (const [number, piece] of pieces.entries()) {
        const length = pieces.length === 1 ? word.length : piece.length - (number ? "##".length : 0);
        const id = /** @type {number} */ (this.library.token_to_id(piece));
        tokens.push({ id, start: sources[done], end: sources[(done += length) - 1] + 1 });
      }
      if (tokens.length >= most) break;
    }
    return tokens.slice(0, most);
  }
}

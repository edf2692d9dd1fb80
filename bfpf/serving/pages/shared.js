"use strict";
const SHARED_WORDS = {
  zh: {
    other: "English", offline: "无法连接服务器。", timeout: "服务器没有及时回应，请重试。",
    failed: "服务器无法处理这个请求：{0}",
  },
  en: {
    other: "中文", offline: "The server cannot be reached.", timeout: "The server did not answer in time. Try again.",
    failed: "The server could not do that: {0}",
  },
};
const TIMEOUT_SECONDS = 60;
const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// A browser may forbid storage, and the pages work without it.
function recall(storage, name) {
  try { return window[storage].getItem(`bfpf-${name}`); } catch { return null; }
}
function remember(storage, name, value) {
  try { window[storage].setItem(`bfpf-${name}`, value); } catch { /* It is lost on reloading. */ }
}

let language = recall("localStorage", "language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");
let problem = null;

// From entries that are in Chinese and then in English, the words of each language.
const byLanguage = (phrases) => Object.fromEntries(["zh", "en"].map((name, place) =>
  [name, Object.fromEntries(Object.entries(phrases).map(([key, both]) => [key, both[place]]))]));

// Each page defines WORDS for itself. {0} and {1} stand for the values.
function say(key, ...values) {
  return (WORDS[language][key] ?? SHARED_WORDS[language][key]).replace(/\{(\d)\}/g, (_, place) => inLanguage(values[place]));
}

// An error from the server may come in both languages.
const inLanguage = (value) => (value?.error ? (language === "zh" && value.chinese) || value.error : value);

// It is put into words when it is shown, so that it follows a change of language.
class Problem extends Error {
  constructor(key, ...values) { super(key); this.words = [key, ...values]; }
}

// Strings are appended as text nodes, so nothing that a user typed is ever read as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

function scoreBar(name, share, isChosen, shown = percent(share)) {
  const filled = element("div", {});
  filled.style.width = `${100 * Math.max(0, Math.min(1, share))}%`;
  return element("div", { className: isChosen ? "score chosen" : "score" },
    element("span", {}, name), element("div", { className: "bar", ariaHidden: "true" }, filled), element("span", {}, shown));
}

// The offsets count characters, where a string's indices count an emoji as two.
function highlighted(text, spans, decorate = () => {}) {
  const characters = Array.from(text), line = element("p", { className: "text" });
  let done = 0;
  const waiting = [...spans].sort((first, second) => first.start - second.start || second.end - first.end);
  // A span inside another is drawn inside it. One that crosses another's end is drawn up to there.
  function fillUpTo(node, end) {
    while (waiting.length && waiting[0].start < end) {
      const span = waiting.shift(), mark = element("mark", {});
      node.append(characters.slice(done, span.start).join(""), mark);
      done = span.start;
      fillUpTo(mark, Math.min(span.end, end));
      decorate(mark, span);
    }
    node.append(characters.slice(done, end).join(""));
    done = end;
  }
  fillUpTo(line, characters.length);
  return line;
}

async function send(path, body, headers = {}, seconds = TIMEOUT_SECONDS, signal = null) {
  const stop = new AbortController(), timer = setTimeout(() => stop.abort(), 1000 * seconds);
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET", headers: { "Content-Type": "application/json", ...headers }, cache: "no-store",
      body: body instanceof Blob ? body : body && JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)),
      signal: signal ? AbortSignal.any([stop.signal, signal]) : stop.signal,
    });
    const answer = await response.json().catch((error) => { if (response.ok) throw error; });
    if (response.ok) return { answer, headers: response.headers };
    if (response.status in WORDS.en) throw Object.assign(new Problem(String(response.status)), { headers: response.headers });
    throw new Problem("failed", answer?.error ? answer : `HTTP ${response.status}`);
  } catch (error) {
    throw error instanceof Problem ? error : new Problem(stop.signal.aborted ? "timeout" : "offline");
  } finally {
    clearTimeout(timer);
  }
}

// Each page defines render(), which draws all that depends on its state or on the language.
function refresh() {
  document.documentElement.lang = language;
  for (const node of document.querySelectorAll("[data-say]")) node.textContent = say(node.dataset.say);
  byId("error").textContent = problem ? say(...problem.words) : "";
  render();
}

async function attempt(work) {
  problem = null;
  await work().catch((error) => { problem = error instanceof Problem ? error : new Problem("failed", error.message); });
  refresh();
}

// An input method sends key events while it composes, and Safari sends its last one afterwards, as code 229.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

addEventListener("DOMContentLoaded", () => byId("language").addEventListener("click", () => {
  language = language === "zh" ? "en" : "zh";
  remember("localStorage", "language", language);
  refresh();
}));

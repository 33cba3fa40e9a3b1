// One recorded text on the page: laid out if it is JSON, marked, and folded if it is long.

import { credentials, texts } from "./data.js";
import { changedWords } from "./diff.js";
import { HIDDEN, el, folded, visible } from "./dom.js";
import { isAlarming, searchTerms } from "./filters.js";
import { JSON_TOKEN, laidOut } from "./json.js";

/** @import { Child } from "./dom.js" */
/**
 * What stands in the same place on the other side of a comparison. Side 0 is the recording.
 * @template Item
 * @typedef {{other: Item | null, side: 0 | 1}} Against
 */

/** The reader's choices. */
export const showing = { expanded: false, raw: false };

/** The classes of characters, which have a bit for each. */
const INKS = ["key", "string", "literal", "hit", "secret", "removed", "added"];

/**
 * @param {number} index
 * @param {Against<number>} [against]
 */
export function recordedText(index, against, head = 1000) {
  const other = against && (against.other === null ? "" : texts[against.other]);
  const [text, otherText, isJson] = asCompared(texts[index], other);

  const ink = new Uint8Array(text.length);
  /** @type {number[]} */
  const marks = [];
  /** @type {(name: string, start: number, end: number) => void} */
  const dye = (name, start, end) => {
    const bit = 1 << INKS.indexOf(name);
    for (let at = start; at < end; at++) ink[at] |= bit;
  };
  /** @type {typeof dye} */
  const mark = (name, start, end) => {
    dye(name, start, end);
    // No fold fits between two of these.
    for (let at = start; at <= end; at += 100) marks.push(at);
  };

  if (isJson) {
    for (const { 0: token, index: start } of text.matchAll(JSON_TOKEN)) {
      const end = start + token.length;
      if (token[0] === '"') dye(text[end] === ":" ? "key" : "string", start, end);
      else if (/\w/.test(token)) dye("literal", start, end);
    }
  }
  for (const { pattern } of searchTerms) {
    for (const it of text.matchAll(new RegExp(pattern, "gi"))) {
      mark("hit", it.index, it.index + it[0].length);
    }
  }
  for (const word of credentials.get(index) ?? []) {
    const start = text.indexOf(word);
    if (start >= 0) mark("secret", start, start + word.length);
  }
  for (const it of text.matchAll(HIDDEN)) if (isAlarming(it[0])) marks.push(it.index);
  if (against) {
    const spans = changedWords(against.side ? [otherText, text] : [text, otherText], against.side);
    for (const span of spans) {
      mark(changeClass(against.side), ...span);
    }
  }

  marks.sort((a, b) => a - b);
  const folding = {
    noun: "character",
    head: showing.expanded ? 50_000 : head,
    tail: 300,
    around: 160,
    step: 100_000,
  };
  const content = folded(text.length, marks, folding, (start, end) => inked(text, ink, start, end));
  return el("div", isJson ? "text code" : "text", content);
}

/** @param {0 | 1} side */
export function changeClass(side) {
  return side ? "added" : "removed";
}

/**
 * Both laid out, unless that would hide what differs.
 * @param {string} text
 * @param {string} other
 * @returns {[text: string, other: string, isJson: boolean]}
 */
function asCompared(text, other = "") {
  const differs = other !== "" && other !== text;
  // With a line for each member, a longer value changes no line but its own.
  const [json, otherJson] = [text, other].map((it) =>
    showing.raw ? null : laidOut(it, differs ? 2 : undefined),
  );
  if (!json || (differs && (!otherJson || json === otherJson))) return [text, other, false];
  return [json, otherJson ?? other, true];
}

/**
 * @param {string} text
 * @param {Uint8Array} ink
 * @param {number} from
 * @param {number} to
 */
function inked(text, ink, from, to) {
  // No cut goes through a surrogate pair.
  const whole = (/** @type {number} */ at) =>
    (text.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at;
  /** @type {Child[]} */
  const nodes = [];
  for (let start = whole(from), end = start; start < to; start = end) {
    while (end < to && ink[end] === ink[start]) end++;
    end = whole(end);
    const classes = INKS.filter((_, bit) => ink[start] & (1 << bit));
    const isChange = classes.includes("added") || classes.includes("removed");
    const lines = isChange ? text.slice(start, end).split("\n") : [text.slice(start, end)];
    const content = lines.flatMap((it, line) => [
      line > 0 && el("span", "line-end", "\n"),
      ...visible(it),
    ]);
    nodes.push(el("span", classes.join(" "), content));
  }
  return nodes;
}

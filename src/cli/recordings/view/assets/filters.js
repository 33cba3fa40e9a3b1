// Search, and what a row can be filtered by. Each distinct text is looked at once.

import { credentials, gist, isEncoded, links, referrersOf, rows, texts, turns } from "./data.js";
import { HIDDEN } from "./dom.js";
import { beginsLikeJson, unescaped } from "./json.js";

/** @import { Answer, Block, Row, Source } from "./data.js" */
/** @typedef {{block(it: Block): boolean, turn(it: number): boolean, row(it: Row): boolean}} Finder */

/**
 * @param {(block: Block) => boolean} block
 * @param {(text: number) => boolean} callId
 * @returns {Finder}
 */
function blockFinder(block, callId = () => false) {
  const inTurn = turns.map(([, id, blocks]) => callId(id) || blocks.some(block));
  const inLink = new Uint8Array(links.length);
  links.forEach(
    ([before, turn], index) => (inLink[index] = +inTurn[turn] | inLink[before ?? index]),
  );
  return {
    block,
    turn: (turn) => inTurn[turn],
    row: ({ request, answers }) =>
      (!!request &&
        (!!inLink[request.messages ?? -1] || inTurn[request.tools] || inTurn[request.params])) ||
      !!answers?.some((answer) => inTurn[answer.turn]),
  };
}

/** @param {(text: string, index: number) => boolean} test */
function textFinder(test) {
  const known = new Int8Array(texts.length);
  const has = (/** @type {number} */ it) => (known[it] ||= test(texts[it], it) ? 1 : -1) > 0;
  return blockFinder((it) => has(it[1]) || has(it[2]) || (!isEncoded(it) && has(it[3])), has);
}

/**
 * Line ends and wide spaces are shown too, but are too common for a warning.
 * @param {string} run of hidden characters
 */
export function isAlarming(run) {
  return /[^\r\p{Zs}]/u.test(run);
}

/** @param {string} text */
function asShown(text) {
  return beginsLikeJson(text) ? unescaped(text) : text;
}

const withCredential = textFinder((_, index) => credentials.has(index));
const withHidden = textFinder((text) => {
  const plain = asShown(text);
  return /[^ -~\n\t]/.test(plain) && !!plain.match(HIDDEN)?.some(isAlarming);
});

/** @type {{pattern: RegExp, finder: Finder}[]} */
export let searchTerms = [];

/** @param {string} query */
export function setSearch(query) {
  const words = Array.from(query.matchAll(/"([^"]+)"?|[^\s"]+/g), (it) => it[1] ?? it[0]);
  searchTerms = [...new Set(words)].map((word) => {
    const pattern = new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const known = searchTerms.find((it) => it.pattern.source === pattern.source);
    return (
      known ?? {
        pattern,
        finder: textFinder(
          (it) => pattern.test(it) || (it.includes("\\u") && pattern.test(asShown(it))),
        ),
      }
    );
  });
}

/** @param {Row} row */
export function matchesSearch(row) {
  // A short word occurs in many ids by chance.
  return searchTerms.every(
    ({ pattern, finder }) =>
      finder.row(row) || (pattern.source.length >= 6 && pattern.test(row.id)),
  );
}

/** What is shown even in the middle of something long. */
export function markFinders() {
  return [withCredential, withHidden, ...searchTerms.map((it) => it.finder)];
}

/** @param {...string} kinds */
function withKind(...kinds) {
  return blockFinder(([kind]) => kinds.includes(kind)).row;
}

/** @param {(answer: Answer) => unknown} test */
function withAnswer(test) {
  return (/** @type {Row} */ row) => !!row.answers?.some(test);
}

/** @param {...string} kinds */
function answeredWith(...kinds) {
  return withAnswer((answer) => turns[answer.turn][2].some(([kind]) => kinds.includes(kind)));
}

/** @param {Answer} answer */
export function isCut(answer) {
  return answer.finish_reason === "length" || answer.finish_reason === "content_filter";
}

/**
 * One with a tone needs the reviewer's attention, and has a button of its own.
 * @typedef {{name: string, tone?: "bad" | "warn", test(row: Row): boolean}} Trait
 * @type {Trait[]}
 */
export const TRAITS = [
  { name: "Missed", tone: "bad", test: (row) => row.type === "miss" },
  { name: "Refused", tone: "bad", test: (row) => row.refused === true },
  { name: "Failed", tone: "bad", test: (row) => row.refused === false },
  { name: "Credential", tone: "bad", test: withCredential.row },
  { name: "Unused", tone: "warn", test: (row) => !!row.unused },
  { name: "Hidden characters", tone: "warn", test: withHidden.row },
  { name: "Invalid", tone: "warn", test: withAnswer((it) => it.valid === false) },
  { name: "Cut short", tone: "warn", test: withAnswer(isCut) },
  { name: "Model refused", test: answeredWith("refusal") },
  { name: "Alias", test: (row) => row.type === "alias" },
  { name: "Has aliases", test: (row) => referrersOf(row).some((it) => it.type === "alias") },
  { name: "Pinned", test: (row) => !!row.pinned },
  {
    name: "Samples differ",
    test: ({ answers = [] }) => answers.length > 1 && new Set(answers.map(gist)).size > 1,
  },
  { name: "Tool call", test: answeredWith("call", "custom_call") },
  { name: "Image", test: withKind("image", "address") },
  { name: "File", test: withKind("file", "binary") },
  { name: "Reasoning", test: answeredWith("reasoning") },
  { name: "Template", test: withAnswer((it) => it.varies) },
  { name: "Embedding", test: answeredWith("vector") },
];

/** @param {(source: Source) => string | null | undefined} pick */
function ofSources(pick) {
  return (/** @type {Row} */ row) => (row.answers ?? []).map((it) => pick(it.source ?? {}) ?? "");
}

const plainTraits = TRAITS.filter((it) => !it.tone);

/**
 * A menu. The empty value is "not known".
 * @typedef {{name: string, values(row: Row): string[]}} Facet
 * @type {Facet[]}
 */
export const FACETS = [
  { name: "Has", values: (row) => plainTraits.filter((it) => it.test(row)).map((it) => it.name) },
  {
    name: "Model",
    values: ({ request, error }) => (request && !error ? [texts[request.model]] : []),
  },
  { name: "Source", values: ofSources((it) => it.kind) },
  { name: "Label", values: ofSources((it) => it.label) },
  { name: "Answered by", values: ofSources((it) => it.model) },
  { name: "Recorded", values: ofSources((it) => it.recorded_at?.slice(0, 10)) },
  { name: "Confinement", values: ofSources((it) => it.confinement) },
];

/**
 * Each value, with the number of rows that have it.
 * @param {Facet} facet
 */
export function tally(facet) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const row of rows) {
    for (const value of new Set(facet.values(row))) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return counts;
}

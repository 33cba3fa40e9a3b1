// A turn and its blocks: texts, calls, images, files, tools and JSON.

import { credentials, isEncoded, texts, turns } from "./data.js";
import { paired } from "./diff.js";
import { counted, disclosure, el, folded, oneLine } from "./dom.js";
import { markFinders } from "./filters.js";
import { changeClass, recordedText, showing } from "./text.js";

/** @import { Block } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Against } from "./text.js" */

/** @type {Record<string, string | undefined>} */
const CAPTIONS = {
  refusal: "refusal",
  reasoning: "reasoning",
  call: "call",
  custom_call: "custom call",
  image: "image",
  address: "image, not loaded",
  file: "file",
  binary: "file",
  vector: "embedding",
  custom_tool: "custom",
  hosted_tool: "hosted",
  namespace: "namespace",
};
const TOOL_KINDS = ["tool", "custom_tool", "hosted_tool", "namespace"];

/**
 * The items of a long list that are worth showing at first, and buttons for the others.
 * @template Item
 * @param {Item[]} items
 * @param {{noun: string, head: number, tail: number}} ends
 * @param {(item: Item) => boolean} isMarked
 * @param {(item: Item, index: number) => Child} render
 */
export function foldedList(items, ends, isMarked, render) {
  const marks = items.flatMap((item, index) => (isMarked(item) ? [index] : []));
  const folding = { ...ends, head: showing.expanded ? 200 : ends.head, around: 0, step: 50 };
  return folded(items.length, marks, folding, (start, end) =>
    items.slice(start, end).map((item, index) => render(item, start + index)),
  );
}

/** @param {number} turn */
export function isTurnMarked(turn) {
  return markFinders().some((finder) => finder.turn(turn));
}

/**
 * @param {number} turn
 * @param {Child} place where it stands in its conversation
 * @param {Against<number>} [against]
 */
export function turnCard(turn, place, against) {
  const [role, callId] = turns[turn];
  const otherId = against && {
    ...against,
    other: against.other === null ? null : turns[against.other][1],
  };
  const heading = el(
    "header",
    "",
    el("h3", "", role),
    texts[callId] && recordedText(callId, otherId),
    place,
  );
  const isAlone = against?.other === null;
  const card = el(
    "article",
    `turn${isAlone ? ` only ${changeClass(against.side)}` : ""}`,
    heading,
    blocksOf(turn, against),
  );
  card.dataset.role = role;
  return card;
}

/**
 * @param {number} turn
 * @param {Against<number>} [against]
 */
export function blocksOf(turn, against, head = 1000) {
  const own = turns[turn][2];
  if (own.length === 0) return [el("p", "muted", "(empty)")];
  const others = !against ? own : against.other === null ? [] : turns[against.other][2];
  const side = against?.side ?? 0;
  /** @type {((block: Block) => unknown)[]} */
  const keys = [(it) => it.join(), ([kind, name]) => kind + name, ([kind]) => kind];
  const pairs = (side ? paired(others, own, keys) : paired(own, others, keys)).flatMap((pair) => {
    const [block, other] = [pair[side], pair[1 - side]];
    if (!block) return [];
    const change = block.join() === other?.join() ? undefined : { other, side };
    return [{ block, change, isMarked: !!change || markFinders().some((it) => it.block(block)) }];
  });
  const ends = {
    noun: turns[turn][0] === "tools" ? "tool" : "part",
    head: against ? 4 : 12,
    tail: 2,
  };
  return foldedList(
    pairs,
    ends,
    (it) => it.isMarked,
    (it) => blockElement(it.block, it.change, it.isMarked, head),
  );
}

/**
 * @param {Block} block
 * @param {Against<Block> | undefined} change
 * @param {boolean} isMarked
 * @param {number} head
 */
function blockElement(block, change, isMarked, head) {
  const [kind, name, note, body] = block;
  const text = (/** @type {1 | 2 | 3} */ field) =>
    recordedText(block[field], change && { ...change, other: change.other?.[field] ?? null }, head);
  const caption = [
    CAPTIONS[kind] && el("span", "kind", CAPTIONS[kind]),
    texts[name] && el("b", "", text(1)),
    [name, note, body].some((it) => credentials.has(it)) &&
      el("span", "tag bad secret", "shaped like a credential"),
  ];
  const isOpen = isMarked || showing.expanded;
  const isUnlike = change && (!change.other || (isEncoded(block) && change.other[3] !== body));
  const element = el("div", `block${isUnlike ? ` only ${changeClass(change.side)}` : ""}`);
  element.dataset.kind = kind;

  if (TOOL_KINDS.includes(kind) || kind === "detail") {
    const start =
      kind === "detail" ? oneLine(texts[body]).replace(/[{}":]+/g, " ") : oneLine(texts[note]);
    const hint = el("span", "hint", start.replaceAll(" ,", ","));
    element.append(disclosure([...caption, hint], () => [texts[note] && text(2), text(3)], isOpen));
    return element;
  }
  if (texts[note]) caption.push(el("span", "muted", text(2)));
  if (caption.some((it) => it)) element.append(el("div", "caption", caption));
  if (kind === "vector") element.append(vectorOf(texts[body]));
  else if (kind === "image") element.append(pictureOf(body));
  else if (kind === "binary") element.append(encodedData(body, "not shown"));
  else element.append(texts[body] ? text(3) : el("p", "muted", "(empty)"));
  return element;
}

/** @param {number} url a `data:` URL of a raster type */
function pictureOf(url) {
  const image = el("img", "");
  image.alt = "A recorded image";
  const figure = el("figure", "", image);
  image.addEventListener("error", () => figure.replaceChildren(encodedData(url, "no valid image")));
  image.addEventListener("click", () => image.classList.toggle("whole"));
  image.src = texts[url];
  if (showing.raw) figure.append(recordedText(url));
  return figure;
}

/**
 * @param {number} data
 * @param {string} why
 */
function encodedData(data, why) {
  const summary = `${counted(texts[data].length, "character")} of base64: ${why}`;
  return disclosure([el("span", "muted", summary)], () => [recordedText(data)], showing.raw);
}

/** @param {string} base64 little-endian 32-bit floats */
function vectorOf(base64) {
  const bytes = new DataView(Uint8Array.from(atob(base64), (it) => it.charCodeAt(0)).buffer);
  const numbers = Array.from({ length: bytes.byteLength / 4 }, (_, at) =>
    bytes.getFloat32(4 * at, true),
  );
  const folding = {
    noun: "number",
    head: showing.expanded ? 4096 : 8,
    tail: 0,
    around: 0,
    step: 4096,
  };
  const some = folded(numbers.length, [], folding, (start, end) =>
    numbers.slice(start, end).map((it) => `${+it.toPrecision(7)}  `),
  );
  const size = `${counted(numbers.length, "dimension")}, of length ${+Math.hypot(...numbers).toPrecision(4)}`;
  return el("div", "", el("p", "muted", size), el("div", "text code", some));
}

// Making elements. A string only ever becomes a text node, and a recorded one passes `visible`.

/** @typedef {Node | string | false | null | undefined} Child */

/** Runs of characters that show as nothing, pass for a space, or reorder what is around them. */
export const HIDDEN = new RegExp(
  String.raw`(?:(?=[^ -~\n\t])` +
    // These join the parts of an emoji.
    String.raw`(?!(?<=\p{ExtPict})\uFE0F|\uFE0F\u20E3|(?<=[\p{ExtPict}\p{EMod}\uFE0F])\u200D\p{ExtPict})` +
    String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,100}`,
  "gu",
);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Child | Child[])} children
 */
export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @param {string} className
 * @param {Child | Child[]} label
 * @param {() => void} action
 */
export function button(className, label, action) {
  const element = el("button", className, label);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

/** @param {string} run of hidden characters */
function spelled(run) {
  return Array.from(
    run.matchAll(/([\u{e0020}-\u{e007e}]+)|[^]+?(?=[\u{e0020}-\u{e007e}]|$)/gu),
    ([part, tags]) => {
      const points = Array.from(part, (it) => it.codePointAt(0) ?? 0);
      // Unicode's tags mirror ASCII, and a model can read them.
      if (tags) return `tags: ${String.fromCodePoint(...points.map((it) => it - 0xe0000))}`;
      const hex = (/** @type {number} */ it) => it.toString(16).toUpperCase().padStart(4, "0");
      return points.map((it) => (it === 13 ? "CR" : `U+${hex(it)}`)).join(" ");
    },
  );
}

/**
 * The text, with each hidden character replaced by its name.
 * @param {string} text
 */
export function visible(text) {
  /** @type {Child[]} */
  const nodes = [];
  let end = 0;
  for (const found of text.matchAll(HIDDEN)) {
    nodes.push(
      text.slice(end, found.index),
      ...spelled(found[0]).map((it) => el("span", "unseen", it)),
    );
    end = found.index + found[0].length;
  }
  return [...nodes, text.slice(end)];
}

/**
 * The start of a text as one line, for where no element can stand.
 * @param {string} text
 */
export function oneLine(text, length = 200) {
  const start = text.length > length ? `${text.slice(0, length).replace(/\p{Cs}$/u, "")}…` : text;
  return start.replace(/\r?\n|\t/g, " ").replace(HIDDEN, (run) => `[${spelled(run).join(" ")}]`);
}

/**
 * A `details` whose content is made when it is first opened.
 * @param {Child[]} summary
 * @param {() => Child[]} content
 * @param {boolean} isOpen
 */
export function disclosure(summary, content, isOpen) {
  const details = el("details", "", el("summary", "", summary));
  const fill = () => details.append(el("div", "inside", content()));
  if (isOpen) fill();
  else details.addEventListener("toggle", fill, { once: true });
  details.open = isOpen;
  return details;
}

/**
 * @typedef {object} Folding How much of a long text or list is shown at first.
 * @property {string} noun
 * @property {number} head
 * @property {number} tail
 * @property {number} around on each side of a mark
 * @property {number} step what a click adds
 */

const MOST_MARKS_UNFOLDED = 20;

/**
 * Both ends and the first marks. What lies between is a button, which says if it hides a mark.
 * @param {number} length
 * @param {number[]} marks places, in order
 * @param {Folding} folding
 * @param {(start: number, end: number) => Child[]} render
 * @returns {Child[]}
 */
export function folded(length, marks, { noun, head, tail, around, step }, render) {
  /** @type {(start: number, end: number) => Child} */
  const gap = (start, end) => {
    const hidesMark = marks.some((it) => it >= start && it < end);
    const label = `${counted(end - start, `more ${noun}`)}${hidesMark ? ", with marks" : ""}`;
    const opener = button(hidesMark ? "gap has-marks" : "gap", label, () => {
      const next = Math.min(end, start + step);
      const rest = next < end && gap(next, end);
      for (const node of [...render(start, next), rest]) if (node) opener.before(node);
      opener.remove();
      if (rest instanceof HTMLElement) rest.focus({ preventScroll: true });
    });
    return opener;
  };
  /** @type {[number, number][]} */
  const spans = [[0, Math.min(head, length)]];
  /** @type {(start: number, end: number) => void} */
  const show = (start, end) => {
    const last = spans[spans.length - 1];
    // So small a gap is not worth its button.
    if (start <= last[1] + around) last[1] = Math.max(last[1], Math.min(end, length));
    else spans.push([start, Math.min(end, length)]);
  };
  let unfolded = 0;
  for (const mark of marks) {
    if (mark < spans[spans.length - 1][1] || mark >= length - tail) continue;
    if (unfolded++ === MOST_MARKS_UNFOLDED) break;
    show(mark - around, mark + 1 + around);
  }
  show(length - tail, length);
  return spans.flatMap(([start, end], index) => [
    index > 0 && gap(spans[index - 1][1], start),
    ...render(start, end),
  ]);
}

// The list and its filters. Only the rows in sight are elements.

import { conversation, isEncoded, links, rows, texts, turns } from "./data.js";
import { tagsOf } from "./detail.js";
import { button, byId, counted, el, oneLine } from "./dom.js";
import { FACETS, TRAITS, matchesSearch, searchTerms, setSearch, tally } from "./filters.js";
import { unescaped } from "./json.js";

/** @import { Row } from "./data.js" */
/** @import { Trait } from "./filters.js" */

/** In pixels. */
const ROW_HEIGHT = 74;
const MOST_OPTIONS = 500;

export class List {
  /** The rows that pass the filters. */
  shown = rows;
  /** @type {Row | undefined} */
  selected;
  element = byId("list");
  search = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {Trait | undefined} */
  #trait;
  #chips = TRAITS.filter((it) => it.tone).flatMap((trait) => this.#chip(trait));
  #menus = FACETS.flatMap((facet) => this.#menu(facet));
  #onFiltered;
  #onClick;

  /**
   * @param {() => void} onFiltered
   * @param {(row: Row) => void} onClick
   */
  constructor(onFiltered, onClick) {
    this.#onFiltered = onFiltered;
    this.#onClick = onClick;
    byId("chips").append(...this.#chips.map((it) => it.chip));
    byId("facets").append(...this.#menus.map((it) => it.menu));
    byId("clear").addEventListener("click", () => {
      this.clear();
      onFiltered();
    });
    let timer = 0;
    this.search.addEventListener("input", () => {
      // Keys that were pressed during one search make one more.
      clearTimeout(timer);
      timer = setTimeout(() => this.#filter());
    });
    this.element.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.element);
    this.#count();
  }

  clear() {
    this.search.value = "";
    this.#trait = undefined;
    for (const { menu } of this.#menus) menu.selectedIndex = 0;
    this.#apply();
  }

  /** @param {Row | undefined} row */
  select(row) {
    this.selected = row;
    const top = row ? this.shown.indexOf(row) * ROW_HEIGHT : 0;
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    this.#draw();
  }

  /** @param {number} steps */
  neighbour(steps) {
    const index = (this.selected ? this.shown.indexOf(this.selected) : -1) + steps;
    return this.shown.at(Math.max(0, Math.min(index, this.shown.length - 1)));
  }

  rowsInSight() {
    return Math.ceil(this.element.clientHeight / ROW_HEIGHT);
  }

  /** @param {Trait} trait */
  #chip(trait) {
    const number = rows.filter(trait.test).length;
    const chip = button(
      `tag ${trait.tone}`,
      [`${trait.name} `, el("b", "", number.toLocaleString("en"))],
      () => {
        this.#trait = this.#trait === trait ? undefined : trait;
        this.#filter();
      },
    );
    return number > 0 ? [{ chip, trait }] : [];
  }

  /** @param {import("./filters.js").Facet} facet */
  #menu(facet) {
    const counts = [...tally(facet)].sort((a, b) => b[1] - a[1]).slice(0, MOST_OPTIONS);
    counts.sort(([a], [b]) => (a < b ? -1 : 1));
    const options = counts.map(([value, number]) =>
      el("option", "", `${oneLine(value, 60) || "not known"} (${number})`),
    );
    const menu = el("select", "", el("option", "", facet.name), options);
    menu.setAttribute("aria-label", facet.name);
    menu.addEventListener("change", () => this.#filter());
    const test = (/** @type {Row} */ row) =>
      facet.values(row).includes(counts[menu.selectedIndex - 1][0]);
    // With one value, only the first tells rows apart.
    return counts.length > (facet === FACETS[0] ? 0 : 1) ? [{ menu, test }] : [];
  }

  #filter() {
    this.#apply();
    this.#onFiltered();
  }

  #apply() {
    setSearch(this.search.value);
    const chosen = [
      this.#trait ?? [],
      this.#menus.filter((it) => it.menu.selectedIndex > 0),
    ].flat();
    this.shown = rows.filter((row) => matchesSearch(row) && chosen.every((it) => it.test(row)));
    this.#count();
  }

  #count() {
    for (const { chip, trait } of this.#chips)
      chip.setAttribute("aria-pressed", String(trait === this.#trait));
    for (const { menu } of this.#menus) menu.classList.toggle("chosen", menu.selectedIndex > 0);
    byId("count").textContent =
      `${this.shown.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
    byId("clear").hidden =
      !this.search.value && !this.#trait && !this.#menus.some((it) => it.menu.selectedIndex > 0);
    byId("rows").style.height = `${this.shown.length * ROW_HEIGHT}px`;
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - 5);
    const elements = this.shown.slice(first, first + this.rowsInSight() + 10).map((row, offset) => {
      const [index, element] = [first + offset, rowElement(row)];
      Object.assign(element.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
      element.id = `row-${index}`;
      element.role = "option";
      element.ariaSelected = String(row === this.selected);
      element.ariaPosInSet = String(index + 1);
      element.ariaSetSize = String(this.shown.length);
      element.addEventListener("click", () => this.#onClick(row));
      return element;
    });
    byId("rows").replaceChildren(...elements);
    this.element.setAttribute(
      "aria-activedescendant",
      elements.find((it) => it.ariaSelected === "true")?.id ?? "",
    );
  }
}

/** @param {Row} row */
function rowElement(row) {
  const [asked, outcome] = linesOf(row);
  const length = row.request ? conversation(row.request).length : 0;
  const size = length > 2 && `${counted(length, "message")} · `;
  const model = el("span", "model", size, row.request && oneLine(texts[row.request.model]));
  return el(
    "div",
    "row",
    el("div", "asked", asked),
    el("div", "muted", outcome),
    el("div", "tags", tagsOf(row), model),
  );
}

/** @param {Row} row */
function linesOf({ type, request, answers, error, entry, differs_at, lacks_sample }) {
  if (error) {
    const cause = [error.code, error.field, error.reason].filter((it) => it).join(": ");
    return [oneLine(cause), oneLine(error.path ?? "")];
  }
  const last = request?.messages ?? null;
  const asked = last === null ? "(no request)" : preview(links[last][1]);
  if (answers) return [asked, preview(answers[0].turn)];
  if (type === "alias") return [asked, `served by ${entry}`];
  if (differs_at) return [asked, `differs at ${oneLine(differs_at)}`];
  return [asked, lacks_sample ? "a sample is missing" : "no recording"];
}

/** @param {number} turn */
function preview(turn) {
  const said = turns[turn][2].filter(([kind]) => kind !== "detail" && kind !== "reasoning");
  const parts = said.slice(0, 5).map((block) => {
    const [kind, name, , body] = block;
    if (isEncoded(block)) return kind === "vector" ? "[embedding]" : `[${oneLine(texts[name])}]`;
    // Prompts often begin alike, so a match is more telling than the beginning.
    const start = Math.max(
      0,
      searchTerms.length > 0 ? texts[body].search(searchTerms[0].pattern) - 20 : 0,
    );
    const text = texts[body].slice(start, start + 300).replace(/^\p{Cs}/u, "");
    return `${oneLine(texts[name])} ${start > 0 ? "…" : ""}${oneLine(unescaped(text))}`;
  });
  return parts.join(" ").trim() || "(empty)";
}

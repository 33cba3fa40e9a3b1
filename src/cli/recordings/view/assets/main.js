// Ties the list to the pane beside it, to the address, and to the keys.

import { about, entries, rows, rowsById } from "./data.js";
import { aboutElements, detailOf, noteCount } from "./detail.js";
import { button, byId, counted, el, oneLine } from "./dom.js";
import { List } from "./list.js";
import { showing } from "./text.js";

/** @import { Row } from "./data.js" */

const pane = byId("detail");
const dialog = /** @type {HTMLDialogElement} */ (byId("about"));
const list = new List(keepSelection, openRow);
let markIndex = -1;

function keepSelection() {
  showRow(list.selected && list.shown.includes(list.selected) ? list.selected : list.shown.at(0));
  if (location.hash) noteInAddress("replaceState");
}

/** @param {Row | undefined} row */
function showRow(row) {
  list.select(row);
  drawPane();
  pane.scrollTop = 0;
  pane.querySelector(".hit")?.scrollIntoView({ block: "center" });
}

function drawPane() {
  markIndex = -1;
  if (!list.selected) {
    pane.replaceChildren(
      el("p", "nothing", rows.length > 0 ? "Nothing matches." : "There are no recordings."),
    );
    return;
  }
  const toggle = (/** @type {keyof typeof showing} */ choice, /** @type {string} */ label) => {
    const element = button(choice, label, () => {
      flip(choice);
      pane.querySelector(`.toggles .${choice}`)?.closest("button")?.focus();
    });
    element.ariaPressed = String(showing[choice]);
    return element;
  };
  const toggles = el("div", "toggles", toggle("expanded", "Expand"), toggle("raw", "Raw"));
  pane.replaceChildren(el("div", "sheet", toggles, detailOf(list.selected, openRow)));
}

/** @param {keyof typeof showing} choice */
function flip(choice) {
  showing[choice] = !showing[choice];
  drawPane();
}

/** @param {"pushState" | "replaceState"} how */
function noteInAddress(how) {
  try {
    history[how](null, "", `#${encodeURIComponent(list.selected?.id ?? "")}`);
  } catch {
    // A sandboxed frame refuses, and so does Safari while a key repeats.
  }
}

/** @param {Row} row */
function revealRow(row) {
  // A narrow window shows either the list or the pane.
  document.body.classList.add("reading");
  if (!list.shown.includes(row)) list.clear();
  showRow(row);
}

/** @param {Row} row */
function openRow(row) {
  revealRow(row);
  noteInAddress("pushState");
}

function followAddress() {
  const id = location.hash.slice(1);
  const row = rowsById.get(id) ?? rows.find((it) => encodeURIComponent(it.id) === id);
  if (row) return revealRow(row);
  document.body.classList.toggle("reading", !!id);
  showRow(id ? undefined : (list.selected ?? list.shown.at(0)));
  if (id) pane.replaceChildren(el("p", "nothing", `Nothing here has the id ${oneLine(id, 40)}.`));
}

/** @param {number} steps */
function move(steps) {
  showRow(list.neighbour(steps));
  noteInAddress("replaceState");
}

function backToList() {
  document.body.classList.remove("reading");
  list.select(list.selected);
  list.element.focus();
}

function nextMark() {
  const marks = pane.querySelectorAll(".hit, .secret, .unseen, .removed, .added, .has-marks");
  pane.querySelector(".current")?.classList.remove("current");
  const mark = marks.item(++markIndex % marks.length);
  mark?.classList.add("current");
  mark?.scrollIntoView({ block: "center" });
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const isDark = root.theme
    ? root.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
}

/** @typedef {Record<string, (() => void) | undefined>} Keys */
/** @type {Keys} */
const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  a: () => pane.querySelector(".answers")?.scrollIntoView(),
  n: nextMark,
  e: () => flip("expanded"),
  r: () => flip("raw"),
  t: switchTheme,
  "?": () => dialog.showModal(),
  "/": () => {
    backToList();
    list.search.focus();
    list.search.select();
  },
  Escape: backToList,
};
/** @type {Keys} */
const LIST_KEYS = {
  ...KEYS,
  ArrowDown: KEYS.j,
  ArrowUp: KEYS.k,
  PageDown: () => move(list.rowsInSight() - 1),
  PageUp: () => move(1 - list.rowsInSight()),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  Enter: () => {
    document.body.classList.add("reading");
    pane.focus();
  },
};
/** @type {Keys} */
const FIELD_KEYS = { Escape: backToList };
/** @type {Keys} */
const SEARCH_KEYS = { ...FIELD_KEYS, Enter: backToList, ArrowDown: backToList };

/** @param {EventTarget | null} target */
function keysOf(target) {
  if (target === list.search) return SEARCH_KEYS;
  if (target === list.element) return LIST_KEYS;
  return target instanceof HTMLSelectElement ? FIELD_KEYS : KEYS;
}

document.addEventListener("keydown", (event) => {
  const action = keysOf(event.target)[event.key];
  if (!action || dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing)
    return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", followAddress);
byId("back").addEventListener("click", backToList);
byId("theme").addEventListener("click", switchTheme);
byId("open-about").addEventListener("click", () => dialog.showModal());
byId("close-about").addEventListener("click", () => dialog.close());

const answerCount = entries.reduce((sum, entry) => sum + (entry.answers?.length ?? 0), 0);
byId("project").textContent = oneLine(about.name ?? about.project);
document.title = `${byId("project").textContent} · semula recordings`;
byId("totals").textContent = [
  counted(entries.length, "entry", "entries"),
  counted(answerCount, "answer"),
  about.reports.length > 0 && counted(about.reports.length, "report"),
]
  .filter((it) => it)
  .join(" · ");
if (noteCount() > 0)
  byId("open-about").append(" ", el("span", "tag warn", counted(noteCount(), "note")));
byId("about-project").append(el("div", "", aboutElements()));
byId("status").remove();
byId("app").hidden = false;
followAddress();
(list.element.offsetParent ? list.element : pane).focus();

// The pane beside the list: one entry, alias or miss. And what the page says about the whole.

import { blocksOf, foldedList, isTurnMarked, turnCard } from "./blocks.js";
import { comparison, requestElements } from "./compare.js";
import { about, conversation, entryOf, gist, referrersOf } from "./data.js";
import { button, counted, el, oneLine, visible } from "./dom.js";
import { TRAITS, isCut } from "./filters.js";
import { laidOut } from "./json.js";

/** @import { Answer, Row } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {(row: Row) => void} Open */

const TITLES = { entry: "Entry", alias: "Alias", miss: "Missed call", failure: "Not served" };
/** @type {Record<string, string | undefined>} */
const SELECTIONS = {
  sequence: "served in turn, then the last again",
  cycle: "served in turn, round and round",
};

/** @param {Row} row */
export function tagsOf(row) {
  return TRAITS.filter((it) => it.test(row)).map((it) =>
    el("span", `tag ${it.tone ?? ""}`, it.name),
  );
}

/**
 * @param {Row} row
 * @param {Open} open
 * @returns {Child[]}
 */
export function detailOf(row, open) {
  const heading = el(
    "header",
    "heading",
    el("h2", "", `${TITLES[row.type]} `, el("code", "", oneLine(row.id))),
    el("div", "tags", tagsOf(row)),
    facts({
      Created: timeOf(row.created_at),
      Updated: timeOf(row.updated_at) !== timeOf(row.created_at) && timeOf(row.updated_at),
      Version: row.version,
      "Key version": row.key_version,
      Calls: row.calls || null,
      Report: row.report,
    }),
  );
  const body = { entry: entryBody, alias: comparedBody, miss: comparedBody, failure: failureBody };
  return [heading, ...body[row.type](row, open)];
}

/** @param {Row} failure */
function failureBody({ refused, request }) {
  const what = refused ? "semula did not take this call." : "This call got no answer.";
  return [
    el("p", "notice", `${what} A report keeps the error, and not the request.`),
    request && conversation(request).map((turn) => turnCard(turn, null)),
  ].flat();
}

/**
 * @param {Row} entry
 * @param {Open} open
 */
function entryBody(entry, open) {
  const others = foldedList(
    referrersOf(entry),
    { noun: "call", head: 3, tail: 0 },
    () => false,
    (row) =>
      el(
        "p",
        "",
        row.type === "alias" ? "It also serves the alias " : "It is nearest to the missed call ",
        jump(row, open),
      ),
  );
  return [
    entry.unused &&
      el("p", "notice warn", "No report used this entry. ", reportWarnings().join(" ")),
    referrersOf(entry).length > 0 && el("div", "notice", others),
    ...(entry.request ? requestElements(entry.request) : []),
    answersOf(entry, "Answer"),
  ];
}

/**
 * @param {Row} row an alias or a miss
 * @param {Open} open
 */
function comparedBody(row, open) {
  const entry = entryOf(row);
  const notice = el(
    "div",
    "notice",
    relation(row, entry && jump(entry, open)),
    row.command && commandOf(row.command),
  );
  if (!row.request)
    return [notice, el("p", "notice warn", "The report had no room for this call's request.")];
  if (!entry?.request) return [notice, ...requestElements(row.request)];
  if (row.lacks_sample)
    return [notice, ...requestElements(row.request), answersOf(entry, "Recorded so far")];
  return [
    notice,
    ...comparison(entry.request, row.request, row.type === "alias" ? "Alias" : "This call"),
    answersOf(
      entry,
      row.type === "alias" ? "It gets this answer" : "If accepted, it gets this answer",
    ),
  ];
}

/**
 * @param {Row} row
 * @param {Child} entry
 */
function relation(row, entry) {
  if (!row.entry) return el("p", "", "No recording is near this call. Record it.");
  if (!entry) return el("p", "", `Its entry, ${row.entry}, is not among these recordings.`);
  if (row.type === "alias") return el("p", "", "This request is served by ", entry, ".");
  if (row.lacks_sample)
    return el("p", "", "Its entry, ", entry, ", lacks the sample that it asked for. Record it.");
  const place = row.differs_at && [
    " It first differs at ",
    el("code", "", oneLine(row.differs_at)),
    ".",
  ];
  return el("p", "", "The nearest recording is ", entry, `, with a score of ${row.score}.`, place);
}

/** @param {string} command */
function commandOf(command) {
  const code = el("code", "", visible(command));
  const copy = button("", "Copy", async () => {
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Press Ctrl-C";
    }
  });
  return [
    el("p", "", "If its answer is right for this call too, accept it:"),
    el("div", "command", code, copy),
  ];
}

/**
 * @param {Row} row
 * @param {Open} open
 */
function jump(row, open) {
  return button("jump", oneLine(row.id), () => open(row));
}

/**
 * @param {Row} entry
 * @param {string} title
 */
function answersOf({ answers = [], selection = "" }, title) {
  const gists = answers.map(gist);
  const isMarked = (/** @type {Answer} */ it) =>
    it.valid === false || isCut(it) || isTurnMarked(it.turn);
  const cards = foldedList(
    answers,
    { noun: "sample", head: 6, tail: 0 },
    isMarked,
    (answer, index) => {
      const first = answers[gists.indexOf(gists[index])];
      return answerCard(answer, first === answer ? null : first);
    },
  );
  const several =
    answers.length > 1 && `${answers.length} samples, ${new Set(gists).size} different`;
  const summary = [several, SELECTIONS[selection]].filter((it) => it).join("; ");
  return el(
    "section",
    "answers",
    el("h2", "", title, el("span", "muted", summary)),
    el("div", "samples", cards),
  );
}

/**
 * @param {Answer} answer
 * @param {Answer | null} twin an earlier one that says the same
 */
function answerCard(answer, twin) {
  const source = answer.source ?? {};
  const tag = (/** @type {string} */ text, tone = "") => el("span", `tag ${tone}`, text);
  const heading = el(
    "header",
    "",
    el("h3", "", `sample ${answer.sample}`),
    answer.valid === false && tag("does not fit its request", "warn"),
    twin && tag(`same as ${twin.sample}`),
    answer.spare && tag("spare"),
    answer.varies && tag("templates are filled in"),
    answer.templates === false && tag("templates are off"),
    el("span", isCut(answer) ? "place tag warn" : "place", answer.finish_reason),
  );
  const provenance = facts({
    Source: source.kind ?? "not known",
    Label: source.label,
    Model: source.model,
    Took: typeof source.seconds === "number" && `${source.seconds} s`,
    Confinement: source.confinement,
    Recorded: timeOf(source.recorded_at),
  });
  return el("article", "turn sample", heading, blocksOf(answer.turn, undefined, 4000), provenance);
}

/** @param {Record<string, string | number | false | null | undefined>} named */
function facts(named) {
  const known = Object.entries(named).filter(([, value]) => value || value === 0);
  const items = known.map(([name, value]) =>
    el("div", "", el("dt", "", name), el("dd", "", visible(String(value)))),
  );
  return el("dl", "facts", items);
}

/** @param {string | null | undefined} time */
function timeOf(time) {
  return time?.replace(/T(\d\d:\d\d:\d\d).*Z/, " $1 UTC");
}

/** Why an unused entry may still be needed. */
function reportWarnings() {
  return [
    about.reports.some((it) => !it.complete) &&
      "But a run failed or had calls that were not served, so it may be needed.",
    about.reports.some((it) => it.out_of_step > 0) &&
      "A report was made with other entries than these.",
  ].filter((it) => it);
}

/** How many things the reader should look up under "About". */
export function noteCount() {
  return (
    about.notices.length + about.reports.filter((it) => it.left_out + it.out_of_step > 0).length
  );
}

export function aboutElements() {
  const reports = about.reports.map((it) =>
    facts({
      File: it.file,
      Hits: it.hits,
      Recorded: it.recorded,
      Misses: it.misses,
      Complete: it.complete ? "yes" : "no",
      "No room for": it.left_out > 0 && counted(it.left_out, "more call"),
      "Out of step":
        it.out_of_step > 0 &&
        `${counted(it.out_of_step, "entry", "entries")} in only it or the directory`,
    }),
  );
  const notices = foldedList(
    about.notices,
    { noun: "note", head: 10, tail: 0 },
    () => false,
    (it) => el("p", "notice warn", visible(it)),
  );
  return [
    el("h2", "", "Project"),
    facts({ Id: about.project, Name: about.name, Format: about.format }),
    ...notices,
    el("div", "text code", visible(laidOut(about.settings) ?? oneLine(about.settings, 100_000))),
    reports.length > 0 && el("h2", "", "Reports"),
    ...reports,
  ];
}

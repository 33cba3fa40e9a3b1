// What `rows.rs` and `pool.rs` wrote into the page. A number stands for a text, a turn or a link.

/**
 * @typedef {[kind: string, name: number, note: number, body: number]} Block
 * @typedef {[role: string, callId: number, blocks: Block[]]} Turn
 * @typedef {[before: number | null, turn: number]} Link
 * @typedef {{messages: number | null, tools: number, params: number, model: number}} Asked
 *
 * @typedef {object} Source
 * @property {string | null} [kind]
 * @property {string | null} [label]
 * @property {string | null} [model]
 * @property {string | null} [recorded_at]
 * @property {number | null} [seconds]
 * @property {string | null} [confinement]
 *
 * @typedef {object} Answer
 * @property {number} sample
 * @property {number} turn
 * @property {string} finish_reason
 * @property {boolean} varies
 * @property {boolean} [valid]
 * @property {boolean} [templates]
 * @property {boolean} [spare]
 * @property {Source} [source]
 *
 * @typedef {object} Row
 * @property {"entry" | "alias" | "miss" | "failure"} type
 * @property {string} id
 * @property {Asked | null} request
 * @property {Answer[]} [answers]
 * @property {boolean} [pinned]
 * @property {boolean} [unused]
 * @property {string} [selection]
 * @property {number} [version]
 * @property {number} [key_version]
 * @property {string | null} [created_at]
 * @property {string | null} [updated_at]
 * @property {string | null} [entry] what serves an alias, or is nearest to a miss
 * @property {number | null} [score]
 * @property {string | null} [differs_at]
 * @property {boolean} [lacks_sample]
 * @property {{code: string, field: string | null, reason: string | null, path: string | null}} [error]
 * @property {boolean} [refused]
 * @property {number} [calls]
 * @property {string} [report]
 * @property {string | null} [command]
 *
 * @typedef {object} Report
 * @property {string} file
 * @property {number} hits
 * @property {number} recorded
 * @property {number} misses
 * @property {boolean} complete
 * @property {number} left_out
 * @property {number} out_of_step
 *
 * @typedef {object} About
 * @property {string} project
 * @property {string | null} name
 * @property {string} format
 * @property {string} settings
 * @property {string[]} notices
 * @property {Report[]} reports
 *
 * @typedef {object} Batch
 * @property {string[]} texts
 * @property {[number, string[]][]} credentials
 * @property {Turn[]} turns
 * @property {Link[]} links
 * @property {Row[]} rows
 */

/** @param {string} className */
function takeScripts(className) {
  return Array.from(document.querySelectorAll(`script.${className}`), (script) => {
    script.remove();
    return JSON.parse(script.textContent ?? "");
  });
}

if (!document.getElementById("end")) {
  document.body.textContent = "This file was cut short. Download it again, or write it again.";
  throw new Error("the page is incomplete");
}

/** @type {About} */
export const about = takeScripts("about")[0];
/** @type {Batch[]} */
const batches = takeScripts("batch");
export const texts = batches.flatMap((it) => it.texts);
export const credentials = new Map(batches.flatMap((it) => it.credentials));
export const turns = batches.flatMap((it) => it.turns);
export const links = batches.flatMap((it) => it.links);
export const rows = batches.flatMap((it) => it.rows);
export const entries = rows.filter((row) => row.type === "entry");
// Nothing that has the id of an entry takes its place.
export const rowsById = new Map([...rows, ...entries].map((row) => [row.id, row]));

/** @type {Map<string, Row[]>} */
const referrers = new Map();
for (const row of rows) {
  if (!row.entry) continue;
  if (!referrers.has(row.entry)) referrers.set(row.entry, []);
  referrers.get(row.entry)?.push(row);
}

/**
 * An entry's aliases, and the misses that it is nearest to.
 * @param {Row} entry
 */
export function referrersOf(entry) {
  return (entry.type === "entry" && referrers.get(entry.id)) || [];
}

/** @param {Row} row */
export function entryOf(row) {
  const found = rowsById.get(row.entry ?? "");
  return found?.type === "entry" ? found : undefined;
}

/**
 * Its turns, first to last.
 * @param {Asked} request
 */
export function conversation(request) {
  const found = [];
  for (let link = request.messages; link !== null; link = links[link][0])
    found.push(links[link][1]);
  return found.reverse();
}

/**
 * Whether its body is base64, and so no text to read or search.
 * @param {Block} block
 */
export function isEncoded([kind]) {
  return kind === "image" || kind === "binary" || kind === "vector";
}

/**
 * Equal for answers that differ only in the ids of calls, their usage and the like.
 * @param {Answer} answer
 */
export function gist(answer) {
  const said = turns[answer.turn][2].filter(([kind]) => kind !== "detail");
  return said.map(([kind, name, , body]) => [kind, name, body]).join();
}

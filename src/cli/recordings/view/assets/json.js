// Lays JSON out token by token. Parsing it would round long numbers, and drop a repeated key.

export const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

const MOST_JSON_CHARACTERS = 1_000_000;
const DEEPEST_INDENT = 20;

/** @param {string} text */
export function beginsLikeJson(text) {
  return /^\s*[{[]/.test(text);
}

/**
 * With the characters that a JSON text spells as `\u00e9`.
 * @param {string} text
 */
export function unescaped(text) {
  if (!text.includes("\\u")) return text;
  return text.replace(/\\(?:u([0-9a-fA-F]{4})|.)/g, (whole, digits) => {
    const unit = parseInt(digits, 16);
    return unit > 0x7e ? String.fromCharCode(unit) : whole;
  });
}

/**
 * Null unless the text is an object or an array.
 * @param {string} text
 * @param {number} line the width up to which an object or an array stays on one line
 */
export function laidOut(text, line = 64) {
  if (text.length > MOST_JSON_CHARACTERS || !beginsLikeJson(text)) return null;
  try {
    JSON.parse(text);
  } catch {
    return null;
  }
  const tokens = unescaped(text).match(JSON_TOKEN) ?? [];
  const newLine = (/** @type {number} */ depth) =>
    `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  let [result, depth, inlineUntil] = ["", 0, -1];
  tokens.forEach((token, index) => {
    const opens = token === "{" || token === "[";
    if (opens && index > inlineUntil) inlineUntil = endWithinLine(tokens, index, line);
    if (token === ":") result += ": ";
    else if (index <= inlineUntil) result += token === "," ? ", " : token;
    else if (opens) result += token + newLine(++depth);
    else if (token === "}" || token === "]") result += newLine(--depth) + token;
    else if (token === ",") result += token + newLine(depth);
    // Code and long texts read better with their lines.
    else result += token.replace(/\\./g, (it) => (it === "\\n" ? it + newLine(depth + 1) : it));
  });
  return result;
}

/**
 * The index of the closing bracket, if all up to it fits on a line; else -1.
 * @param {string[]} tokens
 * @param {number} start
 * @param {number} line
 */
function endWithinLine(tokens, start, line) {
  for (let [index, width, depth] = [start, 0, 0]; ; index++) {
    const token = tokens[index];
    width += token.length;
    if (width > line) return -1;
    if (token === "{" || token === "[") depth++;
    if ((token === "}" || token === "]") && --depth === 0) return index;
  }
}

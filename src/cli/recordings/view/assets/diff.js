// What differs between two lists or two texts. It may mark too much, and never too little.

/** @typedef {[start: number, end: number]} Span */

const MOST_EDITS = 2000;
const MOST_COMPARISONS = 20_000_000;
const WORD = /(?:(?![\u2e80-\u9fff])[\p{L}\p{N}\p{M}]){1,100}|[^]/gu;

/**
 * The runs that differ, by Myers's algorithm. Past its limits, all between the common ends is one.
 * @template Item
 * @param {Item[]} left
 * @param {Item[]} right
 * @returns {[Span, Span][]}
 */
function differingRuns(left, right) {
  let [start, leftEnd, rightEnd] = [0, left.length, right.length];
  while (start < leftEnd && start < rightEnd && left[start] === right[start]) start++;
  while (start < leftEnd && start < rightEnd && left[leftEnd - 1] === right[rightEnd - 1]) {
    leftEnd--;
    rightEnd--;
  }
  // After `edits` edits, of which `drops` are of the left, `reach[edits][drops]` of it is covered.
  /** @type {number[][]} */
  const reach = [];
  let comparisons = 0;
  for (let edits = 0; edits <= MOST_EDITS && comparisons < MOST_COMPARISONS; edits++) {
    reach.push([]);
    for (let drops = 0; drops <= edits; drops++) {
      let x = edits === 0 ? start : lastEdit(reach, edits, drops).after;
      let y = x + edits - 2 * drops;
      for (; x < leftEnd && y < rightEnd && left[x] === right[y]; x++, y++) comparisons++;
      reach[edits].push(x);
      if (x === leftEnd && y === rightEnd) return runsOf(reach, edits, drops);
    }
  }
  return [
    [
      [start, leftEnd],
      [start, rightEnd],
    ],
  ];
}

/**
 * @param {number[][]} reach
 * @param {number} edits
 * @param {number} drops
 */
function lastEdit(reach, edits, drops) {
  const before = reach[edits - 1];
  const isDrop = drops === edits || (drops > 0 && before[drops - 1] >= before[drops]);
  return { isDrop, after: isDrop ? before[drops - 1] + 1 : before[drops] };
}

/**
 * @param {number[][]} reach
 * @param {number} edits
 * @param {number} drops
 */
function runsOf(reach, edits, drops) {
  /** @type {[Span, Span][]} */
  const runs = [];
  for (; edits > 0; edits--) {
    const { isDrop, after: x } = lastEdit(reach, edits, drops);
    const y = x + edits - 2 * drops;
    const later = runs.at(-1);
    if (later?.[0][0] !== x || later[1][0] !== y)
      runs.push([
        [x, x],
        [y, y],
      ]);
    runs[runs.length - 1][isDrop ? 0 : 1][0]--;
    if (isDrop) drops--;
  }
  return runs.reverse();
}

/**
 * Pairs the items that the first key finds equal, then those between them by the next key.
 * @template Item
 * @param {Item[]} left
 * @param {Item[]} right
 * @param {((item: Item) => unknown)[]} keys
 * @returns {[Item | null, Item | null][]}
 */
export function paired(left, right, [key, ...weaker]) {
  /** @type {[Item | null, Item | null][]} */
  const pairs = [];
  if (!key) {
    for (const item of left) pairs.push([item, null]);
    for (const item of right) pairs.push([null, item]);
    return pairs;
  }
  let [x, y] = [0, 0];
  for (const [ofLeft, ofRight] of differingRuns(left.map(key), right.map(key))) {
    while (x < ofLeft[0]) pairs.push([left[x++], right[y++]]);
    for (const pair of paired(left.slice(...ofLeft), right.slice(...ofRight), weaker))
      pairs.push(pair);
    [x, y] = [ofLeft[1], ofRight[1]];
  }
  while (x < left.length) pairs.push([left[x++], right[y++]]);
  return pairs;
}

/**
 * The changed words of one of two texts. A span is empty where only the other has something.
 * @param {[string, string]} both
 * @param {0 | 1} side
 * @returns {Span[]}
 */
export function changedWords(both, side) {
  if (both[0] === both[1]) return [];
  const words = both.map((text) => text.match(WORD) ?? []);
  let [index, offset] = [0, 0];
  const offsetOf = (/** @type {number} */ word) => {
    while (index < word) offset += words[side][index++].length;
    return offset;
  };
  return differingRuns(words[0], words[1]).map((run) => [
    offsetOf(run[side][0]),
    offsetOf(run[side][1]),
  ]);
}

// A request by itself, or beside a recording's with what differs marked.

import { foldedList, isTurnMarked, turnCard } from "./blocks.js";
import { conversation, turns } from "./data.js";
import { paired } from "./diff.js";
import { el } from "./dom.js";

/** @import { Asked } from "./data.js" */

/** @param {number} index */
function placeOf(index) {
  return el("span", "place", `messages[${index}]`);
}

/** @param {Asked} request */
export function requestElements(request) {
  const setup = [request.params, request.tools].filter((it) => turns[it][2].length > 0);
  const ends = { noun: "message", head: 2, tail: 5 };
  return [
    ...setup.map((turn) => turnCard(turn, null)),
    ...foldedList(conversation(request), ends, isTurnMarked, (turn, index) =>
      turnCard(turn, placeOf(index)),
    ),
  ];
}

/**
 * @param {Asked} recorded
 * @param {Asked} asked
 * @param {string} title of the second
 */
export function comparison(recorded, asked, title) {
  const titles = ["Recorded", title];
  /** @typedef {{turn: number, index?: number}} Placed */
  /** @typedef {[Placed | null, Placed | null]} Pair */

  /** @param {Pair} pair */
  const pairElement = (pair) => {
    const card = (/** @type {0 | 1} */ side, isShared = false) => {
      const own = pair[side];
      if (!own) return el("div", "absent", `${titles[side]}: nothing here`);
      const label = el(
        "span",
        isShared ? "side" : `side of-${side}`,
        isShared ? "In both" : titles[side],
      );
      const place = el("span", "place", own.index !== undefined && placeOf(own.index), label);
      return turnCard(
        own.turn,
        place,
        isShared ? undefined : { other: pair[1 - side]?.turn ?? null, side },
      );
    };
    return isChanged(pair) ? el("div", "pair", card(0), card(1)) : card(1, true);
  };
  const isChanged = (/** @type {Pair} */ [left, right]) => left?.turn !== right?.turn;
  const isMarked = (/** @type {Pair} */ pair) =>
    isChanged(pair) || (!!pair[1] && isTurnMarked(pair[1].turn));

  /** @type {Pair[]} */
  const setup = [
    [{ turn: recorded.params }, { turn: asked.params }],
    [{ turn: recorded.tools }, { turn: asked.tools }],
  ];
  const [left, right] = [recorded, asked].map((it) =>
    conversation(it).map((turn, index) => ({ turn, index })),
  );
  const messages = paired(left, right, [(it) => it.turn, (it) => turns[it.turn][0]]);
  const hasBlocks = (/** @type {Pair} */ pair) =>
    pair.some((it) => it && turns[it.turn][2].length > 0);
  return [
    ![...setup, ...messages].some(isChanged) && el("p", "notice", "The two requests are the same."),
    ...setup.filter(isChanged).map(pairElement),
    ...foldedList(messages, { noun: "message", head: 0, tail: 1 }, isMarked, pairElement),
    ...setup.filter((it) => !isChanged(it) && hasBlocks(it)).map(pairElement),
  ];
}

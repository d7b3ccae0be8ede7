// What two lists have in common, and what differs between two texts.

// The search below needs memory for the square of this. Past it, the middle counts as all changed.
const MOST_EDITS = 2500;
// Scripts that are written without spaces go by character.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]`;
const WORD = String.raw`(?:(?!${UNSPACED})[\p{L}\p{N}\p{M}_])+|\S`;
const WORDS = new RegExp(WORD, "gu");
const WORDS_AND_SPACE = new RegExp(String.raw`${WORD}|\s\s+|[^\S ]`, "gu");
const ANYTHING = new RegExp(String.raw`${WORD}|\s`, "gu");

/** Myers' search: for each number of edits, how far along `a` each diagonal reaches. */
function frontiers(a, b) {
  const found = [];
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const last = found.at(-1);
    const reach = new Int32Array(edits + 1);
    found.push(reach);
    for (let slot = 0; slot <= edits; slot++) {
      let i = edits === 0 ? 0 : Math.max(last[slot] ?? -1, (last[slot - 1] ?? -2) + 1);
      let j = i - (2 * slot - edits);
      while (i < a.length && j < b.length && a[i] === b[j]) [i, j] = [i + 1, j + 1];
      reach[slot] = i;
      if (i >= a.length && j >= b.length) return { found, slot };
    }
  }
  return null;
}

function middlePairs(a, b) {
  const search = frontiers(a, b);
  const pairs = [];
  for (let edits = (search?.found.length ?? 0) - 1, slot = search?.slot; edits >= 0; edits--) {
    const last = search.found[edits - 1] ?? [0];
    const [added, removed] = [last[slot] ?? -1, (last[slot - 1] ?? -2) + 1];
    for (let i = search.found[edits][slot] - 1; i >= Math.max(added, removed); i--) {
      pairs.push([i, i - (2 * slot - edits)]);
    }
    if (removed > added) slot--;
  }
  return pairs.reverse();
}

/** The places `[i, j]` of a longest common subsequence, in order. */
export function commonPairs(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  while (tail < most - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const middle = middlePairs(...[a, b].map((list) => list.slice(head, list.length - tail)));
  return [
    ...Array.from({ length: head }, (_, at) => [at, at]),
    ...middle.map(([i, j]) => [head + i, head + j]),
    ...Array.from({ length: tail }, (_, at) => [a.length - tail + at, b.length - tail + at]),
  ];
}

/** The ranges of the tokens that are not `kept`. Neighbours make one range. */
function changedRanges(tokens, kept) {
  const ranges = [];
  tokens.forEach(({ 0: token, index }, at) => {
    if (kept.has(at)) return;
    if (at > 0 && !kept.has(at - 1)) ranges.at(-1)[1] = index + token.length;
    else ranges.push([index, index + token.length]);
  });
  return ranges;
}

function differences(texts, pattern) {
  const tokens = texts.map((text) => [...text.matchAll(pattern)]);
  const pairs = commonPairs(...tokens.map((list) => list.map(([token]) => token)));
  const [removed, added] = tokens.map((list, side) =>
    changedRanges(list, new Set(pairs.map((pair) => pair[side]))),
  );
  const likeness = (2 * pairs.length) / (tokens[0].length + tokens[1].length);
  return { removed, added, likeness };
}

/**
 * The ranges that were `removed` from one text and `added` to the other, and their `likeness` from
 * 0 to 1. In laid-out JSON, white space is marked only if nothing else differs.
 */
export function diff(before, after, { isJson = false } = {}) {
  const found = differences([before, after], isJson ? WORDS : WORDS_AND_SPACE);
  const isUnmarked = before !== after && found.removed.length + found.added.length === 0;
  return isUnmarked ? differences([before, after], ANYTHING) : found;
}

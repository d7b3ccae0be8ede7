// Users' text: in its own direction, with places marked, and folded so that they are in view.

import { button, h } from "./dom.js";
import { counted, whole } from "./numbers.js";
import { icon } from "./parts.js";

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/g;
const BACKWARD_WORD = String.raw`${RIGHT_TO_LEFT.source}(?:${RIGHT_TO_LEFT.source}|[\w+-])*`;
const BACKWARD_NAME = new RegExp(`(${BACKWARD_WORD}(?: (?:\\d+ )?${BACKWARD_WORD})*)`);
const QUOTED = /"(?:[^"\\\n]|\\.)*"/g;
const SET_APART = /(\bp [=<] [\d.]+|(?<=^|[ (])`[\w.:=[\] -]+`(?=$|[ .,;:)]))/;
// Of each kind of mark, this many are in view before anything is unfolded.
const MARKS_IN_VIEW = 6;
const SHORTEST_FOLD = 80;

/** By most of its letters, since a text may well begin with a word of another script. */
function directionOf(text) {
  const start = text.slice(0, 2000);
  const backwards = start.match(RIGHT_TO_LEFT)?.length ?? 0;
  return backwards > 0 && 2 * backwards >= (start.match(/\p{L}/gu)?.length ?? 0) ? "rtl" : "ltr";
}

/** A short text, such as an id, that must not reorder what stands around it. */
export const isolated = (selector, text) => h(`bdi.${selector}`, { dir: directionOf(text) }, text);

/** `draw(from, to)` for the whole range, with each quotation in a right-to-left script set apart. */
function withQuotesApart(text, from, to, draw) {
  const nodes = [];
  let reached = from;
  for (const { 0: quoted, index } of text.slice(from, to).matchAll(QUOTED)) {
    if (directionOf(quoted) === "ltr") continue;
    const [start, end] = [from + index + 1, from + index + quoted.length - 1];
    nodes.push(draw(reached, start), h("bdi", { dir: "rtl" }, draw(start, end, true)));
    reached = end;
  }
  return [nodes, draw(reached, to)];
}

/** Our own words: a p-value stays on one line, and a key in backticks is set as code. */
function typeset(words) {
  const piece = (text, at) => {
    if (at % 2 === 0) return withNamesApart(text);
    return text[0] === "p" ? h("span.together", text) : h("code", text.slice(1, -1));
  };
  return words.split(SET_APART).map(piece);
}

/** An unquoted name in a right-to-left script would otherwise take the numbers after it along. */
const withNamesApart = (words) =>
  words
    .split(BACKWARD_NAME)
    .map((text, at) => (at % 2 === 0 ? text : h("bdi", { dir: "rtl" }, text)));

/** One of our own sentences, which may quote a user's text. */
export const sentence = (text) =>
  withQuotesApart(text, 0, text.length, (from, to, isQuoted) =>
    isQuoted ? text.slice(from, to) : typeset(text.slice(from, to)),
  );

export const reasonList = (reasons = []) =>
  reasons.length > 0 &&
  h(
    "ul.reasons",
    reasons.map((reason) => h("li", icon("fail"), h("span", sentence(reason)))),
  );

/** Marks as `{start, end, tag}`, from ranges in the code points that Python counts. */
export function marksAt(text, ranges, tag) {
  const points = /[\ud800-\udbff]/.test(text) && Array.from(text);
  const unit = (at) => (points ? points.slice(0, at).join("").length : at);
  return ranges.map(([start, end]) => ({ start: unit(start), end: unit(end), tag }));
}

export const marksOf = (ranges, tag) => ranges.map(([start, end]) => ({ start, end, tag }));

/** Where marks overlap, the earlier in the list shows. An empty one is drawn as a caret. */
function markedNodes(text, marks, from, to) {
  const near = marks.filter(({ start, end }) => start <= to && end >= from);
  const inside = near
    .flatMap(({ start, end }) => [start, end])
    .filter((at) => at > from && at < to);
  const edges = [...new Set([from, ...inside, to])].sort((a, b) => a - b);
  return edges.map((at, place) => {
    const caret = near.find(({ start, end }) => start === at && end === at);
    const cover = near.find(({ start, end }) => start <= at && end > at);
    const piece = text.slice(at, edges[place + 1] ?? at);
    return [
      caret && h(`${caret.tag}.caret`, { title: "Something is lacking here" }),
      piece && (cover ? h(cover.tag, piece) : piece),
    ];
  });
}

/** Moves a cut to the next space nearby, and never leaves it inside a surrogate pair. */
function cutNear(text, at) {
  const space = text.slice(at, at + 20).search(/\s/);
  return space >= 0 ? at + space : at + /[\udc00-\udfff]/.test(text[at] ?? "");
}

/** The ranges to fold: what is far from the text's ends and its marks. Evidence never folds. */
function foldsOf(text, marks, limit) {
  const reach = Math.round(limit / 8);
  const firsts = [...new Set(marks.map(({ tag }) => tag))].flatMap((kind) =>
    marks.filter(({ tag }) => tag === kind).slice(0, MARKS_IN_VIEW),
  );
  const isEvidence = ({ tag }) => tag === "mark.evidence";
  const windows = [...firsts, ...marks.filter(isEvidence)].flatMap((mark) => {
    const { start, end } = mark;
    const isWhole = isEvidence(mark) || end - start <= limit;
    return isWhole ? [[start, end]] : [start, end].map((at) => [at, at]);
  });
  const opening = marks.length > 0 ? 0 : limit / 2;
  windows.push([0, opening], [text.length, text.length]);
  const folds = [];
  let reached = 0;
  for (const [start, end] of windows.sort((a, b) => a[0] - b[0])) {
    if (start - reach - reached > SHORTEST_FOLD) {
      folds.push([cutNear(text, reached), cutNear(text, start - reach)]);
    }
    reached = Math.max(reached, end + reach);
  }
  return folds;
}

function foldButton(size, hidden, unfolded) {
  const onclick = ({ currentTarget }) => {
    const opened = h("span", { tabindex: -1 }, unfolded());
    currentTarget.replaceWith(opened);
    opened.focus({ preventScroll: true });
  };
  const places = hidden > 0 ? `, ${whole(hidden)} marked` : "";
  return button("fold", { dir: "ltr", onclick }, `${counted(size, "more character")}${places}`);
}

/** A text with its `marks`. One that is longer than `limit` is folded around them. */
export function passage(selector, text, marks = [], { limit = 1200, isJson = false } = {}) {
  const draw = (from, to) => markedNodes(text, marks, from, to);
  const nodes = (from, to) => (isJson ? withQuotesApart(text, from, to, draw) : draw(from, to));
  const children = [];
  let reached = 0;
  for (const [from, to] of text.length > limit ? foldsOf(text, marks, limit) : []) {
    const hidden = marks.filter(({ start, end }) => start >= from && end <= to).length;
    children.push(
      nodes(reached, from),
      foldButton(to - from, hidden, () => nodes(from, to)),
    );
    reached = to;
  }
  const dir = isJson ? "ltr" : directionOf(text);
  return h(`div.text.${selector}`, { dir }, children, nodes(reached, text.length));
}

/** An argument or a tool's result. */
export const valueText = (text, marks, limit = 900) =>
  passage("value", text, marks, { isJson: true, limit });

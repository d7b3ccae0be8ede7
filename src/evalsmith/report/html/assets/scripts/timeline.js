// The calls that a trial made, beside those of a trial of the baseline.

import { messageView } from "./answer.js";
import { commonPairs } from "./diff.js";
import { disclosure, h } from "./dom.js";
import { counted } from "./numbers.js";
import { badge, faint, note, ordinal } from "./parts.js";
import { isolated, sentence, valueText } from "./text.js";
import { resultView, valueMarks } from "./trace.js";

const SHARED_IN_VIEW = 3;
const SIDES = ["baseline", "this run"];
const PREVIEW_LENGTH = 200;

// Checksums of the whole texts, since the page may have only a part of each.
const signature = ({ callSum }) => callSum;
const isSameCall = ([a, b]) => a && b && a.callSum === b.callSum;
const isSameOutcome = ([a, b]) => isSameCall([a, b]) && a.resultSum === b.resultSum;

const chatView = (said) => said && h("div.chat", said.map(messageView));

/** Rows of `[baseline's call, ours]`. The first of `keys` pairs them, and the next what is left. */
function aligned(before, now, [key, ...weaker]) {
  if (!key) {
    const length = Math.max(before.length, now.length);
    return Array.from({ length }, (_, at) => [before[at], now[at]]);
  }
  const rows = [];
  let [i, j] = [0, 0];
  for (const [left, right] of commonPairs(before.map(key), now.map(key))) {
    rows.push(...aligned(before.slice(i, left), now.slice(j, right), weaker));
    rows.push([before[left], now[right]]);
    [i, j] = [left + 1, right + 1];
  }
  return [...rows, ...aligned(before.slice(i), now.slice(j), weaker)];
}

/** `other` is the same tool's call on the other side, and `side` is 0 for the baseline. */
function callCard(call, { other, side, isOpen } = {}) {
  const { number, tool, args, moreArgs, fault, failed } = call;
  const preview = args
    .map(([name, text]) => `${name}: ${text.slice(0, PREVIEW_LENGTH)}`)
    .join(", ");
  const summary = [
    ordinal(number),
    isolated("id", tool),
    fault && badge("fail", fault),
    failed && badge("warn", "error"),
    isSameCall([call, other]) && !isSameOutcome([call, other]) && badge(null, "other result"),
    h("span.preview", sentence(preview.slice(0, PREVIEW_LENGTH))),
  ];
  const marks = (text, theirs) =>
    valueMarks(...(side === 0 ? [text, theirs] : [theirs, text]))[side];
  const argument = ([name, text]) => {
    const theirs = other?.args.find(([key]) => key === name)?.[1] ?? (other && "");
    return h("div", h("dt", isolated("id", name)), h("dd", valueText(text, marks(text, theirs))));
  };
  // Other arguments give another result as a matter of course.
  const resultMarks = () => (isSameCall([call, other]) ? marks(call.result, other.result) : []);
  const body = () =>
    h(
      "div.inside",
      args.length > 0 ? h("dl.fields", args.map(argument)) : faint("No arguments."),
      moreArgs > 0 &&
        note(`${counted(moreArgs, "more argument is", "more arguments are")} left out.`),
      resultView(call, resultMarks()),
    );
  return [chatView(call.said), disclosure(`call.${fault ? "fail" : ""}`, summary, body, isOpen)];
}

function pairRow([before, now], isOpen) {
  const isAlike = isSameOutcome([before, now]);
  const isSameTool = before?.tool === now?.tool;
  const card = (call, other, side) =>
    h(
      "div",
      { "data-label": SIDES[side] },
      call ? callCard(call, { other: isSameTool ? other : null, side, isOpen }) : h("div.absent"),
    );
  const row = h(
    `div.calls.${isAlike ? "alike" : "unlike"}`,
    card(before, now, 0),
    card(now, before, 1),
  );
  // The two calls of a row open and close together.
  const toggle = ({ target }) => {
    for (const each of row.querySelectorAll("details")) each.open = target.open;
  };
  row.addEventListener("toggle", toggle, true);
  return row;
}

function sharedStart(calls) {
  const [earlier, last] = [calls.slice(0, -SHARED_IN_VIEW), calls.slice(-SHARED_IN_VIEW)];
  const cards = (some) => some.map((call) => callCard(call));
  if (earlier.length < 2 || earlier.some(({ fault }) => fault)) return cards(calls);
  const talk = earlier.some(({ said }) => said) ? ", and what was said" : "";
  const title = `${counted(earlier.length, "earlier call")}${talk}`;
  return [disclosure("earlier", title, () => h("div.timeline", cards(earlier))), cards(last)];
}

function leftOut(...trials) {
  const more = Math.max(...trials.map((trial) => trial.moreCalls ?? 0));
  return (
    more > 0 && note(`This page leaves out ${counted(more, "call")}; those at fault are kept.`)
  );
}

export function timeline(trial) {
  const cards = (trial.calls ?? []).map((call) => callCard(call));
  const content = [...cards, chatView(trial.said)].filter(Boolean);
  return [
    h("div.timeline", content.length > 0 ? content : note("It made no call.")),
    leftOut(trial),
  ];
}

/** What each side said after its last call. */
function lastWords(...trials) {
  const side = ({ said }, at) => h("div", { "data-label": SIDES[at] }, chatView(said));
  return trials.some(({ said }) => said) && h("div.calls", trials.map(side));
}

/** `heads` are the titles of the two columns. */
export function timelines(baseline, trial, heads) {
  const rows = aligned(baseline.calls ?? [], trial.calls ?? [], [signature, ({ tool }) => tool]);
  const firstNot = (test) => (rows.every(test) ? rows.length : rows.findIndex((row) => !test(row)));
  // The same call may have had another result before the calls themselves differ.
  const [split, parting] = [firstNot(isSameOutcome), firstNot(isSameCall)];
  const at = rows[parting]?.[1]?.number ?? rows[parting]?.[0].number;
  const pair = (row, place) => [
    split + place === parting && split < parting && h("div.parting", `They part at call ${at}`),
    pairRow(row, place === 0 || split + place === parting),
  ];
  const why = split < parting ? "The same call gave another result" : `They part at call ${at}`;
  const isWhole = split === rows.length && baseline.callsSum === trial.callsSum;
  const last = lastWords(baseline, trial);
  return [
    h(
      "div.timeline",
      split > 0 && h("h5", isWhole ? "Both made the same calls" : "Both begin alike"),
      sharedStart(rows.slice(0, split).map((row) => row[1])),
      split < rows.length && h("div.parting", why),
      (split < rows.length || last) && h("div.calls.heads", heads),
      rows.slice(split).map(pair),
      last,
    ),
    leftOut(baseline, trial),
  ];
}

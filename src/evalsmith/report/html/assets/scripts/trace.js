// Expected calls against actual ones.

import { diff } from "./diff.js";
import { disclosure, h } from "./dom.js";
import { counted } from "./numbers.js";
import { badge, faint, note, ordinal } from "./parts.js";
import { isolated, marksOf, reasonList, valueText } from "./text.js";

const OPEN_AT_FIRST = 3;
const RESULT_LENGTH = 320;

/** The marks for two values, if both are there. */
export function valueMarks(before, after) {
  if (typeof before !== "string" || typeof after !== "string") return [[], []];
  const { removed, added } = diff(before, after, { isJson: true });
  return [marksOf(removed, "del"), marksOf(added, "ins")];
}

export const resultView = ({ result, failed }, marks = []) =>
  result &&
  h(
    `div.result.${failed ? "fail" : ""}`,
    h("h5", failed ? "Error" : "Result"),
    valueText(result, marks, RESULT_LENGTH),
  );

function argumentTable({ args, expected: step, tool }) {
  const row = ({ name, matcher, expected, actual, wrong }) => {
    // Only an exact value can be compared word for word.
    const [left, right] = wrong && !matcher ? valueMarks(expected, actual) : [];
    const wanted = [matcher && h("span.matcher", matcher), expected && valueText(expected, left)];
    const given = actual === null ? faint("absent") : valueText(actual, right);
    return h(
      `tr.${wrong ? "differs" : ""}`,
      h("th", { scope: "row" }, isolated("id", name), " ", wrong && badge("fail", "wrong")),
      step &&
        h("td", { "data-label": "expected" }, expected === null ? faint("not checked") : wanted),
      tool && h("td", { "data-label": "actual" }, given),
    );
  };
  const titles = ["argument", step && "expected", tool && "actual"].filter(Boolean);
  const head = h(
    "tr",
    titles.map((title) => h("th", { scope: "col" }, title)),
  );
  return args.length > 0 && h("table.sheet.arguments", h("thead", head), h("tbody", args.map(row)));
}

function traceRow(row, isOpen) {
  const end = (number, tool, absent, aside) =>
    h("span.end", tool === null ? faint(absent) : [ordinal(number), isolated("id", tool)], aside);
  const [outcome, tone] = row.outcome;
  const isPaired = row.expected !== null && row.tool !== null;
  const summary = [
    end(row.step, row.expected, "no step", row.turn && faint(`turn ${row.turn}`)),
    h(`span.link.${isPaired ? tone : "loose"}`, badge(tone, outcome)),
    end(row.call, row.tool, "no call"),
  ];
  const body = () => {
    const parts = [reasonList(row.reasons), argumentTable(row), resultView(row)].filter(Boolean);
    return h("div.inside", parts.length > 0 ? parts : note("There are no arguments to show."));
  };
  return disclosure("pair", summary, body, isOpen);
}

export function traceView({ rows, more }) {
  const opened = rows.filter(({ outcome }) => outcome[1] === "fail").slice(0, OPEN_AT_FIRST);
  return (
    rows.length > 0 &&
    h(
      "div.trace",
      h("div.trace-head", h("span", "Expected"), h("span"), h("span", "Actual")),
      rows.map((row) => traceRow(row, opened.includes(row))),
      more > 0 &&
        h("div.pager", `This page leaves out ${counted(more, "row")}; failures come first.`),
    )
  );
}

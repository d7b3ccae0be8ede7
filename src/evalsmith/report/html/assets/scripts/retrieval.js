// The retrieval section.

import { link } from "./address.js";
import { legend, meter, rangeBar, scale } from "./charts.js";
import { h } from "./dom.js";
import { bounds, counted, fixed } from "./numbers.js";
import { icon, panel, toneOf } from "./parts.js";
import { queryList } from "./queries.js";
import { blocks, outlineTable } from "./tables.js";

const FIRST_CHANGES = 5;
const LONG_NAME = 16;
const AGAINST_BASELINE = {
  title: "Queries",
  noun: ["query", "queries"],
  before: "baseline",
  now: "run",
  change: "change",
  fell: "Fell",
  rose: "Rose",
  level: "Level",
};

function metricBar({ metric, value, interval, gate }, isListed) {
  const tone = gate && toneOf(gate.passed);
  const target = isListed && { place: "queries", view: { metric, sort: "score" } };
  return h(
    "div.bar",
    { "data-metric": metric },
    h("span.label", link("to", target, metric)),
    meter(value, interval, gate?.at, tone),
    h("span.figure", fixed(value)),
    h(
      "span.under",
      gate && h(`span.${tone}`, icon(tone), `needs ${gate.at}`),
      interval && h("span.bounds", bounds(...interval)),
    ),
  );
}

function scoresPanel({ groups, intervalLabel, total, list: queries }) {
  const legends = [
    intervalLabel && legend("whisker", intervalLabel),
    groups.flat().some((bar) => bar.gate) && legend("mark", "gate"),
  ];
  const bar = (each) => metricBar(each, each.metric in (queries?.scores ?? {}));
  const hasLongNames = groups.flat().some(({ metric }) => metric.length > LONG_NAME);
  const bars = h(
    `div.bar-groups.${hasLongNames ? "roomy" : ""}`,
    groups.map((group) => h("div", group.map(bar))),
  );
  return panel(`Scores over ${counted(total, "query", "queries")}`, legends, bars);
}

function changeTable(table, deltas) {
  const place = scale([0, ...deltas.flatMap(({ low, high }) => [low, high])]);
  const cell = (row) => rangeBar(deltas[row], place, true);
  const picture = { title: "change (dashed line: none)", cell };
  return outlineTable("changes", table, { picture, firstRows: FIRST_CHANGES });
}

export function retrievalSection(section) {
  const queries = section.list && queryList(section.list, AGAINST_BASELINE);
  const scores = [scoresPanel(section), blocks("slices", section.slices)];
  // Against a baseline, what changed matters more than where the scores stand.
  return [
    section.change.map((table) => changeTable(table, section.deltas)),
    blocks("falls", section.falls),
    section.change.length > 0 ? [queries, scores] : [scores, queries],
    blocks("unscored", section.unscored),
  ];
}

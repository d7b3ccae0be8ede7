// The list of queries: a run against its baseline, or the best config against the second.

import { link } from "./address.js";
import { bodiesOf } from "./bodies.js";
import { trendOf } from "./charts.js";
import { h } from "./dom.js";
import { allChip, list, opener } from "./list.js";
import { fixed, signed } from "./numbers.js";
import { faint } from "./parts.js";
import { queryBody } from "./query.js";
import { isolated } from "./text.js";

const MOST_SCORE_COLUMNS = 4;
// Scores arrive as ten-thousandths, and as null where they are not known.
const scoreCell = (value) => (value === null ? faint("-") : fixed(value / 10_000));
const changeCell = (value) =>
  value === null ? faint("-") : h(`span.${trendOf(value)}`, signed(value / 10_000));

function numberColumn(key, title, values, draw = scoreCell) {
  return {
    key,
    title,
    kind: "number",
    value: (row) => values[row],
    cell: (row) => draw(values[row]),
  };
}

function scoreColumns({ scores, before, changes, keyMetrics }, names, metric) {
  if (before) {
    return [
      numberColumn("before", names.before, before[metric]),
      numberColumn("score", names.now, scores[metric]),
      numberColumn("change", names.change, changes[metric], changeCell),
    ];
  }
  const others = keyMetrics.filter((other) => other !== metric).slice(0, MOST_SCORE_COLUMNS - 1);
  return [
    numberColumn("score", metric, scores[metric]),
    ...others.map((other) => numberColumn(other, other, scores[other])),
  ];
}

function trendChips({ changes, tallies }, names, metric) {
  const chip = (key, tone, sign) => ({
    key,
    tone,
    label: names[key],
    test: (row) => changes[metric][row] !== null && Math.sign(changes[metric][row]) === sign,
    total: ({ tag }) => tallies[tag ? `${metric}[${tag}]` : metric]?.[key],
  });
  return changes ? [chip("fell", "fail", -1), chip("rose", "pass", 1), chip("level", null, 0)] : [];
}

function scoreStrip({ scores, before, changes, keyMetrics }, row, metric) {
  const figure = (name) => {
    const earlier = before?.[name][row] ?? null;
    const values = earlier === null ? [] : [faint(scoreCell(earlier), " \u2192 ")];
    const trend = trendOf(changes?.[name][row] ?? 0);
    return h("div", h("dt", name), h("dd", values, h(`b.${trend}`, scoreCell(scores[name][row]))));
  };
  return h("dl.strip", [...new Set([metric, ...keyMetrics])].map(figure));
}

/** `names` has the words for the two sides, for their difference, and for which way it goes. */
export function queryList(data, names) {
  const { key, ids, texts, total, keyMetrics } = data;
  const bodies = bodiesOf(data);
  const tagsOf = ids.map(() => []);
  for (const [tag, rows] of data.tags) for (const row of rows) tagsOf[row].push(tag);
  const tags = data.tags.map(([tag]) => tag);

  const nameColumn = {
    key: "id",
    title: "query",
    kind: "name",
    value: (row) => ids[row],
    cell: (row) => [opener(ids[row]), texts[row] && isolated("question", texts[row])],
  };
  const tagColumn = (metric) => ({
    title: "tags",
    kind: "tags",
    cell: (row) =>
      tagsOf[row].map((tag) =>
        link("tag", { place: key, view: { metric, tag } }, isolated("", tag)),
      ),
  });
  const metrics = { key: "metric", label: "Metric", options: Object.keys(data.scores) };
  const tagged = { key: "tag", label: "Tag", options: tags };

  function body(row, { metric }) {
    const [id, found] = [ids[row], bodies.of(ids[row])];
    return [
      scoreStrip(data, row, metric),
      found && queryBody(found, metric),
      bodies.whyNoTexts(id),
    ];
  }

  return list({
    key,
    ids,
    bodies,
    body,
    title: names.title,
    noun: names.noun,
    texts: (row) => [ids[row], texts[row], ...tagsOf[row], ...bodies.texts(ids[row])],
    pickers: [
      { ...metrics, fallback: keyMetrics[0] },
      ...(tags.length > 0 ? [{ ...tagged, test: (row, tag) => tagsOf[row].includes(tag) }] : []),
    ],
    chips: ({ metric }) => [...trendChips(data, names, metric), allChip(total)],
    firstSort: () => (data.before ? "change" : "score"),
    columns: ({ metric }) => [
      nameColumn,
      ...(tags.length > 0 ? [tagColumn(metric)] : []),
      ...scoreColumns(data, names, metric),
    ],
  });
}

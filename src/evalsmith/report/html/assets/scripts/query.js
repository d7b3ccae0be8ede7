// One query, opened: what should have been found, and what each side found.

import { button, h } from "./dom.js";
import { counted, whole } from "./numbers.js";
import { badge, faint, note, ordinal, part } from "./parts.js";
import { isolated, marksAt, passage, reasonList } from "./text.js";

const FIRST_EXPECTED = 8;

/** The metric's cut-off: its wording, and the last rank of a run that is inside it, if known. */
export function cutoffOf(metric) {
  const [, digits, unit] = metric.match(/@(\d+)(c?)$/) ?? [];
  const size = Number(digits);
  if (!digits) return { size: Infinity, lastRank: () => Infinity };
  if (!unit) return { size, words: `the top ${whole(size)}`, lastRank: () => size };
  const lastRank = ({ hits }) => {
    let left = size;
    for (const hit of hits) {
      // The last hit is cut, and its evidence may lie in the part that goes.
      if (hit.size >= left) return hit.rank - (hit.marks.at(-1)?.[1] > left);
      left -= hit.size ?? 0;
    }
    return Infinity;
  };
  return { size: 0, words: `the first ${whole(size)} characters`, lastRank };
}

function outcomeOf(run, at, { depth }, cutoff) {
  const [rank, share, last] = [run.ranks[at], run.shares[at], cutoff.lastRank(run)];
  const isInside = rank !== null && rank <= (last === Infinity ? depth : last);
  if (isInside) return { isInside, node: badge("pass", `rank ${whole(rank)}`) };
  if (rank !== null && last === Infinity) return { node: badge(null, `rank ${whole(rank)}`) };
  const partly = share > 0 && `${Math.round(100 * share)}% of it is in the top ${depth}`;
  const where = rank === null ? partly || "not retrieved" : `rank ${whole(rank)}`;
  return { node: [badge("fail", "missed"), " ", faint(where)] };
}

const gradeOf = ({ grade }) => (grade === undefined ? null : faint(`grade ${grade}`));

function expectedTable(body, runs, cutoff) {
  const rows = body.expected.map((item, at) => {
    const outcomes = runs.map((run) => outcomeOf(run, at, body, cutoff));
    const inside = outcomes.map(({ isInside }) => Boolean(isInside));
    // What the run lost comes first, then what it gained, then the rest.
    const urgency = new Set(inside).size === 1 ? 2 : Number(inside[1]);
    const what = [
      item.quote && passage("quote", item.quote, [], { limit: 600 }),
      item.id && isolated("id", item.id),
      " ",
      gradeOf(item),
    ];
    const cells = outcomes.map(({ node }, side) =>
      h("td", { "data-label": runs[side].name }, node),
    );
    return { urgency, node: h("tr", h("th", { scope: "row" }, what), cells) };
  });
  rows.sort((a, b) => a.urgency - b.urgency);
  const crossed = rows.filter(({ urgency }) => urgency < 2).length;
  const shown = Math.max(crossed, rows.length > FIRST_EXPECTED + 2 ? FIRST_EXPECTED : rows.length);
  const kind = body.expected[0].quote ? "evidence" : "relevant document";
  const head = h(
    "tr",
    h("th", kind),
    runs.map(({ name }) => h("th", isolated("", name))),
  );
  const nodes = rows.map(({ node }) => node);
  const lines = h("tbody", nodes.slice(0, shown));
  return [
    h("table.sheet.expected", h("thead", head), lines),
    restOfExpected(lines, nodes.slice(shown), body.moreExpected),
  ];
}

function restOfExpected(lines, folded, leftOut) {
  const absent = leftOut > 0 && `${counted(leftOut, "more is", "more are")} left out of this page.`;
  const onclick = ({ currentTarget }) => {
    lines.append(...folded);
    currentTarget.remove();
    Object.assign(folded[0], { tabIndex: -1 }).focus();
  };
  const more =
    folded.length > 0 && button("plain", { onclick }, `Show ${whole(folded.length)} more`);
  return (more || absent) && h("p.note.rest", more, absent);
}

function relevanceOf({ grade, marks }, hasQuotes) {
  if (!hasQuotes) {
    if (grade === undefined) return faint("unjudged");
    return Number(grade) > 0 ? badge("pass", `grade ${grade}`) : faint("not relevant");
  }
  return marks?.length > 0 && badge("pass", "evidence");
}

function hitList(run, body, cutoff) {
  const title = [
    isolated("strong", run.name),
    faint(`top ${run.hits.length} of ${whole(run.retrieved)}`),
  ];
  if (run.error) return part(title[0], reasonList([`retrieval failed: ${run.error}`]));
  if (run.hits.length === 0) return part(title[0], note("It has no hits for this query."));
  const [last, hasQuotes] = [cutoff.lastRank(run), Boolean(body.expected[0]?.quote)];
  const item = (hit, at) => {
    const isRelevant = hit.marks?.length > 0 || Number(hit.grade) > 0;
    const marks = hit.text ? marksAt(hit.text, hit.marks, "mark.evidence") : [];
    const ends = hit.rank > last && !(run.hits[at - 1]?.rank > last);
    return [
      ends && h("li.cutoff", `end of ${cutoff.words}`),
      h(
        `li.hit.${isRelevant ? "relevant" : ""}`,
        ordinal(hit.rank),
        h("span.relevance", relevanceOf(hit, hasQuotes)),
        hit.id && isolated("id", hit.id),
        hit.text && passage("prose", hit.text, marks, { limit: 320 }),
      ),
    ];
  };
  return part(title, h("ol.hits", run.hits.map(item)));
}

/** The result names the run first, and the page shows it after the side that it is held against. */
export function queryBody(body, metric) {
  const [own, ...others] = body.runs;
  const runs = [...others.slice(0, 1), own, ...others.slice(1)];
  const cutoff = cutoffOf(metric);
  const title = cutoff.words ? `Should be in ${cutoff.words}` : "Should be found";
  return [
    body.question && part("Question", passage("prose.boxed", body.question)),
    body.expected.length > 0
      ? part(title, expectedTable(body, runs, cutoff))
      : note("Nothing is labelled relevant for this query."),
    h(
      `div.sides.${others.length === 1 ? "paired" : ""}`,
      runs.map((run) => hitList(run, body, cutoff)),
    ),
  ];
}

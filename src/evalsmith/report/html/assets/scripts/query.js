// One query, opened: what should have been found, and what each side found.

import { button, disclosure, h } from "./dom.js";
import { counted, whole } from "./numbers.js";
import { badge, faint, note, ordinal, part } from "./parts.js";
import { isolated, marksAt, passage, reasonList } from "./text.js";

const FIRST_EXPECTED = 8;
const FIRST_HITS = 10;
const HITS_BELOW = 2;

/** The metric's cut-off: its `key` in a run's `at`, its wording, and its `size` in hits. */
export function cutoffOf(metric) {
  const [, digits, unit] = metric.match(/@(\d+)(c?)$/) ?? [];
  if (!digits) return { key: "", size: Infinity };
  const size = Number(digits);
  const words = unit ? `the first ${whole(size)} characters` : `the top ${whole(size)}`;
  return { key: digits + unit, words, size: unit ? 0 : size };
}

/** The last rank that counts, how much of that hit counts if not all, and each item's credit. */
function within(run, cutoff) {
  const [lastRank, lastLength, ...credits] = run.at[cutoff.key];
  return { lastRank, lastLength, credits };
}

// A share is in ten-thousandths, like a score.
const WHOLE = 10_000;
const shareText = (share) => `${share / 100}%`;

/** What the result credited at this cut-off, and where in the list the rest is. */
function outcomeOf(run, at, cutoff) {
  const [rank, pieces, credit] = [run.ranks[at], run.pieces[at], within(run, cutoff).credits[at]];
  const places =
    pieces.length > 0
      ? pieces.map(([own, share]) => `${shareText(share)} at rank ${whole(own)}`).join(", ")
      : rank !== null && `rank ${whole(rank)}`;
  if (credit === WHOLE && rank !== null) {
    return {
      credit,
      node: [badge("pass", `rank ${whole(rank)}`), pieces.length > 1 && faint(places)],
    };
  }
  const found = credit > 0 ? badge("warn", `${shareText(credit)} found`) : badge("fail", "missed");
  return { credit, node: [found, " ", faint(places || "not retrieved")] };
}

const gradeOf = ({ grade }) => (grade === undefined ? null : faint(`grade ${grade}`));

function expectedTable(body, runs, cutoff) {
  const isUneven = new Set(body.expected.map(({ weight }) => weight)).size > 1;
  const rows = body.expected.map((item, at) => {
    const outcomes = runs.map((run) => outcomeOf(run, at, cutoff));
    const credits = outcomes.map(({ credit }) => credit);
    // What the run lost comes first, then what it gained, then the rest.
    const urgency = new Set(credits).size === 1 ? 2 : Number(credits[1] >= credits[0]);
    const what = [
      item.quote && passage("quote", item.quote),
      item.others.map(({ quote }) => [faint("or"), passage("quote", quote)]),
      item.id && isolated("id", item.id),
      " ",
      gradeOf(item),
      isUneven && h("span.faint.weight", `${shareText(item.weight)} of the evidence`),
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

function relevanceOf({ grade, relevant }, hasQuotes) {
  if (hasQuotes) return relevant && badge("pass", "evidence");
  if (relevant) return badge("pass", `grade ${grade}`);
  if (grade === undefined) return faint("unjudged");
  return faint(Number(grade) > 0 ? `grade ${grade}, too low to count` : "not relevant");
}

function hitList(run, body, cutoff) {
  const title = [
    isolated("strong", run.name),
    faint(`top ${run.hits.length} of ${whole(run.retrieved)}`),
  ];
  if (run.error) return part(title[0], reasonList([`retrieval failed: ${run.error}`]));
  if (run.hits.length === 0) return part(title[0], note("It has no hits for this query."));
  const hasQuotes = Boolean(body.expected[0]?.quote);
  const { lastRank, lastLength } = within(run, cutoff);
  const item = (hit) => {
    const isCut = hit.rank === lastRank && lastLength !== null;
    // In an excerpt the places have moved, so only the line below says where the cut is.
    const beyond = isCut && [...hit.text].length === hit.size ? [[lastLength, hit.size]] : [];
    const marks = hit.text && [
      ...marksAt(hit.text, beyond, "span.beyond"),
      ...marksAt(hit.text, hit.marks, "mark.evidence"),
    ];
    return h(
      `li.hit.${hit.relevant ? "relevant" : ""}`,
      ordinal(hit.rank),
      h("span.relevance", relevanceOf(hit, hasQuotes)),
      hit.id && isolated("id", hit.id),
      hit.text && passage("prose", hit.text, marks, { limit: 320 }),
    );
  };
  const inside = run.hits.filter(({ rank }) => rank <= lastRank);
  const outside = run.hits.slice(inside.length);
  const depth = lastLength === null ? "" : `, ${whole(lastLength)} into rank ${lastRank}`;
  const isShown = outside.length > 0 || (depth && inside.at(-1)?.rank === lastRank);
  const line = cutoff.words && isShown && h("li.cutoff", `end of ${cutoff.words}${depth}`);
  // Far below the cut-off, hits matter little and would push the next row off the screen.
  const near = Math.max(FIRST_HITS - inside.length, HITS_BELOW);
  const far = outside.length > near + HITS_BELOW ? outside.splice(near) : [];
  return part(
    title,
    h("ol.hits", inside.map(item), line, outside.map(item)),
    far.length > 0 &&
      disclosure("earlier", counted(far.length, "more hit"), () => h("ol.hits", far.map(item))),
  );
}

/** The result names the run first, and the page shows it after the side that it is held against. */
export function queryBody(body, metric) {
  const [own, ...others] = body.runs;
  const runs = [...others.slice(0, 1), own, ...others.slice(1)];
  const cutoff = cutoffOf(metric);
  const title = cutoff.words ? `Should be in ${cutoff.words}` : "Should be found";
  return [
    body.runs.some(({ hasOwnLabels }) => hasOwnLabels) &&
      note("The baseline's score above is under its own labels, which give it more than today's."),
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

// The sections of agent cases and of prompt cases.

import { choiceOf, link } from "./address.js";
import { bodiesOf } from "./bodies.js";
import { caseBody } from "./case.js";
import { h } from "./dom.js";
import { allChip, list, opener, whenWhole } from "./list.js";
import { capital, counted } from "./numbers.js";
import { badge, figures } from "./parts.js";
import { blocks } from "./tables.js";
import { isolated, sentence } from "./text.js";

function caseChips({ rows, groups, statuses, total, mixed, hasBaseline }, chosen) {
  const ofGroup = ({ name, tone, total: count }) => ({
    key: name,
    tone,
    label: capital(name),
    test: (row) => rows[row].group === name,
    total: whenWhole(count),
  });
  const failing = groups.filter(({ name }) => name !== "passing");
  const anyFailing = {
    key: "not passing",
    label: "Not passing",
    test: (row) => rows[row].group !== "passing",
    total: whenWhole(failing.reduce((sum, group) => sum + group.total, 0)),
  };
  const anyMixed = {
    key: "mixed",
    label: hasBaseline ? "Flaky on either side" : "Mixed results",
    test: (row) => rows[row].mixed,
    total: whenWhole(mixed),
  };
  // A cause or a drop limit leads to just its own cases.
  const ofCause = (key) => {
    const test = (row) => rows[row].causes?.includes(key);
    const isPresent = rows.some((_, row) => test(row));
    return isPresent && { key, label: capital(key), test, total: whenWhole(statuses[key]) };
  };
  return [
    failing.length > 1 && anyFailing,
    ...groups.map(ofGroup),
    mixed > (groups.find(({ name }) => name === "flaky")?.total ?? 0) && anyMixed,
    ...[...new Set(["retrieval", "generation", chosen])].map(ofCause),
    allChip(total),
  ].filter(Boolean);
}

const whyLine = ({ tally, why, others }) =>
  why &&
  h(
    "span.why",
    tally && h("b", `${tally}. `),
    sentence(why),
    others && ` (and ${counted(others, "more reason")})`,
  );

function caseColumns({ key, rows, trial }) {
  const tagLink = (tag) =>
    link("tag", { place: key, view: { show: "all", tag } }, isolated("", tag));
  return [
    {
      key: "id",
      title: "case",
      kind: "name",
      value: (row) => rows[row].id,
      cell: (row) => [opener(rows[row].id), whyLine(rows[row])],
    },
    rows.some(({ tags }) => tags) && {
      title: "tags",
      kind: "tags",
      cell: (row) => rows[row].tags?.map(tagLink),
    },
    rows.some(({ history }) => history) && {
      title: `${trial}s`,
      kind: "word.history",
      cell: (row) => rows[row].history,
    },
    {
      key: "status",
      title: "status",
      kind: "word.verdict",
      // The rows arrive worst first.
      value: (row) => row,
      cell: (row) => badge(rows[row].tone, rows[row].shown),
    },
  ].filter(Boolean);
}

/** A filter on a field of the rows, if they have at least `fewest` values of it. */
function facet(rows, key, label, fewest = 1) {
  const field = `${key}s`;
  const options = [...new Set(rows.flatMap((row) => row[field] ?? []))].sort();
  const test = (row, option) => rows[row][field]?.includes(option);
  return options.length >= fewest ? [{ key, label, options, test }] : [];
}

function caseList(data) {
  const { key, rows, groups, trial } = data;
  const bodies = bodiesOf(data);
  const columns = caseColumns(data);
  const failing = groups.filter(({ name }) => name !== "passing");
  const noun = key.split("-")[0];
  return list({
    key,
    bodies,
    title: "Cases",
    ids: rows.map(({ id }) => id),
    noun: [`${noun} case`, `${noun} cases`],
    texts(row) {
      const { id, why = "", tags = [], tools = [], kinds = [] } = rows[row];
      return [id, why, ...tags, ...tools, ...kinds, ...bodies.texts(id)];
    },
    pickers: [
      ...facet(rows, "tag", "Tag"),
      ...facet(rows, "kind", "Kind of failure", trial === "trial" ? 1 : 2),
      ...facet(rows, "tool", "Failing tool"),
      ...facet(rows, "check", "Failing check"),
    ],
    chips: ({ show }) => caseChips(data, show),
    firstChip: failing.length > 1 ? "not passing" : failing[0]?.name,
    firstSort: () => "status",
    columns: () => columns,
    body(row, { kind }) {
      const { id } = rows[row];
      const choice = (name) => choiceOf(key, name, id);
      const query = { place: "queries", view: { open: id } };
      return [
        caseBody(rows[row], bodies.of(id), trial, choice, kind),
        noun === "answer" && h("p", link("more", query, "See what was retrieved for it")),
        bodies.whyNoTexts(id),
      ];
    },
  });
}

export function casesSection(section) {
  return [
    h("div.panel", figures(section.figures), blocks(`${section.key}-trend`, section.evidence)),
    blocks(`${section.key}-lead`, section.lead),
    caseList(section.list),
    section.blocks.length > 0 && h("div.tiles", blocks(section.key, section.blocks)),
  ];
}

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

function caseChips({ rows, statuses, total, mixed, hasBaseline }, chosen) {
  const failing = statuses.filter(({ tone }) => tone !== "pass");
  const ofStatus = ({ name, tone, total: count }) => ({
    key: name,
    tone,
    label: capital(name),
    test: (row) => rows[row].status === name,
    total: whenWhole(count),
  });
  const anyFailing = {
    key: "failing",
    label: "Failing",
    test: (row) => failing.some(({ name }) => name === rows[row].status),
    total: whenWhole(failing.reduce((sum, status) => sum + status.total, 0)),
  };
  const anyMixed = {
    key: "mixed",
    label: hasBaseline ? "Flaky on either side" : "Flaky",
    test: (row) => rows[row].mixed,
    total: whenWhole(mixed),
  };
  // A drop limit leads to the cases that fell, and a decline to the flaky ones among them.
  const fell = { key: "fell", label: "Fell", test: (row) => rows[row].fell };
  const declined = {
    key: "declined",
    label: "Flaky and fell",
    test: (row) => rows[row].fell && rows[row].status === "flaky",
  };
  return [
    failing.length > 1 && anyFailing,
    ...statuses.map(ofStatus),
    mixed > (statuses.find(({ name }) => name === "flaky")?.total ?? 0) && anyMixed,
    [fell, declined].find(({ key }) => key === chosen),
    allChip(total),
  ].filter(Boolean);
}

const whyLine = ({ why, others }) =>
  why && h("span.why", sentence(why), others && ` (and ${counted(others, "more reason")})`);

function caseColumns({ key, rows, trial }, statusOf) {
  const tagLink = (tag) =>
    link("tag", { place: key, view: { show: "all", tag } }, isolated("", tag));
  const urgency = [...statusOf.keys()];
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
      value: (row) => urgency.indexOf(rows[row].status),
      cell: (row) => badge(statusOf.get(rows[row].status).tone, rows[row].status),
    },
  ].filter(Boolean);
}

function facet(rows, key, label, field) {
  const options = [...new Set(rows.flatMap((row) => row[field] ?? []))].sort();
  const test = (row, option) => rows[row][field]?.includes(option);
  return options.length > 0 ? [{ key, label, options, test }] : [];
}

function caseList(data) {
  const { key, rows, statuses, trial } = data;
  const bodies = bodiesOf(data);
  const explained = (status) => ({
    ...status,
    draw: () => [h(`b.${status.tone}`, capital(status.name)), " ", status.meaning],
  });
  const statusOf = new Map(statuses.map((status) => [status.name, explained(status)]));
  const columns = caseColumns(data, statusOf);
  const failing = statuses.filter(({ tone }) => tone !== "pass");
  const noun = key.split("-")[0];
  return list({
    key,
    bodies,
    title: "Cases",
    ids: rows.map(({ id }) => id),
    noun: [`${noun} case`, `${noun} cases`],
    texts(row) {
      const { id, why = "", tags = [], tools = [] } = rows[row];
      return [id, why, ...tags, ...tools, ...bodies.texts(id)];
    },
    pickers: [
      ...facet(rows, "tag", "Tag", "tags"),
      ...facet(rows, "tool", "Failing tool", "tools"),
    ],
    chips: ({ show }) => caseChips(data, show),
    firstChip: failing.length > 1 ? "failing" : failing[0]?.name,
    firstSort: () => "status",
    columns: () => columns,
    group: (row, { sorted, search }) =>
      sorted?.key === "status" && !search ? statusOf.get(rows[row].status) : undefined,
    body(row) {
      const { id } = rows[row];
      const choice = (name) => choiceOf(key, name, id);
      return [caseBody(rows[row], bodies.of(id), trial, choice), bodies.whyNoTexts(id)];
    },
  });
}

export function casesSection(section) {
  return [
    h("div.panel", figures(section.figures), blocks(`${section.key}-trend`, section.evidence)),
    caseList(section.list),
    section.blocks.length > 0 && h("div.tiles", blocks(section.key, section.blocks)),
  ];
}

// The paragraphs and tables that the text reports print too.

import { link } from "./address.js";
import { h } from "./dom.js";
import { list } from "./list.js";
import { badge, note } from "./parts.js";
import { isolated, sentence } from "./text.js";

const SEARCHED_FROM = 13;
const METRIC_SETS = ["Key metrics", "All metrics"];

function numberIn(text) {
  const number = Number.parseFloat(text.replace(/^[[<\s]+/, "").replace(/,(?=\d)/g, ""));
  return Number.isNaN(number) ? null : number;
}

function outlineColumn({ title, kind }, at, rows) {
  const cell = (row) => {
    const { cells, details, link: target } = rows[row];
    const [text, tone] = cells[at];
    const words = kind === "name" ? isolated("", text) : text;
    const content = tone && text ? badge(tone, text) : words;
    if (at > 0) return content;
    return [link("to", target, content), details.map((line) => h("div.faint", sentence(line)))];
  };
  const value = (row) => (kind === "number" ? numberIn : String)(rows[row].cells[at][0]);
  return { key: title.toLowerCase(), title, kind, cell, value };
}

/** The last `extra` columns are shown on request. A `picture` becomes the second column. */
export function outlineTable(key, table, { picture, firstRows } = {}) {
  const { title, rows, total, extra = 0 } = table;
  const columns = table.columns.map((column, at) => outlineColumn(column, at, rows));
  if (picture) columns.splice(1, 0, { kind: "picture", ...picture });
  const picker = { key: "metrics", label: "Metrics", options: METRIC_SETS };
  return list({
    key,
    title,
    noun: ["row", "rows"],
    total,
    firstRows,
    ids: rows.map(({ cells }) => cells[0][0]),
    texts: (row) => [...rows[row].cells.map(([text]) => text), ...rows[row].details],
    isSearched: rows.length >= SEARCHED_FROM,
    pickers: extra > 0 ? [{ ...picker, fallback: METRIC_SETS[0] }] : [],
    columns: ({ metrics }) => (metrics === METRIC_SETS[0] ? columns.slice(0, -extra) : columns),
  });
}

/** A table's name in the address is `key` and its place among `items`. */
export const blocks = (key, items) =>
  items.map((item, at) =>
    item.columns ? outlineTable(`${key}-${at + 1}`, item) : note(sentence(item.text)),
  );

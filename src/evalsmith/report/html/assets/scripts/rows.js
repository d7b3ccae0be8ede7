// Which rows of a list a view shows, and in what order. See list.js for what a list is made of.

import { viewOf } from "./address.js";
import { remembered } from "./dom.js";

const folded = remembered((text) => text.normalize("NFC").toLowerCase());
export const wordsOf = (search) => folded(search).split(/\s+/).filter(Boolean);

const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/nrt])/g;
/** A text, and what it says once JSON's escapes are read. */
const readings = (text) => [text, text.replace(ESCAPE, (found) => JSON.parse(`"${found}"`))];

/** A row matches if it has every word somewhere, in any order. */
export function searcher(spec) {
  const textsOf = remembered((row) => [...new Set(spec.texts(row).flatMap(readings))].map(folded));
  const every = [...spec.ids.keys()];
  return remembered((search) => {
    const words = wordsOf(search);
    const has = (row) => words.every((word) => textsOf(row).some((text) => text.includes(word)));
    return words.length > 0 ? every.filter(has) : every;
  });
}

/** The view in the address, with a default wherever it says nothing or names nothing. */
export function viewFor(spec) {
  const address = viewOf(spec.key);
  const view = {
    search: address.one("search") ?? "",
    show: address.one("show"),
  };
  for (const { key, options, fallback = null } of spec.pickers) {
    const wanted = address.one(key);
    // A gate spells the name of a check in lower case.
    const near = options.find((option) => option.toLowerCase() === wanted);
    view[key] = options.includes(wanted) ? wanted : (near ?? fallback);
  }
  view.filters = spec.pickers.filter((picker) => picker.test && view[picker.key] !== null);
  view.chips = spec.chips(view);
  const chip = (key) => view.chips.find((each) => each.key === key);
  view.chip = chip(view.show) ?? chip(spec.firstChip) ?? view.chips.at(-1);
  view.columns = spec.columns(view);
  const column = (sort) => view.columns.find(({ key }) => key && key === sort?.replace(/^-/, ""));
  const sort = column(address.one("sort")) ? address.one("sort") : spec.firstSort?.(view);
  view.sorted = column(sort);
  view.isDescending = Boolean(sort?.startsWith("-"));
  return view;
}

const collator = remembered(() => new Intl.Collator("en", { numeric: true }));

function comparing({ value }, isDescending) {
  return (one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a === null || b === null) return (a === null) - (b === null);
    const rising = typeof a === "string" ? collator().compare(a, b) : a - b;
    return isDescending ? -rising : rising;
  };
}

/** `found` match the search, `picked` the filters too, and `rows` the chip as well. */
export function selection(spec, view, search) {
  const found = search(view.search);
  const picked = found.filter((row) => view.filters.every(({ key, test }) => test(row, view[key])));
  const rows = picked.filter(view.chip.test);
  if (view.sorted) rows.sort(comparing(view.sorted, view.isDescending));
  // A row whose id was typed comes first, since a short id is in many texts.
  const typed = rows.findIndex((row) => spec.ids[row] === view.search.trim());
  if (typed > 0) rows.unshift(...rows.splice(typed, 1));
  const here = (chip) => picked.filter(chip.test).length;
  // The result's own total counts the rows that the page lacks too.
  const total = (chip) => (view.search ? null : chip.total?.(view)) ?? here(chip);
  return { found, rows, total };
}

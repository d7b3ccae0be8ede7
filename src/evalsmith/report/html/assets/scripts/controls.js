// The controls of a list. Each shows the view, and reports a change through `change`.

import { button, h, refill } from "./dom.js";
import { whole } from "./numbers.js";

const NARROWING = { rows: null, open: null };

function pickerControl({ key, label, options, test }, change) {
  const onchange = ({ target }) => change({ [key]: target.value || null, ...NARROWING }, true);
  const choices = options.map((option) => h("option", { value: option }, option));
  const any = test && h("option", { value: "" }, `Any ${label.toLowerCase()}`);
  // Without `autocomplete`, Back would give a control a value that the list does not have.
  return h("select", { "aria-label": label, autocomplete: "off", onchange }, any, choices);
}

function searchControl(noun, change) {
  const label = `Search ${noun}`;
  const oninput = ({ target }) => change({ search: target.value || null, ...NARROWING }, false);
  const names = { placeholder: label, "aria-label": label };
  return h("input", { type: "search", autocomplete: "off", ...names, oninput });
}

function chipButton(chip, isChosen, total, change) {
  const onclick = () => change({ show: chip.key, ...NARROWING }, true);
  const attributes = { name: `show ${chip.key}`, "aria-pressed": isChosen, onclick };
  return button(`chip.${chip.tone ?? ""}`, attributes, chip.label, " ", h("b", whole(total)));
}

/** The head of a list, and a function that makes it agree with a view. */
export function controls(spec, change) {
  const chips = h("div.chips", { role: "group", "aria-label": "Rows to show" });
  const pickers = spec.pickers.map((picker) => pickerControl(picker, change));
  const search = spec.isSearched && searchControl(spec.noun[1], change);
  const title = spec.title && h("h3", spec.title);
  const hasHead = title || search || pickers.length > 0;
  const head = hasHead && h("div.panel-head", title, chips, h("div.aside", pickers, search));

  function show(view, total) {
    const chip = (each) => chipButton(each, each === view.chip, total(each), change);
    refill(chips, view.chips.length > 1 && view.chips.map(chip));
    spec.pickers.forEach(({ key, test }, at) => {
      pickers[at].value = view[key] ?? "";
      pickers[at].classList.toggle("set", Boolean(test && view[key]));
    });
    if (search && search.value !== view.search) search.value = view.search;
  }
  return { head, show };
}

export function headings(view, isSortable, change) {
  return view.columns.map((column) => {
    const selector = `th.${column.kind}`;
    if (!(isSortable && column.value))
      return h(`${selector}.fixed`, { scope: "col" }, column.title);
    const isSorted = column === view.sorted;
    const sort = isSorted && !view.isDescending ? `-${column.key}` : column.key;
    const order = isSorted ? (view.isDescending ? "descending" : "ascending") : null;
    const onclick = () => change({ sort, ...NARROWING }, true);
    const control = button("", { name: `sort ${column.key}`, onclick }, column.title);
    return h(selector, { scope: "col", "aria-sort": order }, control);
  });
}

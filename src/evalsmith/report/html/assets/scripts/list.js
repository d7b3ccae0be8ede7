// The one list: filtered, searched, sorted and opened by the address. Rows are known by number,
// and only those on show are in the document.
//
// key, title, noun  its name in the address, its heading, and what a row is: [one, many]
// ids, texts(row)   each row's id, and all that a search looks in
// columns(view)     {key, title, kind, cell(row), value?(row)}; one with a value can be sorted
// chips(view)       {key, label, test(row), tone?, total?(view)}
// pickers           {key, label, options, fallback?, test?(row, option)}; one with a test filters
// bodies, body(row, view)   what rows open to

import { follow, isShared, link, record, viewOf } from "./address.js";
import { controls, headings } from "./controls.js";
import { button, h, refill } from "./dom.js";
import { counted, whole } from "./numbers.js";
import { searcher, selection, viewFor, wordsOf } from "./rows.js";
import { isolated } from "./text.js";

const FIRST_ROWS = 12;
const MORE_ROWS = 50;
// The lists whose rows open, so that a search can say where else it has matches.
const searchable = new Map();

/** A chip's total in the result, which holds while no filter is set. */
export const whenWhole = (total) => (view) => (view.filters.length === 0 ? total : null);
export const allChip = (total) => ({
  key: "all",
  label: "All",
  test: () => true,
  total: whenWhole(total),
});

/** The cell that names a row and opens it. */
export const opener = (id) => button("opener", { name: `open ${id}` }, isolated("id", id));

function copyLink(spec, id) {
  const onclick = async ({ currentTarget }) => {
    const others = viewOf(spec.key).all("open");
    record(spec.key, { open: [...others.filter((other) => other !== id), id] });
    try {
      await navigator.clipboard.writeText(location.href);
      currentTarget.textContent = "Copied";
    } catch {
      currentTarget.textContent = "Copy it from the address bar";
    }
  };
  return isShared() && button("copy", { onclick }, "Copy link");
}

function rowNodes(spec, view, row, opened) {
  const cell = ({ kind, title, cell }) => h(`td.${kind}`, { "data-label": title }, cell(row));
  const line = h("tr", { tabindex: -1 }, view.columns.map(cell));
  if (!spec.body) return [line];
  const id = spec.ids[row];
  let body = null;
  const show = () => {
    line.querySelector(".opener").setAttribute("aria-expanded", opened.has(id));
    if (!opened.has(id)) return body?.remove();
    const content = () => h("div.body", spec.body(row, view), copyLink(spec, id));
    body ??= h("tr.opened", h("td", { colspan: view.columns.length }, content()));
    line.after(body);
  };
  line.dataset.row = id;
  line.addEventListener("click", ({ target }) => {
    if (target.closest("a") || (!target.closest("button") && String(getSelection()))) return;
    if (!opened.delete(id)) opened.add(id);
    record(spec.key, { open: [...opened] });
    show();
  });
  show();
  return [line, body];
}

/** The rows of the view's first page or pages, and any other that the address opens. */
function tableRows(spec, view, shown, opened) {
  const across = (selector, text) => h(selector, h("td", { colspan: view.columns.length }, text));
  const further = [...opened].filter((id) => !shown.some((row) => spec.ids[row] === id));
  const extraRow = (id) =>
    spec.ids.includes(id)
      ? rowNodes(spec, view, spec.ids.indexOf(id), opened)
      : across("tr.group", ["This page has no ", spec.noun[0], " ", isolated("id", id), "."]);
  return [
    shown.map((row) => rowNodes(spec, view, row, opened)),
    spec.body && further.length > 0 && [across("tr.group", "Also opened"), further.map(extraRow)],
  ];
}

/** Where a search has matches that this view does not show. */
function elsewhere(spec, view, { found, rows }) {
  if (wordsOf(view.search).length === 0) return null;
  const target = (place, kept) => ({ place, view: { ...kept, show: "all", search: view.search } });
  const hidden = found.length - rows.length;
  const others = rows.length + hidden > 0 || !spec.body ? [] : [...searchable.values()];
  const unread = spec.bodies?.count > 0 && spec.ids.length - spec.bodies.count;
  return [
    hidden > 0 &&
      link(
        "more",
        target(spec.key, { metric: view.metric }),
        `${counted(hidden, "match is", "matches are")} outside this filter`,
      ),
    others.map(({ key, noun, search }) => {
      const { length } = search(view.search);
      return length > 0 && link("more", target(key), `Found in ${counted(length, ...noun)}`);
    }),
    unread > 0 && h("span", `The texts of ${counted(unread, ...spec.noun)} are not in this page.`),
  ];
}

function tally(spec, shown, listed, total) {
  if (total === 0) return "Nothing matches here.";
  const text = `Showing ${whole(shown)} of ${counted(total, ...spec.noun)}.`;
  return total > listed
    ? `${text} This page leaves out ${whole(total - listed)}: it keeps the worst.`
    : text;
}

export function list(given) {
  const spec = { pickers: [], chips: () => [allChip(given.total)], isSearched: true, ...given };
  const search = searcher(spec);
  const [titles, body, footer] = [h("tr"), h("tbody"), h("div.pager")];
  const table = h("table", h("thead", titles), body);
  const { head, show } = controls(spec, change);
  if (spec.body) searchable.set(spec.key, { key: spec.key, noun: spec.noun, search });

  function change(changes, step) {
    record(spec.key, changes, { step });
    draw();
  }

  function showMore(count) {
    change({ rows: String(count + MORE_ROWS) });
    // Tab goes on from the first new row, not from the button below the last.
    const first = body.querySelectorAll(":scope > [tabindex]")[count];
    (first.querySelector(".opener") ?? first).focus();
  }

  function draw() {
    const [address, view] = [viewOf(spec.key), viewFor(spec)];
    const chosen = selection(spec, view, search);
    const { rows } = chosen;
    const shown = rows.slice(
      0,
      Math.max(Number(address.one("rows")) || 0, spec.firstRows ?? FIRST_ROWS),
    );
    const opened = new Set(address.all("open"));
    const total = chosen.total(view.chip);
    show(view, chosen.total);
    table.classList.toggle("wide", view.columns.length > 3 || Boolean(spec.body));
    table.classList.toggle("many", view.columns.length > 8);
    refill(titles, headings(view, spec.ids.length > 2, change));
    refill(body, tableRows(spec, view, shown, opened));
    const hints = elsewhere(spec, view, chosen);
    const status = h(
      "div.status",
      { role: "status" },
      h("span", tally(spec, shown.length, rows.length, total)),
      hints,
    );
    const more = button("plain", { onclick: () => showMore(shown.length) }, "Show more");
    refill(footer, status, shown.length < rows.length && more);
    footer.hidden = shown.length === total && total > 0 && status.children.length === 1;
  }

  follow(spec.key, draw);
  const scroller = h(
    "div.scroll",
    { role: "region", "aria-label": spec.title || spec.noun[1] },
    table,
  );
  return h("div.panel.list", { id: spec.key, tabindex: -1 }, head, scroller, footer);
}

// Small parts that every section uses.

import { h, svg } from "./dom.js";

const ICONS = {
  pass: "M3.5 8.5l3 3 6-7",
  fail: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  warn: "M8 3.5v5.5M8 12.4v.1",
  none: "M4.5 8h7",
};

export function icon(tone) {
  const attributes = { class: `icon ${tone ?? "none"}`, viewBox: "0 0 16 16", "aria-hidden": true };
  return svg("svg", attributes, svg("path", { d: ICONS[tone ?? "none"] }));
}

export const toneOf = (passed) => (passed === null ? null : passed ? "pass" : "fail");
export const badge = (tone, text) => h(`span.badge.${tone ?? "none"}`, tone && icon(tone), text);
export const verdictBadge = (passed) => badge(toneOf(passed), passed ? "Pass" : "Fail");
export const note = (...text) => h("p.note", text);
export const faint = (...text) => h("span.faint", text);
export const ordinal = (number) => h("span.rank", String(number));

export function panel(title, aside, ...content) {
  const head = title && h("div.panel-head", h("h3", title), aside && h("div.aside", aside));
  return h("div.panel", head, content);
}

/** A titled part of an opened row. */
export const part = (title, ...content) => h("div.part", h("h4", title), content);

export function figures(values) {
  const figure = ([label, value]) => h("div", h("dt", label), h("dd", value));
  return h("dl.figures", Object.entries(values).map(figure));
}

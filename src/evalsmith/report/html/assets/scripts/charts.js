// Bars, intervals and plots. Each stands beside its numbers, so it is hidden from readers.

import { h, svg } from "./dom.js";
import { fixed, percent, signed } from "./numbers.js";

const extent = (from, to) => ({ left: percent(from), width: percent(to - from) });

export const legend = (kind, text) => h("span.legend", h(`i.${kind}`), text);
export const trendOf = (value) => (value < 0 ? "loss" : value > 0 ? "gain" : "level");

/** A bar on a scale from 0 to 1, with the interval and the gate's mark if there are any. */
export function meter(value, interval, gate, tone) {
  return h(
    `div.meter.${tone ?? ""}`,
    { "aria-hidden": true },
    h("i.fill", { style: { width: percent(value) } }),
    interval && h("i.whisker", { style: extent(...interval) }),
    gate !== undefined && h("i.mark", { style: { left: percent(gate) } }),
  );
}

/** Maps values to shares of a width, with a margin at both ends. */
export function scale(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return (value) => (most > least ? 0.04 + (0.92 * (value - least)) / (most - least) : 0.5);
}

export function rangeBar({ mean, low, high }, place, hasZero) {
  return h(
    "div.range",
    { "aria-hidden": true },
    hasZero && h("i.zero", { style: { left: percent(place(0)) } }),
    h("i.extent", { style: extent(place(low), place(high)) }),
    h("i.dot", { style: { left: percent(place(mean)) } }),
  );
}

/** `bars` are `[id, gain]`, rising. A click on one calls `choose` with its id. */
export function gainsPlot(bars, label, choose) {
  const top = Math.max(0, bars.at(-1)[1]);
  const bottom = Math.min(0, bars[0][1]);
  const reach = top - bottom || 1;
  const depth = (value) => percent((top - value) / reach);
  const column = ([id, gain]) => {
    const style = { top: depth(Math.max(gain, 0)), height: percent(Math.abs(gain) / reach) };
    const attributes = { title: `${id}: ${signed(gain)}`, onclick: () => choose(id) };
    return h("div", attributes, h(`i.${trendOf(gain)}`, { style }));
  };
  const tick = (value) => h("span.tick", { style: { top: depth(value) } }, signed(value));
  const ticks = [top, bottom].filter((value) => Math.abs(value) / reach > 0.12);
  return h(
    `div.plot.${bars.length > 60 ? "dense" : ""}`,
    {
      role: "img",
      "aria-label": `${label}, from ${signed(bars[0][1])} to ${signed(bars.at(-1)[1])}`,
    },
    [0, ...ticks].map(tick),
    bars.map(column),
  );
}

const spot = (x, y) => ({ left: percent(x), top: percent(1 - y) });

/** The lines at the least and the greatest of `values`. */
function levels(values, place) {
  const ends = new Set([Math.min(...values), Math.max(...values)]);
  return [...ends].map((at) =>
    h("span.tick", { style: { top: percent(1 - place(at)) } }, fixed(at)),
  );
}

/** `points` are `{value, isMarked, title}`, evenly spaced. A null value breaks the line. */
export function linePlot(points, label) {
  const values = points.map(({ value }) => value).filter((value) => value !== null);
  const [across, up] = [(at) => (at + 0.5) / points.length, scale(values)];
  const step = ({ value }, at) =>
    value === null
      ? ""
      : `${(points[at - 1]?.value ?? null) === null ? "M" : "L"}${across(at)} ${1 - up(value)}`;
  const column = ({ value, isMarked, title }) =>
    h(
      `div.${isMarked ? "changed" : ""}.${value === null ? "unread" : ""}`,
      { title },
      value !== null && h("b.point", { style: spot(0.5, up(value)) }),
    );
  return h(
    "div.plot.dense",
    { role: "img", "aria-label": label },
    levels(values, up),
    svg(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      svg("path", { d: points.map(step).join("") }),
    ),
    points.map(column),
  );
}

/** `points` are `{x, mean, low, high, label, isHollow, title}`. */
export function scatterPlot(points, label) {
  const heights = points.flatMap(({ low, high }) => [low, high]);
  const [across, up] = [scale(points.map(({ x }) => x)), scale(heights)];
  const interval = ({ x, low, high }) =>
    h("b.reach", { style: { ...spot(across(x), up(high)), height: percent(up(high) - up(low)) } });
  const dot = ({ x, mean, label: text, isHollow, title }) =>
    h(
      `b.point.numbered.${isHollow ? "hollow" : ""}`,
      { title, style: spot(across(x), up(mean)) },
      text,
    );
  return h(
    "div.plot.tall",
    { role: "img", "aria-label": label },
    levels(heights, up),
    points.map(interval),
    points.map(dot),
  );
}

// The comparison section.

import { go, link } from "./address.js";
import { gainsPlot, legend, rangeBar, scale, scatterPlot } from "./charts.js";
import { h } from "./dom.js";
import { caseGrid } from "./grid.js";
import { bounds, fixed, signed, whole } from "./numbers.js";
import { badge, note, ordinal, panel } from "./parts.js";
import { queryList } from "./queries.js";
import { blocks } from "./tables.js";
import { isolated } from "./text.js";

function rangeRow(label, interval, place, write, hasZero) {
  const { mean, low, high } = interval;
  const numbers = [h("span.figure", write(mean)), h("span.bounds", bounds(low, high, write))];
  return h("div.range-row", h("span.label", label), rangeBar(interval, place, hasZero), numbers);
}

function ranking({ configs, conclusive, delta, winner, runnerUp, pValue }) {
  const place = scale(configs.flatMap(({ low, high }) => [low, high]));
  const lead = conclusive ? badge("pass", "Wins") : badge("warn", "Lead may be chance");
  const rows = configs.map((config, at) => {
    const label = [
      ordinal(at + 1),
      isolated("id", config.name),
      at === 0 && delta.mean > 0 && lead,
    ];
    return rangeRow(label, config, place, fixed);
  });
  const chance = pValue && h("span.question", pValue);
  const gap = h("span", "Gap, ", isolated("", winner), " over ", isolated("", runnerUp), chance);
  const around = scale([delta.low, delta.high, -delta.low, -delta.high]);
  return [h("div.ranges", rows), h("div.ranges.gap", rangeRow(gap, delta, around, signed, true))];
}

function gainsPanel({ bars, list: { key, total, tallies }, winner, runnerUp, metric }) {
  const { fell, rose, level } = tallies[metric];
  const side = (selector, show, ...words) => link(selector, { place: key, view: { show } }, words);
  const sides = [
    side("loss", "fell", "\u25bc ", isolated("", runnerUp), ` ahead on ${whole(fell)}`),
    side("level", "level", `level on ${whole(level)}`),
    side("gain", "rose", "\u25b2 ", isolated("", winner), ` ahead on ${whole(rose)}`),
  ];
  const title = `Gain or loss in ${metric}, query by query`;
  const plot = gainsPlot(bars, title, (id) => go({ place: key, view: { open: id } }));
  const sampled = bars.length < total && `${whole(bars.length)} evenly spaced of ${whole(total)}`;
  return panel(title, sampled, plot, h("div.plot-sides", sides));
}

// What to set quality against: the first of these that at least two configs have.
const PRICES = {
  cost: "cost of a trial",
  tokens: "tokens of a trial",
  medianSeconds: "median seconds",
};

/** Each point has its config's rank, which the ranking above it spells out. */
function costPanel({ configs, metric }) {
  const has = (key) => configs.filter((config) => Number.isFinite(config[key]));
  const key = Object.keys(PRICES).find((each) => has(each).length > 1);
  if (!key) return null;
  const prices = has(key).map((config) => config[key]);
  // Models differ in price by factors, so the cheap ones would crowd together.
  const isLog = Math.min(...prices) > 0 && Math.max(...prices) > 5 * Math.min(...prices);
  const points = has(key).map((config) => ({
    ...config,
    x: isLog ? Math.log(config[key]) : config[key],
    label: String(configs.indexOf(config) + 1),
    isHollow: Boolean(config.beatenBy),
    title: config.name,
  }));
  const end = (pick) => h("span", String(Number(pick(...prices).toPrecision(4))));
  const title = `${metric} against the ${PRICES[key]}`;
  const legends = [
    h("span.legend", "numbered by rank"),
    points.some(({ isHollow }) => isHollow) && legend("hollow", "beaten on quality, cost and time"),
  ];
  const axis = h(
    "div.plot-sides",
    end(Math.min),
    h("span", PRICES[key], isLog && " (log scale)"),
    end(Math.max),
  );
  return panel(title, legends, scatterPlot(points, title), axis);
}

export function comparisonSection(section) {
  const { metric, level, winner, runnerUp } = section;
  const names = {
    title: "The top two",
    noun: ["compared query", "compared queries"],
    before: runnerUp,
    now: winner,
    change: "gain",
    fell: "Leader behind",
    rose: "Leader ahead",
    level: "Level",
  };
  return [
    panel(`Ranked by ${metric}`, legend("extent", `${level} bootstrap interval`), ranking(section)),
    costPanel(section),
    blocks("costs", section.costs),
    section.list && [gainsPanel(section), queryList(section.list, names)],
    section.grid && caseGrid(section.grid),
    !(section.list || section.grid) &&
      note("This page was made from a saved result, which has only each config's means."),
    blocks("comparison", section.blocks),
  ];
}

// The page as a whole.

import { link } from "./address.js";
import { ending, hasEnding } from "./answer.js";
import { bodiesOf } from "./bodies.js";
import { casesSection } from "./cases.js";
import { comparisonSection } from "./comparison.js";
import { h } from "./dom.js";
import { overview } from "./overview.js";
import { figures, icon, note, part, toneOf, verdictBadge } from "./parts.js";
import { retrievalSection } from "./retrieval.js";
import { blocks } from "./tables.js";
import { reasonList, sentence } from "./text.js";
import { traceView } from "./trace.js";

function traceSection(section) {
  const bodies = bodiesOf(section);
  const body = bodies.of("trace");
  const broken = reasonList(body?.failures);
  return [
    h("div.panel", figures(section.figures), broken),
    body && traceView(body.trace),
    hasEnding(body) && h("div.panel", h("div.body", part("How it ended", ending(body)))),
    bodies.whyNoTexts("trace"),
  ];
}

const SECTIONS = {
  retrieval: retrievalSection,
  comparison: comparisonSection,
  trace: traceSection,
  cases: casesSection,
};

function sectionView(section) {
  const { key, kind, title, passed, summary } = section;
  return h(
    "section",
    { id: key, tabindex: -1 },
    h(
      "div.section-head",
      h("h2", title),
      passed !== null && verdictBadge(passed),
      summary && h("p", sentence(summary)),
    ),
    section.notes.map(({ text }) => note(text)),
    kind ? SECTIONS[kind](section) : blocks(key, section.blocks),
  );
}

const gradersView = ({ graders }) =>
  graders.length > 0 &&
  h(
    "section",
    { id: "graders" },
    h("div.section-head", h("h2", "Graders")),
    blocks("graders", graders),
  );

function topBar(sections, control) {
  const item = ({ key, title, passed }) => {
    const verdict = [icon(toneOf(passed)), h("span.unseen", passed ? "Pass: " : "Fail: ")];
    return link("", { place: key }, passed !== null && verdict, title);
  };
  const nav = h("nav", { "aria-label": "Sections" }, sections.map(item));
  const brand = link("brand", { place: "top" }, h("span", "evalsmith"));
  return h("header", h("div.column", brand, nav, control));
}

/** `control` goes at the end of the bar at the top. */
export function page(report, control) {
  return [
    topBar(report.sections, control),
    h("main.column", overview(report), report.sections.map(sectionView), gradersView(report)),
    h("footer.column", `evalsmith ${report.version}`),
  ];
}

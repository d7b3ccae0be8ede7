// The first screen: the verdict, its causes and the gates.

import { link } from "./address.js";
import { meter } from "./charts.js";
import { h } from "./dom.js";
import { counted, whole } from "./numbers.js";
import { badge, icon, toneOf, verdictBadge } from "./parts.js";
import { isolated, sentence } from "./text.js";

function hero({ name, passed, held, caveats, findings, gates, warnings, sections }) {
  const met = gates.filter((gate) => gate.passed).length;
  const failed = [
    counted(findings.length, "cause"),
    gates.length > 0 && `${whole(met)} of ${counted(gates.length, "gate")} met`,
  ];
  const facts = [
    ...(passed ? held : failed),
    ...caveats,
    warnings.length > 0 && counted(warnings.length, "warning"),
  ];
  // A run that nothing could have failed has not earned a green tick.
  const isUntested =
    passed && sections.length > 0 && sections.every((each) => each.passed === null);
  const tone = isUntested ? "none" : toneOf(passed);
  return h(
    `div.hero.${tone}`,
    h("span.seal", icon(tone)),
    h(
      "div",
      h("h1", h("strong", passed ? "Passed" : "Failed"), name && [" ", isolated("", name)]),
      h("p", sentence(facts.filter(Boolean).join(" \u00b7 "))),
    ),
  );
}

function findingRow(finding) {
  const { title, link: target, opens, examplesTitle, examples, label, tone, text } = finding;
  const example = ([id, detail]) => {
    const own = opens && target ? { ...target, view: { ...target.view, open: id } } : target;
    return h("li", link("to", own, isolated("", id)), " ", h("span", sentence(detail)));
  };
  return h(
    "li.finding",
    h(
      "div.what",
      icon("fail"),
      link("title", target, sentence(title)),
      examples.length > 0 &&
        h(
          `ul.examples.${examplesTitle ? "inline" : ""}`,
          examplesTitle && h("li", `${examplesTitle}:`),
          examples.map(example),
        ),
    ),
    h("div.real", h(`span.badge.${tone ?? "none"}`, label), h("p", sentence(text))),
  );
}

function findingsPanel(findings) {
  const head = h("div.finding.head", h("h2", "What broke"), h("h2", "Is it real?"));
  return h("div.panel.findings", head, h("ul", findings.map(findingRow)));
}

/** With no cause to list, each section says in a line what it found. */
function digest(sections) {
  const row = ({ key, title, passed, summary = "" }) =>
    h(
      "li",
      h("div.what", icon(toneOf(passed)), link("title", { place: key }, title)),
      h("p", sentence(summary)),
    );
  return h("ul.panel.digest", sections.map(row));
}

function gateCard({ name, link: target, passed, shown, needs, actual, threshold, drop, interval }) {
  const tone = toneOf(passed);
  // A drop is small beside 1, so its scale is its own.
  const full = drop ? 1.25 * Math.max(actual, threshold) || 1 : 1;
  return h(
    "li",
    link(
      `gate.${tone}`,
      target,
      h("div.gate-head", isolated("gate-name", name), verdictBadge(passed)),
      h("p", h("b", shown), h("span", `${drop ? "may fall by" : "needs"} ${needs}`)),
      meter((actual ?? 0) / full, interval, threshold / full, tone),
    ),
  );
}

const notice = (kind, label, lines) =>
  h(
    `div.warning.${kind}`,
    badge("warn", label),
    h(
      "ul",
      lines.map((line) => h("li", sentence(line))),
    ),
  );

export function overview(report) {
  const { notes, findings, warnings, removed, gates } = report;
  return h(
    "section.overview",
    { id: "top", tabindex: -1 },
    hero(report),
    notes.length > 0 && h("p.notes", sentence(notes.join(" "))),
    findings.length > 0 ? findingsPanel(findings) : digest(report.sections),
    warnings.map((warning) => notice("counted", "Warning", [warning])),
    removed.length > 0 && notice("", "Taken away", removed),
    gates.length > 0 && h("ul.gates", { "aria-label": "Gates" }, gates.map(gateCard)),
  );
}

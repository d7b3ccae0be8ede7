// The first screen, and the page as a whole.

const SECTIONS = {
  retrieval: retrievalSection,
  comparison: comparisonSection,
  tool_calls: traceSection,
  agent_cases: (section) => casesSection(section, agentBody),
  regression: (section) => casesSection(section, promptBody),
};

function topBar({ sections }) {
  const link = ({ key, title, passed }) =>
    h(
      "a",
      { href: `#${key}` },
      passed !== null && [icon(toneOf(passed)), h("span.unseen", passed ? "Pass: " : "Fail: ")],
      title,
    );
  const nav = h("nav", { "aria-label": "Sections" }, sections.map(link));
  return h("header", h("div.column", h("a.brand", { href: "#top" }, "evalsmith"), nav));
}

function hero({ name, passed, held, findings, gates, warnings }) {
  const met = gates.filter((gate) => gate.passed).length;
  const failed = [
    counted(findings.length, "cause"),
    gates.length > 0 && `${whole(met)} of ${counted(gates.length, "gate")} met`,
  ];
  const facts = [
    ...(passed ? held : failed),
    warnings.length > 0 && counted(warnings.length, "warning"),
  ];
  return h(
    `div.hero.${toneOf(passed)}`,
    h("span.seal", icon(toneOf(passed))),
    h(
      "div",
      h("h1", h("strong", passed ? "Passed" : "Failed"), " ", name),
      h("p", facts.filter(Boolean).join(" · ")),
    ),
  );
}

function findingsPanel({ findings, sections }) {
  const row = ({ section, title, examplesTitle, examples, label, tone, text }) => {
    const linked = sections.some(({ key }) => key === section);
    return h(
      "li.finding",
      h(
        "div.what",
        icon("fail"),
        h(linked ? "a.title" : "span.title", { href: linked ? `#${section}` : null }, title),
        examples.length > 0 &&
          h(
            `ul.examples.${section === "retrieval" ? "inline" : ""}`,
            examplesTitle && h("li", examplesTitle),
            examples.map(([what, how]) => h("li", h("span.id", what), " ", how)),
          ),
      ),
      h("div.real", h(`span.badge.${tone ?? "none"}`, label), h("p", text)),
    );
  };
  const head = h("div.finding.head", h("h2", "What broke"), h("h2", "Is it real?"));
  return h("div.panel.findings", head, h("ul", findings.map(row)));
}

function gateCard({ name, passed, shown, needs, actual, threshold, drop, interval }) {
  const tone = toneOf(passed);
  // A drop is small beside 1, so its scale is its own.
  const full = drop ? 1.25 * Math.max(actual, threshold) || 1 : 1;
  return h(
    `li.gate.${tone}`,
    h("div.gate-head", h("span.id", name), verdictBadge(passed)),
    h("p", h("b", shown), h("span", `needs ${needs}`)),
    meter((actual ?? 0) / full, interval, threshold / full, tone),
  );
}

function sectionView(section) {
  const { key, title, passed, summary } = section;
  return h(
    "section",
    { id: key },
    h(
      "div.section-head",
      h("h2", title),
      passed !== null && verdictBadge(passed),
      summary && h("p", summary),
    ),
    section.notes.map(block),
    SECTIONS[key]?.(section) ?? section.blocks.map(block),
  );
}

function page(report) {
  const warning = (text) => h("p.warning", badge("warn", "Warning"), h("span", text));
  const overview = h(
    "section.overview",
    hero(report),
    report.findings.length > 0 && findingsPanel(report),
    report.warnings.map(warning),
    report.gates.length > 0 && h("ul.gates", { "aria-label": "Gates" }, report.gates.map(gateCard)),
  );
  const main = h("main.column", overview, report.sections.map(sectionView));
  return [topBar(report), main, h("footer.column", `evalsmith ${report.version}`)];
}

document
  .getElementById("plain")
  .replaceWith(...page(JSON.parse(document.getElementById("data").textContent)));

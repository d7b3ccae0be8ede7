// Golden cases and agent cases: one filtered list, with a different body for each kind.

const caseTone = (item) => item.tone;

const FILTERS = {
  regressions: ["Regressions", (item) => item.regressed],
  failing: ["Failing", (item) => caseTone(item) !== "pass"],
  improvements: ["Improved", (item) => item.status === "improved"],
  flaky: ["Flaky", (item) => item.flaky],
  all: ["All", () => true],
};

function startingFilter({ counts, cases }) {
  const hidesForbidden = cases.some((item) => item.status === "forbidden" && !item.regressed);
  if (counts.regressions && !hidesForbidden) return "regressions";
  return counts.failing ? "failing" : "all";
}

function outputSide(title, output, text) {
  const absent = text === "" ? "(empty)" : "(no text)";
  return h(
    "div.side",
    h("h4", title, verdictBadge(output.passed), output.samples && h("span.faint", output.samples)),
    text?.length ? h("pre", text) : h("p.faint", absent),
    reasonList(output.failures),
  );
}

function promptBody(item) {
  const [input, ...outputs] = item.texts ?? [null, null, null];
  const [before, after] = outputs.every((text) => text) ? diff(...outputs) : outputs;
  return [
    input && h("div.side", h("h4", "Input"), h("pre", input)),
    h(
      "div.outputs",
      item.baseline && outputSide("Baseline", item.baseline, before),
      outputSide("Candidate", item.candidate, after),
    ),
    item.judge && note(item.judge),
  ];
}

function agentBody(item) {
  return [
    reasonList(item.failures) || note("Every trial passed."),
    item.trace &&
      h("div.side", h("h4", "First failed trial"), panel(null, null, traceView(item.trace))),
  ];
}

function caseRow(item, body, open) {
  const summary = [
    h("span.status", badge(caseTone(item), item.status)),
    h("span.id", item.id),
    item.flaky && badge("warn", "flaky"),
    h("span.why", item.failures[0]),
    item.tally && h("span.faint", item.tally),
    item.tags.map((tag) => h("span.tag", tag)),
  ];
  const cut = item.cut && note("This case's texts are left out to keep the page quick.");
  return disclosure("case", summary, () => h("div.body", body(item), cut), open);
}

function caseList(section, body) {
  const { cases, counts } = section;
  const list = h("div");
  const opens = (item, at) => at < OPEN_AT_FIRST && caseTone(item) === "fail";
  const pages = pager(list, (item, at) => caseRow(item, body, opens(item, at)));
  const state = { filter: startingFilter(section), search: "" };
  const chip = (filter) => {
    const attributes = { type: "button", value: filter, onclick: () => update({ filter }) };
    return h("button", attributes, FILTERS[filter][0], " ", h("b", whole(counts[filter])));
  };
  const chips = Object.keys(FILTERS)
    .filter((filter) => counts[filter])
    .map(chip);

  function update(change) {
    const { filter, search } = Object.assign(state, change);
    for (const each of chips) each.setAttribute("aria-pressed", each.value === filter);
    const words = (item) => [item.id, ...item.tags, ...item.failures, ...(item.texts ?? [])];
    const found = (item) =>
      !search || words(item).some((text) => text?.toLowerCase().includes(search));
    const chosen = cases.filter(FILTERS[filter][1]).filter(found);
    pages.show(chosen, search ? chosen.length : counts[filter]);
  }

  update({});
  const head = h(
    "div.panel-head",
    h("div.chips", { role: "group", "aria-label": "Cases to show" }, chips),
    h(
      "div.aside",
      searchBox("Search cases", (search) => update({ search })),
    ),
  );
  return h("div.panel", head, list, pages.footer);
}

function casesSection(section, body) {
  return [
    figures(section.figures),
    section.evidence.map(block),
    caseList(section, body),
    leftOutNote(section, "case"),
    section.blocks.length > 0 && h("div.tiles", section.blocks.map(block)),
  ];
}

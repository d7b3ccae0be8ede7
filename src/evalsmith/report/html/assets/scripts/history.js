// The page of `evalsmith history`: a chart for each score, and the table of commits.

import { legend, linePlot } from "./charts.js";
import { h } from "./dom.js";
import { counted, fixed } from "./numbers.js";
import { badge, note, panel } from "./parts.js";
import { outlineTable } from "./tables.js";
import { isolated, sentence } from "./text.js";

function scorePanel({ name, values, delta, conclusive, summary }, commits) {
  const real = delta < 0 ? badge("fail", "Real fall") : badge("pass", "Real rise");
  const points = commits.map(({ commit, subject, gap, labelsChanged }, at) => ({
    value: values[at],
    isMarked: labelsChanged,
    title: `${commit.slice(0, 10)} ${subject}: ${values[at] === null ? (gap ?? "no score") : fixed(values[at])}`,
  }));
  const legends = [
    commits.some(({ labelsChanged }) => labelsChanged) && legend("changed", "labels changed"),
    values.includes(null) && legend("unread", "no score"),
  ];
  const end = ({ commit, date }) => h("span", isolated("id", commit.slice(0, 10)), ` ${date}`);
  return panel(
    [isolated("", name), " ", conclusive ? real : Boolean(delta) && badge(null, "May be chance")],
    legends,
    linePlot(points, `${name} by commit`),
    h("div.plot-sides", end(commits[0]), end(commits.at(-1))),
    summary && note(sentence(summary)),
  );
}

export function historyPage({ version, title, notes, scores, commits, table }) {
  return [
    h("header", h("div.column", h("span.brand", h("span", "evalsmith")))),
    h(
      "main.column",
      h(
        "section.overview",
        h("div.hero", h("div", h("h1", title), h("p", counted(commits.length, "commit")))),
        notes.map((line) => h("p.notes", sentence(line))),
        scores.map((score) => scorePanel(score, commits)),
        table && outlineTable("commits", table, { firstRows: commits.length }),
      ),
    ),
    h("footer.column", `evalsmith ${version}`),
  ];
}

// Cases by configs. A row opens to each config's answer, side by side.

import { ending, inputView } from "./answer.js";
import { bodiesOf } from "./bodies.js";
import { h } from "./dom.js";
import { allChip, list, opener } from "./list.js";
import { badge, faint, note, verdictBadge } from "./parts.js";
import { isolated, reasonList } from "./text.js";
import { timeline } from "./timeline.js";

function shareCell(share) {
  const tone = share === 1 ? "pass" : share === 0 ? "fail" : "warn";
  // Rounded towards the middle, so that only all or none shows as such.
  const percent = share < 0.5 ? Math.ceil(100 * share) : Math.floor(100 * share);
  return badge(tone, `${percent}%`);
}

function configColumn(name, { trials: [trial], total, passes }) {
  const which =
    trial && total > 1 && faint(`${passes} of ${total} pass; this is trial ${trial.number}`);
  return h(
    "div.part",
    h("h5.side", isolated("strong", name), trial && verdictBadge(Boolean(trial.passed)), which),
    trial
      ? [(trial.calls || trial.said) && timeline(trial), ending(trial), reasonList(trial.failures)]
      : note("Nothing was recorded for this case."),
  );
}

export function caseGrid(data) {
  const { key, ids, configs, shares, total } = data;
  const bodies = bodiesOf(data);
  const differs = (row) => shares.some((own) => own[row] !== shares[0][row]);
  const columns = [
    {
      key: "id",
      title: "case",
      kind: "name",
      value: (row) => ids[row],
      cell: (row) => opener(ids[row]),
    },
    ...configs.map((name, at) => ({
      key: `config-${at + 1}`,
      title: name,
      kind: "number",
      value: (row) => shares[at][row],
      cell: (row) => shareCell(shares[at][row]),
    })),
  ];
  function body(row) {
    const found = bodies.of(ids[row]);
    return [
      found?.input && inputView(found.input),
      found &&
        h(
          "div.sides",
          found.sides.map((side, at) => configColumn(configs[at], side)),
        ),
      bodies.whyNoTexts(ids[row]),
    ];
  }
  return list({
    key,
    ids,
    bodies,
    body,
    title: "Cases by config",
    noun: ["compared case", "compared cases"],
    texts: (row) => [ids[row], ...bodies.texts(ids[row])],
    chips: () => [{ key: "differ", label: "Configs differ", test: differs }, allChip(total)],
    columns: () => columns,
  });
}

// One case, opened: its input, and a trial beside one of the baseline's.

import { ending, hasEnding, inputView } from "./answer.js";
import { diff } from "./diff.js";
import { button, h, refill } from "./dom.js";
import { whole } from "./numbers.js";
import { faint, icon, note, part, toneOf, verdictBadge } from "./parts.js";
import { marksOf, reasonList, sentence } from "./text.js";
import { timeline, timelines } from "./timeline.js";
import { traceView } from "./trace.js";

// Between texts that are less alike than this, the marks would cover nearly everything.
const ALIKE = 0.6;

/** A side of the case, with its chosen trial: at first the most telling that fails in this way. */
function sideOf(title, side, choice, noun, kind) {
  if (!side) return null;
  const trial =
    side.trials.find(({ number }) => String(number) === choice.get()) ??
    side.trials.find(({ kinds }) => kinds?.includes(kind)) ??
    side.trials[0];
  const which = trial && side.total > 1 && faint(`${noun} ${trial.number} of ${whole(side.total)}`);
  const head = () => [h("b", title), trial && verdictBadge(Boolean(trial.passed)), which];
  return { ...side, title, trial, choice, head };
}

function trialPicker({ title, trials, total, trial, choice }, noun, redraw) {
  const isVaried = new Set(trials.flatMap(({ kinds }) => kinds?.[0] ?? [])).size > 1;
  const tab = ({ number, passed, kinds }) => {
    const onclick = () => redraw(choice, number);
    const name = `${title}, ${noun} ${number}, ${passed ? "passed" : "failed"}`;
    const attributes = {
      name,
      "aria-label": name,
      "aria-pressed": number === trial.number,
      onclick,
    };
    const label = [String(number), isVaried && kinds && faint(kinds[0])];
    return button("tab", attributes, icon(toneOf(Boolean(passed))), label);
  };
  const ordered = [...trials].sort((a, b) => a.number - b.number);
  const rest = total > trials.length && faint(`${whole(total - trials.length)} more are left out`);
  return (
    total > 1 &&
    h("div.tabs", { role: "group" }, faint(`${title}'s ${noun}s`), ordered.map(tab), rest)
  );
}

/** The marks for both answers, and the switch that shows or hides them. */
function answerDiff(before, now, choice, redraw) {
  const texts = [before, now].map((side) => side?.trial?.answer?.text);
  if (!texts.every(Boolean) || texts[0] === texts[1]) return { marks: [[], []] };
  const { removed, added, likeness } = diff(...texts);
  const isOn = choice.get() ? choice.get() === "on" : likeness >= ALIKE;
  const onchange = () => redraw(choice, isOn ? "off" : "on");
  const box = h("input", { type: "checkbox", name: "diff", autocomplete: "off", onchange });
  return {
    marks: isOn ? [marksOf(removed, "del"), marksOf(added, "ins")] : [[], []],
    control: h("label.switch", Object.assign(box, { checked: isOn }), "Mark differences"),
  };
}

/** The candidate's reasons stand above, so only the baseline's are listed here. */
function answers(sides, marks) {
  const column = (side, at) =>
    side &&
    h(
      "div.part",
      h("h5.side", side.head()),
      side.trial
        ? [ending(side.trial, marks[at]), at === 0 && reasonList(side.trial.failures)]
        : note("Nothing was recorded for this case."),
    );
  return h(`div.sides.${sides[0] ? "paired" : ""}`, sides.map(column));
}

function callsView(before, now) {
  const [old, trial] = [before?.trial, now.trial];
  if (!(trial && [trial, old].some((each) => each?.calls || each?.said))) return null;
  const title = trial.calls || old?.calls ? "What it did" : "Conversation";
  if (!old) return part(title, timeline(trial));
  const heads = [before, now].map((side) => h("h5.side", side.head()));
  return part(`${title}, beside the baseline`, timelines(old, trial, heads));
}

/** `choice(key)` is what the address keeps for this case, and `noun` is what a trial is called. */
function trialsView(body, noun, choice, kind) {
  const node = h("div.trials");
  const isAgent = noun === "trial";

  function redraw(changed, value) {
    changed?.set(value);
    const before = sideOf("Baseline", body.baseline, choice("before"), noun);
    const now = sideOf(isAgent ? "This run" : "Candidate", body.now, choice(noun), noun, kind);
    const { marks, control } = answerDiff(before, now, choice("diff"), redraw);
    const pickers = [now, before].map((side) => side && trialPicker(side, noun, redraw));
    const { trace, failures } = now.trial ?? {};
    const isEnded = [before?.trial, now.trial].some(hasEnding);
    const endings = part(
      [isAgent ? "How it ended" : "Output", control],
      answers([before, now], marks),
    );
    const faults = [reasonList(failures), trace && traceView(trace)];
    return refill(
      node,
      pickers.some(Boolean) && h("div.toolbar", pickers),
      body.input && inputView(body.input),
      faults.some(Boolean) && part(now.trial.passed ? "Expected calls" : "Why it failed", faults),
      isAgent || now.trial?.said
        ? [callsView(before, now), (isEnded || !trace) && endings]
        : [endings, callsView(before, now)],
    );
  }
  return redraw();
}

/** Without its trials, a case still has the reasons of them all. */
function mergedView({ reasons, before }, noun, isRepeated) {
  const scope = isRepeated ? `, over all ${noun}s` : "";
  return [
    reasons.length > 0 && part(`Why it failed${scope}`, reasonList(reasons)),
    before.length > 0 && part(`Why the baseline failed${scope}`, reasonList(before)),
  ];
}

export function caseBody(row, body, noun, choice, kind) {
  return [
    body?.notes?.map((line) => note(sentence(line))),
    body?.now && trialsView(body, noun, choice, kind),
    body?.reasons && mergedView(body, noun, Boolean(row.history)),
    !body && row.why && part("The first reason", reasonList([row.why])),
  ];
}

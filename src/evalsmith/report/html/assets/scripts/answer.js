// A case's input, and how a trial ended: its answer, its error and what it used.

import { disclosure, h } from "./dom.js";
import { counted } from "./numbers.js";
import { badge, faint, icon, note, part, toneOf } from "./parts.js";
import { isolated, marksAt, passage, reasonList, sentence, valueText } from "./text.js";

const LAST_MESSAGES = 3;
// JSON, code and tables need letters of one width.
const LAID_OUT = /^\s*[[{]|```|^\|/;

export const messageView = ({ name, text }) =>
  h(
    `div.message.${name === "user" ? "asked" : ""}`,
    h("h5", isolated("", name)),
    passage("prose.boxed", text, [], { limit: 900 }),
  );

const fieldView = ({ name, text }) =>
  h(
    "div.field",
    name && h("h5", isolated("", name)),
    passage("prose.boxed", text, [], { limit: 900 }),
  );

/** Only messages fold, since a field beside them may be the question itself. */
export function inputView({ messages, fields, more }) {
  // A long conversation would push the answer off the screen.
  const first = messages.length > LAST_MESSAGES + 1 ? messages.slice(0, -LAST_MESSAGES) : [];
  const chat = (some) => some.length > 0 && h("div.chat", some.map(messageView));
  return part(
    fields.length > 0 ? "Input" : "Conversation",
    more > 0 && note(`This page leaves out ${counted(more, "part")} of it.`),
    first.length > 0 &&
      disclosure("earlier", counted(first.length, "earlier message"), () => chat(first)),
    chat(messages.slice(first.length)),
    fields.map(fieldView),
  );
}

function usageFigure({ name, used, budget, over }) {
  const figure = h(`b.${over ? "loss" : ""}`, over && icon("fail"), used);
  return h("div", h("dt", name), h("dd", figure, budget && faint(` of at most ${budget}`)));
}

function answerText({ text, marks }, changes) {
  if (text.trim() === "") return h("p.boxed.faint", text ? "(only white space)" : "(empty)");
  return passage(LAID_OUT.test(text) ? "value.boxed" : "prose.boxed", text, [
    ...marksAt(text, marks, "mark.fault"),
    ...changes,
  ]);
}

function gradeView({ check, passed, score, reason, expected }) {
  return h(
    "li",
    badge(toneOf(passed), score ?? (passed ? "pass" : "fail")),
    h("div", h("b", sentence(check)), reason && h("p", sentence(reason))),
    expected && h("div.wanted", h("h5", "Expected"), valueText(expected)),
  );
}

/** `changes` are the marks of what differs from the other side. */
export function ending({ answer, cutOff, error, grades, state, usage }, changes = []) {
  return [
    answer ? answerText(answer, changes) : !error && h("p.boxed.faint", "(no answer)"),
    cutOff && h("p.note", badge("warn", "cut off"), " The reply stopped at its token limit."),
    error && reasonList([`error: ${error}`]),
    grades && h("ul.grades", grades.map(gradeView)),
    state && h("div.result.state", h("h5", "State at the end"), valueText(state)),
    usage && h("dl.strip", usage.map(usageFigure)),
  ];
}

export const hasEnding = (trial) =>
  ["answer", "error", "grades", "state", "usage"].some((key) => trial?.[key]);

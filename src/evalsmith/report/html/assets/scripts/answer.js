// A case's input, and how a trial ended: its answer, its error and what it used.

import { disclosure, h } from "./dom.js";
import { counted } from "./numbers.js";
import { faint, icon, note, part } from "./parts.js";
import { isolated, marksAt, passage, reasonList } from "./text.js";

const LAST_MESSAGES = 3;
// JSON, code and tables need letters of one width.
const LAID_OUT = /^\s*[[{]|```|^\|/;

export function inputView({ parts, earlier }) {
  const item = ({ name, said, text }) =>
    h(
      said ? `div.message.${name === "user" ? "asked" : ""}` : "div.field",
      name && h("h5", isolated("", name)),
      passage("prose.boxed", text, [], { limit: 900 }),
    );
  const isChat = parts.some(({ said }) => said);
  // A long conversation would push the answer off the screen.
  const first = isChat && parts.length > LAST_MESSAGES + 1 ? parts.slice(0, -LAST_MESSAGES) : [];
  return part(
    isChat ? "Conversation" : "Input",
    earlier > 0 && note(`This page leaves out the first ${counted(earlier, "part")}.`),
    first.length > 0 &&
      disclosure("earlier", counted(first.length, "earlier message"), () =>
        h("div.chat", first.map(item)),
      ),
    h(isChat ? "div.chat" : "div.part", parts.slice(first.length).map(item)),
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

/** `changes` are the marks of what differs from the other side. */
export function ending({ answer, error, usage }, changes = []) {
  return [
    answer ? answerText(answer, changes) : !error && h("p.boxed.faint", "(no answer)"),
    error && reasonList([`error: ${error}`]),
    usage && h("dl.strip", usage.map(usageFigure)),
  ];
}

// The start of the report in a chat: the verdict and its causes, which expand to the whole page.

import { startInMemory } from "./address.js";
import { button, h, refill } from "./dom.js";
import { connect, notify, request } from "./host.js";
import { counted } from "./numbers.js";
import { page } from "./page.js";
import { faint, note } from "./parts.js";
import { passage } from "./text.js";

const EXPANDED_HEIGHT = 720;
const FIRST_CAUSES = 4;
const root = document.documentElement;
const context = {};

function reportSize() {
  const { maxHeight = Infinity } = context.containerDimensions ?? {};
  const isExpanded = root.classList.contains("expanded");
  const wanted = isExpanded ? EXPANDED_HEIGHT : document.body.getBoundingClientRect().height;
  notify("ui/notifications/size-changed", { height: Math.ceil(Math.min(wanted, maxHeight)) });
}

function expand(isExpanded) {
  if (root.classList.contains("expanded") === isExpanded) return;
  root.classList.toggle("expanded", isExpanded);
  scrollTo(0, 0);
  reportSize();
  const mode = isExpanded ? "fullscreen" : "inline";
  if (context.availableDisplayModes?.includes(mode) && context.displayMode !== mode) {
    // A host that refuses leaves the page where it is, which works too.
    const granted = (answer) => Object.assign(context, { displayMode: answer.mode });
    request("ui/request-display-mode", { mode }).then(granted, () => {});
  }
}

function takeContext(changes) {
  const wasFull = context.displayMode === "fullscreen";
  const { theme, styles, displayMode } = Object.assign(context, changes);
  root.style.colorScheme = theme ?? "";
  for (const [name, value] of Object.entries(styles?.variables ?? {})) {
    root.style.setProperty(name, value ?? "");
  }
  if (wasFull !== (displayMode === "fullscreen")) expand(!wasFull);
}

function unpacked(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const say = (...content) => refill(document.body, h("main.column", h("div.body", content)));

async function showResult({ _meta, content = [] }) {
  const packed = _meta?.[document.body.dataset.key];
  if (!packed) return say(content.map(({ text }) => text && passage("value", text)));
  const report = await unpacked(packed);
  const toggle = (selector, words, isExpanded, other) => {
    const onclick = () => {
      expand(isExpanded);
      document.querySelector(other).focus({ preventScroll: true });
    };
    return button(`plain.${selector}`, { onclick }, words);
  };
  const draw = () => {
    refill(document.body, page(report, toggle("collapse", "Collapse", false, ".expand")));
    const later = [...document.querySelectorAll("li.finding")].slice(FIRST_CAUSES);
    for (const cause of later) cause.classList.add("later");
    const rest = later.length > 0 && faint(`with ${counted(later.length, "more cause")}`);
    const opening = toggle("expand", "Show the full report", true, ".collapse");
    document.querySelector("main").append(h("p.way-in", opening, rest));
  };
  startInMemory(draw, () => expand(true));
}

say(note("Waiting for the result\u2026"));
connect(document.body.dataset.version, {
  "ui/notifications/host-context-changed": takeContext,
  "ui/notifications/tool-result": showResult,
  "ui/notifications/tool-cancelled": () =>
    say(note("The run was cancelled, so there is no verdict.")),
}).then(() => new ResizeObserver(reportSize).observe(document.body));

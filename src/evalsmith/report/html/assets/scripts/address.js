// The view, kept in the address: `#PLACE&LIST.KEY=VALUE&...`. Controls write it and lists read it.

import { h } from "./dom.js";

const drawers = new Map();
let current = { place: "", views: new URLSearchParams() };
let keeper = null;

function parsed(fragment) {
  const [place, ...rest] = fragment.replace(/^#/, "").split("&");
  return { place, views: new URLSearchParams(rest.join("&")) };
}

function spelt({ place, views }) {
  return `#${[place, String(views).replaceAll("%40", "@")].filter(Boolean).join("&")}`;
}

/** Each value is a text, a list of them, or null for none. */
function put(views, list, changes) {
  for (const [key, value] of Object.entries(changes)) {
    views.delete(`${list}.${key}`);
    for (const each of [value ?? []].flat()) views.append(`${list}.${key}`, each);
  }
  return views;
}

export const viewOf = (list) => ({
  one: (key) => current.views.get(`${list}.${key}`) || null,
  all: (key) => current.views.getAll(`${list}.${key}`).filter(Boolean),
});

/** Changes some keys of a list's view. A `step` is one that Back undoes. */
export function record(list, changes, { step = false } = {}) {
  current = { place: list, views: put(current.views, list, changes) };
  keeper.keep(spelt(current), step);
}

/** A choice that is made for each opened row by itself, such as the trial on show. */
export function choiceOf(list, key, id) {
  const split = (entry) => [entry.split(":", 1)[0], entry.slice(entry.indexOf(":") + 1)];
  const entries = () => viewOf(list).all(key);
  return {
    get: () =>
      entries()
        .map(split)
        .find((entry) => entry[1] === id)?.[0],
    set(value) {
      const others = entries().filter((entry) => split(entry)[1] !== id);
      record(list, { [key]: [...others, `${value}:${id}`] });
    },
  };
}

/** `draw` is called now, and whenever the view changes from outside the list. */
export function follow(list, draw) {
  drawers.set(list, draw);
  draw();
}

/** Scrolls to the row that was opened last, or else to the list or section. */
function reveal(focusing) {
  const place = document.getElementById(current.place);
  if (!place) return;
  const id = viewOf(current.place).all("open").at(-1);
  const row = [...place.querySelectorAll("[data-row]")].find((node) => node.dataset.row === id);
  const below = Number.parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
  // Not scrollIntoView, which would scroll a chat around the page too.
  window.scrollBy(0, (row ?? place).getBoundingClientRect().top - below);
  (row?.querySelector("button") ?? place).focus({ preventScroll: true, ...focusing });
}

/** Shows a place. Its list takes `view`, if there is one, and the other lists keep theirs. */
export function go({ place, view }) {
  keeper.leave?.();
  const isList = drawers.has(place);
  const kept = [...current.views].filter(([key]) => !(isList && key.startsWith(`${place}.`)));
  const views = new URLSearchParams(kept);
  current = { place, views: isList ? put(views, place, view ?? {}) : views };
  keeper.keep(spelt(current), true);
  drawers.get(place)?.();
  reveal();
}

/** A link to `target`, or plain text if there is none. */
export function link(selector, target, ...children) {
  if (!target) return h(`span.${selector}`, children);
  const { place, view = {} } = target;
  const onclick = (event) => {
    if (keeper.isShared && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    go(target);
  };
  const href = spelt({ place, views: put(new URLSearchParams(), place, view) });
  return h(`a.${selector}`, { href, onclick }, children);
}

/** Whether the view is in an address that can be sent to someone. */
export const isShared = () => keeper.isShared;

/** Keeps the view in the browser's address, and draws the page from it. */
export function startInAddress(drawPage) {
  keeper = {
    isShared: true,
    keep(fragment, step) {
      const url = Object.assign(new URL(location.href), { hash: fragment });
      history[step && url.href !== location.href ? "pushState" : "replaceState"](true, "", url);
    },
  };
  current = parsed(location.hash);
  drawPage();
  // After a reload or Back, the browser scrolls to where the reader was.
  const arrive = () =>
    history.state || requestAnimationFrame(() => reveal({ focusVisible: false }));
  arrive();
  addEventListener("popstate", () => {
    current = parsed(location.hash);
    for (const draw of drawers.values()) draw();
    arrive();
  });
}

/** Keeps the view in memory, for a frame that shares its host's history. */
export function startInMemory(drawPage, beforeLeaving) {
  keeper = { isShared: false, keep() {}, leave: beforeLeaving };
  current = parsed("");
  drawers.clear();
  drawPage();
}

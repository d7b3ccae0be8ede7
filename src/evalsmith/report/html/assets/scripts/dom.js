// Builders of elements. A string child always becomes a text node.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

/** `h("p.note", {title}, child, ...)`. Attributes are optional; falsy children are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  return fill(node, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Gives `node` new children. A control that had the focus passes it to the one of its `name`. */
export function refill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.name;
  node.replaceChildren();
  fill(node, {}, children);
  if (focused) node.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus();
  return node;
}

export const button = (selector, attributes, ...children) =>
  h(`button.${selector}`, { type: "button", ...attributes }, children);

/** A `details` element whose body is built when it is first opened. */
export function disclosure(selector, summary, body, isOpen) {
  const node = h(`details.${selector}`, h("summary", summary));
  const build = () => node.children.length === 1 && fill(node, {}, [body()]);
  node.addEventListener("toggle", build);
  if (isOpen) {
    node.open = true;
    build();
  }
  return node;
}

/** A function that calls `compute` once for each key. */
export function remembered(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}

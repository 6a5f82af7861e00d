// Elements from data. A string only ever becomes a text node or an attribute's value.

import { followPrinting } from "./paper.js";

export const byId = (id) => document.getElementById(id);

/** Each element's handlers and drawing, which are no attributes. */
const behaviours = new WeakMap();
/** What each element was last drawn from. */
const drawn = new WeakMap();

/**
 * An element. False and null leave a part out. Names that begin with "--" are CSS variables, and
 * with "on" handlers. `draw` is some data, and a function that fills the element when they change.
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const behaviour = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!given(value)) continue;
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("on") || name === "draw") behaviour[name] = value;
    else element.setAttribute(name, value);
  }
  behave(element, behaviour);
  element.classList.toggle("drawn", "draw" in behaviour);
  for (const child of children.flat(Infinity).filter(given)) element.append(child);
  return element;
}

/** Users' text: of any length, and in either direction. */
export const name = (text) => h("bdi", { class: "name" }, text);
export const quiet = (...text) => h("p", { class: "quiet" }, text);
export const caption = (...text) => h("p", { class: "caption" }, text);
export const remark = (text) => h("p", { class: "remark" }, text);
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);
export const joined = (parts) => parts.map((part, i) => [i > 0 && ", ", part]);

export function card(id, title, ...children) {
  const attributes = { id, class: "card", "data-key": id, tabindex: -1 };
  return h("section", attributes, h("h2", {}, title), children);
}

/** Pairs of a term and its value. One that is false is left out. */
export function facts(pairs) {
  const entry = ([term, fact]) => h("div", {}, h("dt", {}, term), h("dd", {}, fact));
  return h("dl", { class: "facts" }, pairs.filter(Boolean).map(entry));
}

/** Each row is its key and its cells. It scrolls, also by keyboard. */
export function table(label, heads, rows) {
  const line = (key, cells) => h("tr", { "data-key": key }, cells);
  const top = heads.map((head) => h("th", { scope: "col" }, head));
  const data = (cells) => cells.map((cell) => h("td", {}, cell));
  const body = rows.map(([key, cells]) => line(key, data(cells)));
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    h("table", {}, h("thead", {}, line(null, top)), h("tbody", {}, body)),
  );
}

/** Give `parent` these children, but keep the nodes that match: they hold focus and selection. */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, h("div", {}, children));
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  draw(parent);
}

/** A colour of the present theme, for a canvas. */
export function colour(tone) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${tone}`).trim();
}

const given = (value) => value !== false && value !== null && value !== undefined;
const identity = (node) =>
  `${node.nodeName} ${node.classList?.contains("drawn")} ${node.dataset?.key ?? ""}`;

function behave(element, behaviour) {
  for (const key of Object.keys(behaviours.get(element) ?? {})) element[key] = null;
  behaviours.set(element, behaviour);
  for (const [key, value] of Object.entries(behaviour)) {
    // A browser cancels an event whose handler returns false, so no result is passed on.
    element[key] = key === "draw" ? value : (event) => void value(event);
  }
}

function draw(parent) {
  const elements = [...parent.querySelectorAll(".drawn")];
  const ground = colour("ground");
  const looks = elements.map((element) => [element.draw[0], element.clientWidth, ground]);
  elements.forEach((element, i) => {
    if (looks[i].every((part, j) => part === drawn.get(element)?.[j])) return;
    drawn.set(element, looks[i]);
    element.draw[1](element);
  });
}

function patchChildren(parent, model) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = [...model.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    return old ? patchNode(old, fresh) : fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  wanted.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const key of old.getAttributeNames()) if (!fresh.hasAttribute(key)) old.removeAttribute(key);
  for (const { name: key, value } of fresh.attributes) {
    if (old.getAttribute(key) === value) continue;
    // The page's security policy forbids the attribute `style`, but not the object.
    if (key === "style") old.style.cssText = value;
    else old.setAttribute(key, value);
  }
  behave(old, behaviours.get(fresh));
  if (!fresh.draw) patchChildren(old, fresh);
  return old;
}

// A canvas follows neither the width nor the theme by itself.
new ResizeObserver(() => requestAnimationFrame(() => draw(document))).observe(document.body);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(document));
followPrinting(() => draw(document));

// Elements from data. A string only ever becomes a text node or an attribute's value.

export const byId = (id) => document.getElementById(id);

/** An element. Names that begin with "--" are CSS variables. False and null leave a part out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (!given(value)) continue;
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(given));
  return element;
}

/** Each row is its key and its cells. */
export function table(heads, rows) {
  const line = (key, cells) => h("tr", { "data-key": key }, cells);
  const top = heads.map((head) => h("th", { scope: "col" }, head));
  const data = (cells) => cells.map((cell) => h("td", {}, cell));
  const body = rows.map(([key, cells]) => line(key, data(cells)));
  return h("table", {}, h("thead", {}, line(null, top)), h("tbody", {}, body));
}

/** Give `parent` these children, but keep the nodes that match: they hold focus and selection. */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, h("div", {}, children));
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

const given = (value) => value !== false && value !== null && value !== undefined;
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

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
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    // The page's security policy forbids the attribute `style`, but not the object.
    if (name === "style") for (const key of fresh.style) copyStyle(key, fresh, old);
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
  return old;
}

function copyStyle(key, from, to) {
  to.style.setProperty(key, from.style.getPropertyValue(key));
}

/** A colour of the present theme, for a canvas. */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Each column's own KL over time: a strip for a column, and a cell for a window.

import { slots } from "./axis.js";
import { byId, colour, h, patch } from "./dom.js";
import { count, nats } from "./format.js";
import { link } from "./selection.js";

const MAX_STRIPS = 12;
const TAIL = 5;
/** Full colour takes at least this KL, so that noise stays pale. */
const LEAST_TOP = 0.25;

export function showMap(view) {
  const { windows, columns } = view;
  const names = shownColumns(view);
  const top = Math.max(LEAST_TOP, ...windows.map((window) => Math.max(...window.columns.values())));
  const part = `, for the ${names.length} of ${count(columns.length)} that moved most`;
  patch(byId("map-note"), "each one's own KL", names.length < columns.length && part);
  patch(byId("map-most"), `${nats(top)} nats`);
  patch(
    byId("map"),
    names.map((name) => strip(name, view)),
  );
  byId("map")
    .querySelectorAll("canvas")
    .forEach((canvas, i) => paint(canvas, names[i], windows, top));
}

/** Write one window's figures beside the strips. */
export function showFigures(window) {
  for (const row of byId("map").children) {
    const kl = window.columns.get(row.dataset.key) ?? 0;
    patch(row.querySelector(".figure"), window.kl === null ? "–" : nats(kl));
  }
}

/** In the model's order, so that they hold still. The chosen one is always among them. */
function shownColumns({ windows, columns, column }) {
  const totals = new Map(columns.map((name) => [name, name === column ? Number.MAX_VALUE : 0]));
  for (const window of windows) {
    for (const [name, kl] of window.columns) {
      if (totals.has(name)) totals.set(name, totals.get(name) + kl);
    }
  }
  const most = columns.toSorted((a, b) => totals.get(b) - totals.get(a)).slice(0, MAX_STRIPS);
  return columns.filter((name) => most.includes(name));
}

function strip(name, { windows, column }) {
  return h(
    "a",
    { "data-key": name, href: link({ column: name }), "aria-current": name === column && "true" },
    h("canvas", { width: slots(windows), height: 1, "aria-hidden": "true" }),
    h("span", { class: "name", title: name, dir: "auto" }, headAndTail(name)),
    h("span", { class: "figure" }),
  );
}

/** Long names often differ only at their ends, so CSS shortens the head and keeps the tail. */
function headAndTail(name) {
  const letters = [...name];
  return [letters.slice(0, -TAIL), letters.slice(-TAIL)].map((part) =>
    h("span", {}, part.join("")),
  );
}

/** A pixel for each window, which CSS stretches. One without a KL stays blank. */
function paint(canvas, name, windows, top) {
  const context = canvas.getContext("2d");
  const [ground, heat] = [colour("well"), colour("heat")];
  const fill = (i, style, alpha) => {
    Object.assign(context, { fillStyle: style, globalAlpha: alpha });
    context.fillRect(i, 0, 1, 1);
  };
  context.clearRect(0, 0, canvas.width, 1);
  windows.forEach((window, i) => {
    if (window.kl === null) return;
    fill(i, ground, 1);
    // The root keeps a small drift visible beside a large one.
    fill(i, heat, Math.sqrt((window.columns.get(name) ?? 0) / top));
  });
}

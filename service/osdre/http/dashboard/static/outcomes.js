// Each outcome's estimate over time, with its interval and its level in the reference.

import { slots } from "./axis.js";
import { AXIS, BOUND, GUTTER, follow } from "./chart.js";
import { byId, colour, h, patch } from "./dom.js";
import { apart, percent, tick } from "./format.js";

const HEIGHT = 110;

/** By the outcome's name. */
let strips = new Map();

export function showOutcomes(view, onPoint) {
  // An earlier model's outcomes stay for as long as its windows are shown.
  const past = view.windows.flatMap((window) => [...window.outcomes.keys()]);
  const names = new Set([...view.labels.keys(), ...past]);
  byId("outcomes-part").hidden = !names.size;
  for (const [name, strip] of strips) if (!names.has(name)) strip.remove();
  strips = new Map([...names].map((name) => [name, strips.get(name) ?? new Strip(name, onPoint)]));
  for (const strip of strips.values()) strip.show(view);
}

/** Write one window's figures beside the curves. */
export function showEstimates(window) {
  for (const strip of strips.values()) strip.read(window);
}

class Strip {
  #name;
  #label = null;
  #slots = 1;
  #plot;
  #unfollow;
  #readout = h("div", { class: "readout" });
  #element;

  constructor(name, onPoint) {
    this.#name = name;
    const chart = h("div", { class: "chart", "aria-hidden": "true" });
    this.#element = h("div", { class: "beside" }, chart, this.#readout);
    byId("outcomes").append(this.#element);
    this.#plot = new uPlot(this.#options(chart.clientWidth), null, chart);
    this.#unfollow = follow(this.#plot, chart, onPoint);
  }

  remove() {
    this.#unfollow();
    this.#plot.destroy();
    this.#element.remove();
  }

  show({ windows, labels }) {
    this.#label = labels.get(this.#name) ?? null;
    this.#slots = slots(windows);
    const series = (figure) =>
      windows.map(({ outcomes }) =>
        outcomes.has(this.#name) ? figure(outcomes.get(this.#name)) : null,
      );
    this.#plot.setData([
      windows.map((_, i) => i + 0.5),
      series(({ interval }) => interval[1]),
      series(({ interval }) => interval[0]),
      series(({ reference }) => reference),
      series(({ estimate }) => estimate),
    ]);
  }

  read({ outcomes }) {
    const found = outcomes.get(this.#name);
    const figures = found ? [found.estimate, found.reference, ...found.interval] : [];
    const [estimate, reference, low, high] =
      this.#label === null ? apart(figures) : figures.map(percent);
    const meaning = this.#label === null ? "mean" : ["share of “", h("bdi", {}, this.#label), "”"];
    patch(
      this.#readout,
      h("h3", { class: "name" }, h("bdi", {}, this.#name), ", ", meaning),
      h("p", { class: "headline" }, h("strong", {}, estimate ?? "–")),
      found &&
        h(
          "dl",
          {},
          [h("dt", {}, "Interval"), h("dd", {}, `${low} to ${high}`)],
          [h("dt", {}, h("i", { class: "level" }), "Reference"), h("dd", {}, reference)],
        ),
    );
  }

  #options(width) {
    const label = (value) => (this.#label === null ? tick(value) : `${tick(100 * value)}%`);
    // A line cannot show a value that has no neighbour.
    const alone = (plot, series) => {
      const values = plot.data[series];
      const has = (i) => (values[i] ?? null) !== null;
      return [...values.keys()].filter((i) => has(i) && !has(i - 1) && !has(i + 1));
    };
    const line = (tone, more) => ({
      stroke: () => colour(tone),
      points: { show: false, filter: alone, size: 5, fill: () => colour(tone) },
      ...more,
    });
    return {
      width,
      height: HEIGHT,
      padding: [8, 0, 8, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => [0, this.#slots] },
        y: { range: (_, least, most) => padded(least ?? 0, most ?? 1) },
      },
      axes: [
        { show: false },
        {
          ...AXIS,
          size: GUTTER,
          space: 24,
          grid: { stroke: () => colour("line"), width: 1 },
          values: (_, splits) => splits.map(label),
        },
      ],
      series: [
        {},
        BOUND,
        BOUND,
        line("muted", { width: 1.5, dash: [5, 4] }),
        line("accent", { width: 2 }),
      ],
      bands: [{ series: [1, 2], fill: () => colour("accent-wash") }],
    };
  }
}

function padded(least, most) {
  const margin = 0.05 * (most - least || Math.abs(most) || 1);
  return [least - margin, most + margin];
}

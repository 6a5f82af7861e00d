// One column in the reference and in the latest rows, side by side.

import { byId, h, patch } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { link } from "./selection.js";

const SIDES = ["reference", "current"];
/** The characters of edge labels that fit under a histogram on a narrow screen. */
const LABEL_ROOM = 36;
const DISTANCES =
  "Each vector's distance from the reference's mean vector. A change of direction may not show.";

export function showDistribution({ monitor, columns, column, distribution }) {
  const choice = byId("column");
  patch(
    choice,
    columns.map((name) => h("option", { value: name }, name)),
  );
  if (choice.value !== column) choice.value = column;

  const { histogram, bars, current_rows, distances } = distribution;
  const reason = monitor.retain_rows ? "has no rows yet" : "keeps no rows: its retain_rows is 0";
  patch(
    byId("distribution"),
    distances && h("p", { class: "measure" }, DISTANCES),
    legend(distribution, monitor),
    !current_rows && h("p", { class: "quiet" }, `This monitor ${reason}.`),
    histogram.length ? [histogramOf(histogram), bars.map(footnote)] : barsOf(bars),
  );
}

const largest = (bins) => Math.max(...bins.flatMap((bin) => SIDES.map((side) => bin[side])));
const fill = (bin, side, top) => h("i", { class: side, "--share": bin[side] / top });
const footnote = (bin) => h("p", { class: "footnote" }, inWords(bin));
const inWords = (bin) =>
  `${bin.label}: ${percent(bin.reference)} of the reference, ${percent(bin.current)} now`;

function legend(distribution, { open_alarm }) {
  const rows = (side) => counted(distribution[`${side}_rows`], "row");
  const texts = {
    reference: ["Reference", rows("reference")],
    current: [open_alarm ? "Since the change" : "Current", `the latest ${rows("current")}`],
  };
  const entry = (side) => {
    const median = distribution[`${side}_median`];
    const [title, size] = texts[side];
    const facts = h("small", {}, size, median !== null && `, median ${number(median)}`);
    return h("p", {}, h("i", { class: side }), title, facts);
  };
  return h("div", { class: "legend" }, SIDES.map(entry));
}

function histogramOf(bins) {
  const top = largest(bins);
  const longest = Math.max(...bins.map(({ edge }) => edge?.length ?? 0));
  const every =
    [2, 4, 5, 10, 20].find((n) => (bins.length / n) * (longest + 2) <= LABEL_ROOM) ?? 20;
  const item = (bin, i) => {
    const last = i === bins.length - 1;
    const labelled = last || (i % every === 1 && i + every < bins.length);
    return h(
      "li",
      { title: inWords(bin), "aria-label": inWords(bin) },
      SIDES.map((side) => fill(bin, side, top)),
      labelled && h("span", { "aria-hidden": "true" }, last ? `≥ ${bin.edge}` : bin.edge),
    );
  };
  return h("ol", { class: "histogram" }, bins.map(item));
}

function barsOf(bins) {
  const top = largest(bins);
  const item = (bin) =>
    h(
      "li",
      {},
      h("span", { class: bin.special ? "name special" : "name", title: bin.label }, bin.label),
      SIDES.map((side) => [fill(bin, side, top), h("small", { title: side }, percent(bin[side]))]),
    );
  return h("ul", { class: "bars" }, bins.map(item));
}

byId("column").addEventListener("change", ({ target }) => {
  location.hash = link({ column: target.value });
});

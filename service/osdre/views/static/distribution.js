// One column in two sets of rows, side by side.

import { caption, h, name } from "./dom.js";
import { counted, percent, tick } from "./format.js";

const SIDES = ["reference", "current"];
/** The characters of edge labels that fit under a histogram on a narrow screen. */
const LABEL_ROOM = 34;
const DISTANCES =
  "Each vector's distance from the reference's mean vector. A change of direction may not show.";

/** `titles` name its two sides. */
export function distribution(data, titles = ["Reference", "Current"]) {
  const { histogram, bars, distances, lengths } = data;
  const inWords = (bin) =>
    `${bin.label}: ${percent(bin.reference)} → ${percent(bin.current)} of the rows`;
  const entry = (side, i) => {
    const size = h("small", {}, ` ${counted(data[`${side}_rows`], "row")}`);
    return h("span", { class: "key" }, h("i", { class: side }), titles[i], size);
  };
  return [
    distances && caption(DISTANCES),
    lengths && caption("Each text's length, in characters. A change of words may not show."),
    h("p", { class: "legend" }, SIDES.map(entry)),
    histogram.length
      ? [histogramOf(histogram, inWords), bars.map((bin) => caption(inWords(bin)))]
      : barsOf(bars, titles),
  ];
}

/** A small card of one column, with a line about it. */
export function tile(column, about, data, titles) {
  const parts = [h("h3", {}, name(column)), caption(about), data && distribution(data, titles)];
  return h("div", { class: "tile", "data-key": column }, parts);
}

const largest = (bins) => Math.max(...bins.flatMap((bin) => SIDES.map((side) => bin[side])));
const fill = (bin, side, top) => h("i", { class: side, "--share": bin[side] / top });

function histogramOf(bins, inWords) {
  const top = roundedUp(largest(bins));
  const moves = bins.map((bin) => Math.abs(bin.current - bin.reference));
  const mostChanged = moves.indexOf(Math.max(...moves));
  const longest = Math.max(...bins.map(({ edge }) => edge?.length ?? 0));
  const every =
    [2, 4, 5, 10, 20].find((n) => (bins.length / n) * (longest + 2) <= LABEL_ROOM) ?? 20;
  const item = (bin, i) => {
    const last = i === bins.length - 1;
    const labelled = last || (i % every === 1 && i + every < bins.length);
    return h(
      "li",
      { title: inWords(bin), "aria-label": inWords(bin), tabindex: i === mostChanged ? 0 : -1 },
      SIDES.map((side) => fill(bin, side, top)),
      labelled && h("span", { "aria-hidden": "true" }, last ? `≥ ${bin.edge}` : bin.edge),
    );
  };
  const level = (share) => h("small", {}, `${tick(100 * share)}%`);
  return h(
    "div",
    { class: "scaled" },
    h("div", { class: "levels", "aria-hidden": "true" }, [top, top / 2, 0].map(level)),
    h("ol", { class: "histogram", onkeydown: toNeighbour }, bins.map(item)),
  );
}

/** The least share from this one up that is round, and whose half is. */
function roundedUp(share) {
  const power = 10 ** Math.floor(Math.log10(share || 1));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((n) => n * power >= share) ?? 10);
}

function toNeighbour({ key, target }) {
  if (key === "ArrowLeft") target.previousSibling?.focus();
  if (key === "ArrowRight") target.nextSibling?.focus();
}

function barsOf(bins, titles) {
  const top = largest(bins);
  const item = (bin) =>
    h(
      "li",
      {},
      h("span", { class: bin.special && "special" }, name(bin.label)),
      SIDES.map((side, i) => [
        fill(bin, side, top),
        h("small", { title: titles[i] }, percent(bin[side])),
      ]),
    );
  return h("ul", { class: "bars" }, bins.map(item));
}

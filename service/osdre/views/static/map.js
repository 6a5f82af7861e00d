// KL over time, as colour: a strip for each column or segment, and a cell for each window.

import { caption, colour, h } from "./dom.js";
import { count, nats } from "./format.js";

/** Full colour takes at least this KL, so that noise stays pale. */
const LEAST_TOP = 0.5;

/** `part` is "columns" or "segments". `label` gives a strip's name, and `i` is the window read. */
export function map({ points, axis, i }, part, title, meaning, label) {
  const { total, strips } = points[part];
  if (!total) return null;
  const largest = (values) => values.reduce((a, b) => Math.max(a, b ?? 0), LEAST_TOP);
  const top = largest(strips.map(({ kl }) => largest(kl)));
  const row = (strip) => {
    const draw = [points, (track) => paint(track, strip.kl, top, axis)];
    const figure = h("span", { class: "figure" }, strip.kl[i] === null ? "–" : nats(strip.kl[i]));
    return h(
      "div",
      { class: "beside", "data-key": JSON.stringify([strip.column, strip.name]) },
      h("div", { class: "strip track", draw }),
      h("p", {}, label(strip), figure),
    );
  };
  const some = ` These are the ${strips.length} of ${count(total)} that moved most.`;
  const scale = h("span", { class: "scale" }, "0", h("i"), nats(top));
  return h(
    "div",
    { id: part, class: "map", "data-key": part },
    h("h3", {}, title),
    caption(meaning, strips.length < total && some, " ", scale),
    strips.map(row),
  );
}

/** Where windows share a pixel, the largest shows. One without a KL stays blank, as gaps do. */
function paint(track, kls, top, axis) {
  const { starts, ends, breaks } = axis;
  const width = Math.max(track.clientWidth, 1);
  const pixels = Array(width).fill(-1);
  kls.forEach((kl, i) => {
    const end = breaks.has(i) ? ends[i] : (starts[i + 1] ?? ends[i]);
    const left = Math.min(Math.round(axis.share(starts[i]) * width), width - 1);
    const right = Math.max(Math.round(axis.share(end - 1e-3) * width + 0.01), left + 1);
    for (let x = left; x < right; x++) pixels[x] = Math.max(pixels[x], kl ?? -1);
  });
  const canvas = h("canvas", { width, height: 1, "aria-hidden": "true" });
  const context = canvas.getContext("2d");
  // The root keeps a small drift visible beside a large one.
  for (const [tone, alpha] of [
    ["well", () => 1],
    ["heat", (kl) => Math.sqrt(kl / top)],
  ]) {
    context.fillStyle = colour(tone);
    pixels.forEach((kl, x) => {
      if (kl < 0) return;
      context.globalAlpha = alpha(kl);
      context.fillRect(x, 0, 1, 1);
    });
  }
  track.replaceChildren(canvas);
}

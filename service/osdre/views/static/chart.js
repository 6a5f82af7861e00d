// Lines over time or over rows, with a band and with marks. uPlot draws them.

import { colour, h } from "./dom.js";
import { tick, zoneName } from "./format.js";

/** The width of the axis of values. charts.css indents other tracks by as much. */
export const GUTTER = 52;
const FONT = "12px system-ui, sans-serif";
/** Past this many points, only those that a line cannot show get a dot. */
const MAX_DOTS = 80;
/** For each size of step in seconds: a tick's label, and its second line where a unit turns. */
const DATES = [
  [365 * 86400, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * 86400, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [0, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
];

const plots = new WeakMap();

/**
 * It is drawn again when `data` is another object. `describe` then gives:
 * - `x`, with the `range` of the axis, and whether it `isTime`;
 * - `lines`, each with `values`, a `tone`, perhaps `thin`, a `dash` or `dots`, or `only` dots;
 * - perhaps `breaks`, a set of the points after which no line goes on;
 * - perhaps a `band` of lows and highs, `marks` with `x` and `text` from left to right, a `format`
 *   for values, and a `top` that an axis from zero must reach.
 */
export function chart(data, height, attributes, describe) {
  const draw = (element) => {
    plots.get(element)?.destroy();
    const spec = withBreaks(describe());
    const bounds = spec.band?.toReversed() ?? [];
    const series = [spec.x, ...bounds, ...spec.lines.map(({ values }) => values)];
    plots.set(element, new uPlot(options(spec, element.clientWidth, height), series, element));
  };
  return h("div", {
    class: "chart track",
    "--height": `${height}px`,
    draw: [data, draw],
    ...attributes,
  });
}

/** A sample of a line, for a caption. */
export const key = (kind, text) => h("span", { class: "key" }, h("i", { class: kind }), text);

/** uPlot leaves a gap at a point without a value, so each break gets one. */
function withBreaks(spec) {
  const { x, band, lines, breaks } = spec;
  if (!breaks?.size) return spec;
  const spaced = (values, filler = () => null) =>
    values.flatMap((value, i) => (breaks.has(i) ? [value, filler(value)] : [value]));
  return {
    ...spec,
    x: spaced(x, (value) => value),
    band: band?.map((values) => spaced(values)),
    lines: lines.map((each) => ({ ...each, values: spaced(each.values) })),
  };
}

function options(spec, width, height) {
  const { range, isTime, lines, marks = [], format = tick, top } = spec;
  const axis = { font: FONT, stroke: colour("muted"), ticks: { show: false } };
  const bound = { width: 0, points: { show: false } };
  const values = isTime ? DATES : (_, splits) => splits.map(tick);
  const label = isTime ? {} : { label: "row", labelSize: 16, labelFont: FONT };
  const levels = { size: GUTTER, space: 28, grid: { stroke: colour("line"), width: 1 } };
  return {
    width,
    height,
    padding: [marks.length ? 20 : 8, 0, 0, 0],
    tzDate: (time) => uPlot.tzDate(new Date(1000 * time), zoneName()),
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: isTime, range: () => range },
      y: { range: (_, least, most) => padded(least ?? 0, most ?? 0, top) },
    },
    axes: [
      { ...axis, ...label, size: isTime ? 42 : 26, space: 80, values, filter: inside },
      { ...axis, ...levels, values: (_, splits) => splits.map(format) },
    ].map((each) => ({ grid: { show: false }, ...each })),
    series: [{}, ...(spec.band ? [bound, bound] : []), ...lines.map(line)],
    bands: spec.band ? [{ series: [1, 2], fill: colour("accent-wash") }] : [],
    hooks: { draw: [(plot) => mark(plot, marks)] },
  };
}

/** Without the ticks whose labels would run off the right edge. */
function inside(plot, splits) {
  const room = plot.width - GUTTER - 24;
  return splits.filter((x) => plot.valToPos(x, "x") < room);
}

function padded(least, most, top) {
  if (top !== undefined) return [0, Math.max(1.05 * most, top)];
  const margin = 0.05 * (most - least || Math.abs(most) || 1);
  return [least < 0 ? least - margin : Math.max(least - margin, 0), most + margin];
}

function line({ values, tone, thin, dash, dots, only }) {
  const has = (i) => (values[i] ?? null) !== null;
  const isDotted = only || (dots && values.length <= MAX_DOTS);
  const dotted = [...values.keys()].filter(
    (i) => has(i) && (isDotted || !(has(i - 1) || has(i + 1))),
  );
  const size = only && values.length <= MAX_DOTS ? 7 : 4.5;
  return {
    stroke: colour(tone),
    width: only ? 0 : thin || dash || values.length > 500 ? 1.25 : 2,
    dash: dash ? [5, 4] : [],
    points: { show: false, filter: dotted, size, width: 0, fill: colour(tone) },
  };
}

/** Marks whose labels would overlap share one, such as "2–5". */
function mark(plot, marks) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  ctx.save();
  const font = FONT.replace("12", 12 * scale);
  Object.assign(ctx, { font, textAlign: "left", textBaseline: "bottom" });
  const labelOf = (first, last, tone) => {
    const text = first.text === last.text ? first.text : `${first.text}–${last.text}`;
    const { width } = ctx.measureText(text);
    const left = Math.min((first.at + last.at - width) / 2, bbox.left + bbox.width - width);
    return { first, last, tone, text, left, right: left + width };
  };
  const labels = [];
  for (const { x, text, tone = "muted" } of marks) {
    const own = { text, at: Math.round(plot.valToPos(x, "x", true)) };
    ctx.fillStyle = colour(tone);
    ctx.fillRect(own.at - scale, bbox.top, scale, bbox.height);
    let label = labelOf(own, own, tone);
    while (labels.at(-1)?.right + 6 * scale > label.left) {
      const before = labels.pop();
      label = labelOf(before.first, own, label.tone === "muted" ? before.tone : label.tone);
    }
    labels.push(label);
  }
  for (const { text, left, tone } of labels) {
    ctx.fillStyle = colour(tone);
    ctx.fillText(text, left, bbox.top - 4 * scale);
  }
  ctx.restore();
}

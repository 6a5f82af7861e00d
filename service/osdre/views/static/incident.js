// What an incident is, and the evidence of it.

import { Axis, bisect, incidentSpan } from "./axis.js";
import { chart, key } from "./chart.js";
import { distribution } from "./distribution.js";
import { caption, card, facts, h, joined, name } from "./dom.js";
import { performance } from "./estimates.js";
import { status } from "./events.js";
import { excerpt } from "./excerpt.js";
import { count, moment, percent, tick, zoneName } from "./format.js";
import { versionTracks } from "./versions.js";

const KINDS = {
  values: "A column's values have moved further than they usually do.",
  missing: "The share of empty cells in a column has changed.",
  stuck: "One value has become far more common.",
  categories: "Categories have appeared, vanished or changed their shares.",
  relation: "A column no longer goes with the others as it did.",
  volume: "There are too few rows, or too many, or repeated ones.",
  schema: "Rows came in a form that the baseline does not have.",
  silence: "Rows stopped coming.",
  performance: "The watched model does worse than its traffic explains.",
  source: "The table or topic that rows come from cannot be read, or has lost some.",
  rule: "Rows break one of the monitor's rules. That never becomes normal.",
};

export const segmentName = ({ column, value }) => [name(column), " ", name(value)];

/** The values in whose rows an incident lies: its slice, or else its segment. */
const placeOf = ({ slice, segment }) => (slice?.length ? slice : segment ? [segment] : []);

/** Says which rows a chart of one `column` is of. That column's own value goes without saying. */
function within(values, column) {
  const others = values.filter((each) => each.column !== column);
  return others.length > 0 && [", within ", joined(others.map(segmentName))];
}

export function particulars(incident, byRows) {
  const { kind, column, start_time, start_row, end_time, note } = incident;
  const condition = (each, i) => [
    i > 0 && " and ",
    name(each.column),
    " is ",
    h("strong", {}, name(each.value)),
  ];
  const place = placeOf(incident);
  return [
    place.length > 0 && h("p", { class: "where" }, "In the rows where ", place.map(condition), "."),
    caption(
      KINDS[kind],
      incident.ending === "lasted" &&
        " It was not repaired, but went on for so long that it now counts as normal.",
      kind === "silence" && end_time === start_time && " The rows of that time came later.",
    ),
    facts([
      ["State", status(incident)],
      ["Kind", kind],
      column !== null && ["Column", name(column)],
      !byRows && ["Began", `${moment(start_time)} ${zoneName()}`],
      !byRows && end_time && ["Ended", moment(end_time)],
      byRows && ["From row", count(start_row)],
      note && ["Note", name(note)],
    ]),
  ];
}

/**
 * Each of the `readings` is a window's first row and time, then observed, expected, low, high. The
 * `layout` says whether windows are placed `by_time`, or have no times and are drawn `by_rows`.
 */
export function evidenceOf(incident, evidence, readings, layout) {
  const { distribution: sides, examples, is_beside_reference } = evidence;
  const titles = [is_beside_reference ? "Reference" : "The rows before", "Its first window"];
  return [
    readings.length > 0 && trace(incident, evidence, readings, layout),
    h(
      "div",
      { class: "pair" },
      sides &&
        card(
          "sides",
          ["Distribution of ", name(sides.column), within(placeOf(incident), sides.column)],
          distribution(sides, titles),
        ),
      examples &&
        card(
          "examples",
          "Example rows",
          excerpt(examples, "Example rows", "Rows of its first window that show it."),
        ),
    ),
  ];
}

/** The evidence of a `performance` incident: the metrics in the `points` around its first window. */
export function lossOf(incident, points) {
  const { segment } = incident;
  const axis = new Axis(points);
  const i = axis.windowAt(incidentSpan(incident, points)[0]);
  const view = { points, axis, i };
  const isOfVersion = points.versions.series.some(({ value }) => value === segment?.value);
  const marked = { class: "pointed", "--at": axis.share((axis.starts[i] + axis.ends[i]) / 2) };
  return card(
    "trace",
    "Around the window that showed it",
    h(
      "div",
      marked,
      isOfVersion && versionTracks(view, "loss-versions"),
      segment && caption("The charts below are of all rows, not of ", segmentName(segment), " alone."),
      performance(view, "loss"),
    ),
  );
}

/** A reading of a share, as one of all the other rows. */
function complement([row, time, observed, expected, low, high]) {
  return [row, time, 1 - observed, 1 - expected, 1 - high, 1 - low];
}

function trace(incident, { quantity, is_share, is_complement, traced }, readings, layout) {
  const drawn = is_complement ? readings.map(complement) : readings;
  const [rows, times, observed, expected, low, high] = drawn[0].map((_, j) =>
    drawn.map((each) => each[j]),
  );
  const { x, isTime, start, began } = layout.by_time
    ? alongTime(incident, times)
    : alongRows(incident, rows, times, layout.by_rows);
  const [left, right] = [Math.min(x[0], start), Math.max(x.at(-1), start)];
  const margin = (right - left) / 50 || 1;
  const written = is_share ? percent : (value) => count(Math.round(value));
  const [came, from, to] = [observed, low, high].map((each) => written(each.at(began)));
  const isReplaced = layout.by_time && !rows.includes(incident.start_row);
  const summary = isReplaced
    ? "The rows of its first window have been replaced since."
    : `In its first window ${came}, where ${from} to ${to} was expected.`;
  // A monitor's first windows allow for anything, and would flatten the rest.
  const ceiling = 1.2 * Math.max(...observed, ...expected, ...high.slice(began));
  const isOutside = (value, i) => i >= began && (value < low[i] || value > high[i]);
  const { column, segment } = traced ?? incident;
  return card(
    "trace",
    [
      column !== null && [name(column), ": "],
      is_share ? [name(quantity), ", as a share"] : "Rows in each period",
      within(segment ? [segment] : [], column),
    ],
    caption(
      `${summary} `,
      key("line", "What came"),
      key("dashed", "The forecast"),
      key("band", "The usual range around it"),
      key("dot bad", "Outside it, since the incident began"),
    ),
    chart(readings, 240, { role: "img", "aria-label": summary }, () => ({
      x,
      range: [left - margin, right + margin],
      isTime,
      breaks: new Set(isReplaced && x[began] !== start ? [began - 1] : []),
      band: [low, high.map((value) => Math.min(value, ceiling))],
      lines: [
        { values: expected, tone: "muted", dash: true },
        { values: observed, tone: "accent", dots: true },
        {
          values: observed.map((value, i) => (isOutside(value, i) ? value : null)),
          tone: "bad",
          only: true,
        },
      ],
      format: is_share ? (value) => `${tick(100 * value)}%` : tick,
      marks: [{ x: start, text: "began", tone: "bad" }],
    })),
  );
}

/** Each reading's `x`, that of the incident's `start`, and the index of the reading it `began` at. */
function alongTime({ start_time }, times) {
  const start = Date.parse(start_time) / 1000;
  return { x: times, isTime: true, start, began: bisect(times.length, (i) => times[i] < start) };
}

/** The same for windows of rows, whose times may be out of order. */
function alongRows({ start_row }, rows, times, by_rows) {
  const sizes = rows.map(() => 1);
  const axis = new Axis({ start_row: rows, rows: sizes, start: times, end: times, by_rows });
  const x = rows.map((row) => axis.x(row + 1));
  const began = rows.findLastIndex((row) => row <= start_row);
  return { x, isTime: axis.isTime, start: x.at(began), began };
}

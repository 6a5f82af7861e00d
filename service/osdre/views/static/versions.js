// The versions of a watched model, side by side: in one set of rows, and over time.

import { key } from "./chart.js";
import { caption, facts, h, name, quiet, table } from "./dom.js";
import { beside, metricName } from "./estimates.js";
import { apart, count, nats, percent, tick } from "./format.js";

const TONES = ["accent", "heat", "good", "text"];

/** A row for each version: its share, what differs in its rows, and its metrics on the labels. */
export function versionsTable(versions) {
  const total = versions.reduce((sum, { rows }) => sum + rows, 0);
  const metrics = [...new Set(versions.flatMap(({ performance }) => Object.keys(performance)))];
  const row = ({ value, rows, kl, columns, performance }) => {
    const labels = Math.max(0, ...Object.values(performance).map((each) => each.labelled_rows));
    const changes = columns
      .filter(({ change }) => change)
      .map(({ name: column, change }) => h("p", {}, name(column), ": ", name(change)));
    const cells = [
      name(value),
      [count(rows), h("small", {}, percent(rows / total))],
      ...(metrics.length ? [count(labels)] : []),
      ...metrics.map((metric) => figure(performance[metric])),
      kl === null ? "too few rows" : nats(kl),
      changes.length ? changes : quiet("nothing"),
    ];
    return [value, cells];
  };
  const measured = metrics.length ? ["Labels", ...metrics.map(metricName)] : [];
  return h(
    "div",
    { class: "stack versions" },
    caption("Each version on the rows that it answered. Its KL is from the reference."),
    table("Versions", ["Version", "Rows", ...measured, "KL", "What differs"], versions.map(row)),
  );
}

/** The metric on the labels or, until some have come, its estimate. */
function figure(metric) {
  const [[realised], [estimate]] = [metric?.realised, metric?.estimate].map((x) => apart([x ?? null]));
  return realised ?? (estimate ? [estimate, h("small", {}, "estimated")] : "–");
}

/** Each version's share of the rows and its first metric, under the timeline. */
export function versionTracks(view, id = "versions") {
  const { metric, total, series } = view.points.versions;
  if (!total) return null;
  const legend = series.map(({ value }, j) => key(`line ${TONES[j]}`, name(value)));
  const hasLabels = series.some(({ realised }) => realised.some((value) => value !== null));
  const share = (value) => `${tick(100 * value)}%`;
  return h(
    "div",
    { id, class: "estimates", "data-key": id },
    h("h3", {}, "Versions of the watched model"),
    caption(legend, series.length < total && `These are the latest of ${count(total)}.`),
    track(view, "share", "Share of the rows", percent, { top: 1, format: share }),
    hasLabels &&
      track(view, "realised", `${metricName(metric)} on the labels`, (x) => apart([x])[0], {}),
  );
}

function track(view, field, title, inWords, scale) {
  const { series } = view.points.versions;
  const lines = series.map((each, j) => ({ values: each[field], tone: TONES[j] }));
  const pair = ({ value, [field]: values }) =>
    values[view.i] !== null && [name(value), inWords(values[view.i])];
  const figures = [h("h3", {}, title), facts(series.map(pair))];
  return beside(view, field, () => ({ lines, ...scale }), figures);
}

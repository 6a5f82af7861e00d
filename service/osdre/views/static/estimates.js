// Figures that go with each window's KL: the context's, the watched model's, and outcomes.

import { chart, key } from "./chart.js";
import { badge, caption, facts, h, name } from "./dom.js";
import { apart, count, counted, nats, percent, tick } from "./format.js";

const HEIGHT = 150;
const METRICS = { roc_auc: "AUROC", f1: "F1", mae: "MAE", rmse: "RMSE" };
const ERRORS = ["mae", "rmse"];
/** What a window's labels show, by the code that views/timeline.py gives it. */
const FINDINGS = [
  ["", "Too few labels", "are too few to judge the model by."],
  ["good", "No clear loss", "show no clear loss beside what was expected of those very rows."],
  ["", "Perhaps worse", "fall short of what was expected of those rows, but that may be chance."],
  ["bad", "Worse", "show a loss that the traffic does not explain."],
];
const WORSE = 3;

export const metricName = (metric) =>
  Object.hasOwn(METRICS, metric) ? METRICS[metric] : metric[0].toUpperCase() + metric.slice(1);
export const outcomeName = (outcome, label) => [
  name(outcome),
  label === null ? ", mean" : [", share of “", name(label), "”"],
];

export function context(view) {
  const { context_kl: values } = view.points;
  if (!values) return null;
  const describe = () => ({ lines: [{ values, tone: "accent" }], top: 0.2 });
  const kl = values[view.i] === null ? null : nats(values[view.i]);
  return part(
    "context",
    "Context",
    "How far the context itself has moved. That is no drift: all the figures above allow for it.",
    beside(view, "context", describe, readout("Its KL", kl, [])),
  );
}

export function performance(view, id = "performance") {
  const { metrics, labelled_rows } = view.points;
  if (!metrics.length) return null;
  const meaning = [
    key("line", "Estimated for all rows, with a 90% interval"),
    key("dashed", "In the reference"),
    labelled_rows && [
      key("dot", "Realised on the rows with labels"),
      key("dot expected", "Expected of those rows"),
      key("dot bad", "The model is clearly worse"),
    ],
  ];
  const charts = metrics.map((each) => estimate(view, each, `${metricName(each.name)}, estimated`));
  return part(id, "The watched model", meaning, [finding(view), charts]);
}

/** In words: whether a window's labels show a worse model, and whether its traffic is harder. */
function finding({ points, i }) {
  const labels = points.labelled_rows?.[i];
  const [tone, title, words] = labels ? FINDINGS[points.label_findings[i]] : ["", "No labels"];
  const isHarder = ({ name: metric, reference, low, high }) =>
    reference[i] !== null &&
    low[i] !== null &&
    (ERRORS.includes(metric) ? low[i] > reference[i] : high[i] < reference[i]);
  const harder = points.metrics.find(isHarder);
  const [before, now] = harder ? apart([harder.reference[i], harder.estimate[i]]) : [];
  const cause = points.versions.total > 1 ? "a worse version, or concept drift" : "concept drift";
  return h(
    "p",
    { class: "finding" },
    badge(tone, title),
    labels
      ? `This window has ${counted(labels, "label")} for ${counted(points.rows[i], "row")}. They ${words}`
      : "Until this window's labels come, its figures show only what the traffic does.",
    labels > 0 && points.label_findings[i] === WORSE && ` That is ${cause}.`,
    harder &&
      ` The traffic is harder: that alone takes ${metricName(harder.name)} from ${before} to ${now}.`,
  );
}

export function outcomes(view) {
  const meaning = [
    "Estimated without labels, with a 90% interval. ",
    "That assumes that the outcome, given the columns, has not changed.",
  ];
  const titled = (each) => estimate(view, each, outcomeName(each.name, each.label));
  const charts = view.points.outcomes.map(titled);
  return charts.length > 0 && part("outcomes", "Outcomes", meaning, charts);
}

function part(id, title, meaning, charts) {
  const attributes = { id, class: "estimates", "data-key": id };
  return h("div", attributes, h("h3", {}, title), caption(meaning), charts);
}

function estimate(view, series, title) {
  const { points, i } = view;
  const isShare = series.label !== null;
  const dots = (tone, values) => ({ values, tone, only: true });
  // A worse model may still gain in one of its metrics.
  const gains = (x, expected = null) =>
    expected !== null && (ERRORS.includes(series.name) ? x < expected : x > expected);
  const isLoss = (x, j) => points.label_findings?.[j] === WORSE && !gains(x, series.expected?.[j]);
  const where = (isWorse) => series.realised.map((x, j) => (isLoss(x, j) === isWorse ? x : null));
  const describe = () => ({
    band: [series.low, series.high],
    lines: [
      { values: series.reference, tone: "muted", dash: true },
      { values: series.estimate, tone: "accent" },
      ...(series.expected ? [dots("reference", series.expected)] : []),
      ...(series.realised ? [dots("text", where(false)), dots("bad", where(true))] : []),
    ],
    format: isShare ? (value) => `${tick(100 * value)}%` : tick,
  });
  const figures = ["estimate", "low", "high", "reference", "realised", "expected"].map(
    (field) => series[field]?.[i] ?? null,
  );
  const [estimated, low, high, reference, realised, expected] = isShare
    ? figures.map((value) => (value === null ? null : percent(value)))
    : apart(figures);
  const pairs = [
    low && ["Interval", `${low} to ${high}`],
    reference && ["Reference", reference],
    realised && ["Labels", count(points.labelled_rows[i])],
    realised && ["Realised", realised],
    expected && ["Expected of those rows", expected],
  ];
  return beside(view, series.name, describe, readout(title, estimated, pairs));
}

function readout(title, headline, pairs) {
  return [
    h("p", { class: "headline" }, h("span", {}, title), h("strong", {}, headline ?? "–")),
    facts(pairs),
  ];
}

/** A chart along the timeline's axis, with the `figures` of the chosen window at its side. */
export function beside({ points, axis }, id, describe, figures) {
  const { middles: x, range, isTime, breaks } = axis;
  const drawn = () => ({ x, range, isTime, breaks, ...describe() });
  return h(
    "div",
    { class: "beside", "data-key": id },
    chart(points, HEIGHT, { "aria-hidden": "true" }, drawn),
    h("div", { class: "readout" }, figures),
  );
}

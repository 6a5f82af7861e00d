// Figures that go with each window's KL: the context's, the watched model's, and outcomes.

import { chart, key } from "./chart.js";
import { caption, facts, h, name } from "./dom.js";
import { apart, nats, percent, tick } from "./format.js";

const HEIGHT = 110;
const METRICS = { roc_auc: "AUROC", f1: "F1", mae: "MAE", rmse: "RMSE" };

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
    beside(view, "context", describe, "Its KL", kl, []),
  );
}

export function performance(view) {
  const { metrics } = view.points;
  const meaning = [
    key("line", "Estimated without labels, with a 90% interval"),
    key("dot realised", "Realised, where labels have come"),
    key("dashed", "In the reference"),
  ];
  const charts = metrics.map((each) => estimate(view, each, `${metricName(each.name)}, estimated`));
  return charts.length > 0 && part("performance", "The watched model", meaning, charts);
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
  const isShare = series.label !== null;
  const describe = () => ({
    band: [series.low, series.high],
    lines: [
      { values: series.reference, tone: "muted", dash: true },
      { values: series.estimate, tone: "accent" },
      { values: series.realised, tone: "heat", only: true },
    ],
    format: isShare ? (value) => `${tick(100 * value)}%` : tick,
  });
  const figures = ["estimate", "low", "high", "realised", "reference"].map(
    (f) => series[f][view.i],
  );
  const [estimated, low, high, realised, reference] = isShare
    ? figures.map((value) => (value === null ? null : percent(value)))
    : apart(figures);
  return beside(view, series.name, describe, title, estimated, [
    low && ["Interval", `${low} to ${high}`],
    realised && ["Realised", realised],
    reference && ["Reference", reference],
  ]);
}

function beside({ points, axis, dated }, id, describe, title, headline, pairs) {
  const { middles, range, isTime, breaks } = axis;
  const shared = { x: middles, range, isTime, breaks, bare: !dated };
  return h(
    "div",
    { class: "beside", "data-key": id },
    chart(points, HEIGHT + (dated ? 50 : 0), { "aria-hidden": "true" }, () => ({
      ...shared,
      ...describe(),
    })),
    h(
      "div",
      { class: "readout" },
      h("p", { class: "headline" }, h("span", {}, title), h("strong", {}, headline ?? "–")),
      facts(pairs),
    ),
  );
}

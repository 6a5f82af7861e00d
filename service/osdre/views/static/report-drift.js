// The report of one table beside a reference.

import { tile } from "./distribution.js";
import { badge, caption, card, facts, h, joined, name, quiet, remark, table } from "./dom.js";
import { metricName, outcomeName } from "./estimates.js";
import { blamed } from "./excerpt.js";
import { apart, count, counted, nats, pValue, percent } from "./format.js";
import { segmentName } from "./incident.js";
import { brokenRules } from "./rules.js";
import { KL } from "./timeline.js";
import { versionsTable } from "./versions.js";

const AT_ONCE = 24;

let shown = AT_ONCE;
let wanted = "";

export function driftReport(data, show) {
  const { drift } = data;
  return [
    drift.broken_rules && card("rules", "Broken rules", brokenRules(drift.broken_rules)),
    figures(data),
    drift.performance && performance(data),
    drift.versions && card("versions", "Versions of the model", versionsTable(drift.versions)),
    columns(data, show),
    drift.segments && segments(data),
    data.blamed && card("blame", "Rows to blame", blamed(data.blamed)),
    drift.outcomes && outcomes(drift.outcomes, new Map(data.outcome_labels)),
  ];
}

function figures({ drift, given }) {
  return card(
    "figures",
    "In figures",
    facts([
      ["KL", `${nats(drift.kl)} nats`],
      ["95% interval", drift.kl_interval.map(nats).join(" to ")],
      ["p-value", pValue(drift.p_value)],
      ["Rows", count(drift.rows)],
      "context_kl" in drift && ["KL of the context", nats(drift.context_kl)],
      drift.outside_rows && ["Rows outside the context", count(drift.outside_rows)],
      "mean_log_ratio" in drift && ["Mean log-ratio", drift.mean_log_ratio.toFixed(3)],
    ]),
    caption(
      `${KL} The p-value is how often chance alone looks this different.`,
      given.length > 0 && [
        " Each figure is given ",
        joined(given.map(name)),
        ", but the distributions below are of all rows.",
      ],
    ),
    drift.warnings.map(remark),
  );
}

function columns({ drift, distributions, given }, show) {
  const byName = new Map(distributions.map((each) => [each.column, each]));
  const about = new Map(
    drift.columns.map(({ name: column, kl, change }) => [
      column,
      [`KL ${nats(kl)}`, change && [" · ", h("strong", {}, name(change))]],
    ]),
  );
  const aside = (column) =>
    given.includes(column) ? "Part of the context" : "Compared only within each version";
  const all = [...new Set([...about.keys(), ...byName.keys()])];
  const matching = all.filter((column) => column.toLowerCase().includes(wanted));
  const oninput = ({ target }) => {
    wanted = target.value.toLowerCase();
    show();
  };
  const onclick = () => {
    shown += 4 * AT_ONCE;
    show();
  };
  const more = matching.length - shown;
  return card(
    "columns",
    `${counted(all.length, "column")}, the most changed first`,
    all.length > AT_ONCE &&
      h("input", {
        type: "search",
        placeholder: "Filter",
        "aria-label": "Filter columns",
        oninput,
      }),
    h(
      "div",
      { class: "tiles" },
      matching
        .slice(0, shown)
        .map((column) =>
          tile(column, about.get(column) ?? aside(column), byName.get(column)),
        ),
    ),
    !matching.length && quiet("No name matches."),
    more > 0 && h("button", { onclick }, `Show more of the other ${count(more)}`),
  );
}

function segments({ drift, of_segments }) {
  const changes = (each) =>
    each.columns
      .filter(({ change }) => change)
      .map(({ name: column, change }) => h("p", {}, name(column), ": ", name(change)));
  const row = (each, i) => [
    i,
    [
      segmentName(each),
      count(each.rows),
      nats(each.kl),
      pValue(each.p_value),
      each.drifted ? [badge("warn", "Drifted"), changes(each)] : "Not drifted",
    ],
  ];
  const drawn = (data, i) =>
    data && h("div", {}, tile(data.column, ["Within ", segmentName(drift.segments[i])], data));
  return card(
    "segments",
    "Segments",
    caption("Each beside the same segment of the reference. The p-values allow for their number."),
    table("Segments", ["Segment", "Rows", "KL", "p-value", "Verdict"], drift.segments.map(row)),
    h("div", { class: "tiles" }, of_segments.map(drawn)),
  );
}

/** Whether the model is worse on the rows that have labels than was expected of those very rows. */
function onItsLabels({ realised, concept_change, concept_p_value: p, loss_p_value }, alpha) {
  if (realised === null || concept_change === null || p === null) return "Cannot say";
  if (loss_p_value < alpha) return badge("bad", "Worse");
  return p < alpha ? "No clear loss" : "As expected";
}

function performance({ drift, alpha }) {
  const metrics = Object.entries(drift.performance);
  const labels = Math.max(...metrics.map(([, each]) => each.labelled_rows));
  const ofAllRows = ([metric, each]) => {
    const figures = apart([each.reference, each.estimate, ...(each.interval ?? [])]);
    const [reference, estimate, low, high] = figures;
    return row(metric, [reference, estimate, low && `${low} to ${high}`]);
  };
  const ofLabelled = ([metric, each]) => {
    const { realised, concept_change: change, concept_p_value: p } = each;
    const expected = realised === null || change === null ? null : realised - change;
    const figures = [...apart([realised, expected]), p === null ? null : pValue(p)];
    return row(metric, [onItsLabels(each, alpha), ...figures]);
  };
  const row = (metric, cells) => [metric, [metricName(metric), ...cells.map((x) => x ?? "–")]];
  return card(
    "performance",
    "The watched model",
    caption("An estimate needs no labels: it is what the change of traffic alone does to the metric."),
    table("Metrics", ["Metric", "Reference", "Estimate", "90% interval"], metrics.map(ofAllRows)),
    labels > 0 && [
      h("h3", {}, `On the ${count(labels)} of ${counted(drift.rows, "row")} that have labels`),
      caption(
        "These rows may be harder or easier than the rest, so each figure is set beside what was ",
        "expected of these very rows. A gap is concept drift: the label's link to the columns has changed.",
      ),
      table(
        "Metrics on the labelled rows",
        ["Metric", "Verdict", "Realised", "Expected", "p-value"],
        metrics.map(ofLabelled),
      ),
    ],
  );
}

function outcomes(estimates, labels) {
  const row = ([outcome, each]) => {
    const label = labels.get(outcome) ?? null;
    const numbers = [each.reference, each.estimate, ...each.interval];
    const [reference, estimate, low, high] = label === null ? apart(numbers) : numbers.map(percent);
    return [outcome, [outcomeName(outcome, label), reference, estimate, `${low} to ${high}`]];
  };
  return card(
    "outcomes",
    "Outcomes",
    caption("These assume that the outcome, given the columns, has not changed."),
    table(
      "Outcomes",
      ["Outcome", "Reference", "Estimate", "90% interval"],
      Object.entries(estimates).map(row),
    ),
  );
}

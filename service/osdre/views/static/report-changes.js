// The report of a sequence's change points.

import { link } from "./address.js";
import { chart, key } from "./chart.js";
import { distribution } from "./distribution.js";
import { caption, card, facts, h, joined, name, quiet, remark, table } from "./dom.js";
import { columnNames } from "./events.js";
import { apart, count, moment, nats, pValue, tick, useZone } from "./format.js";

const KINDS = {
  level: "A step to a new level",
  slope: "A change of slope",
  spread: "A wider or narrower spread",
  shape: "A new shape, at a like level and spread",
  missing: "More or fewer missing values",
  categories: "Other shares of the categories",
  relation: "A new relation between columns",
};

/** A chart reaches so many heights of its band past the band. A spike would flatten the rest. */
const SPIKE_ROOM = 2;

export function changesReport({ result, overview, places, timezone, close_ups, distributions }) {
  useZone(timezone);
  const isTime = timezone !== null;
  const changes = result.changepoints.map((point, i) => ({
    ...point,
    number: i + 1,
    x: places[i],
    when: isTime ? moment(1000 * places[i]) : `row ${count(point.row)}`,
  }));
  const whole = (curve) =>
    h(
      "div",
      { class: "tile" },
      h("h3", {}, name(curve.name)),
      charts(curve, overview, changes, isTime, 170),
    );
  const closeUp = (i) => (j) =>
    charts(close_ups[i].curves[j], close_ups[i], changes, isTime, 190);
  return [
    changes.length > 1 && card("changes", "The changes", list(changes)),
    card(
      "curves",
      isTime ? `Over time, in ${timezone}` : "Along the rows",
      caption(
        key("line", "The median of neighbouring rows"),
        key("band", "The middle 80% of them"),
        overview.curves.some(({ extremes }) => extremes.length) && [
          key("band faint", "The least and the greatest"),
          key("dot heat", "A spike that leaves the chart"),
        ],
        "A gap has no rows or no values. ",
        changes.length > 0 &&
          "Numbered lines are the changes, in red where the column moved. Each is shown close " +
            "up below, where KL says how far the rows after it are from those before.",
      ),
      overview.curves.filter(({ middle, missing }) => middle.length || missing.length).map(whole),
      result.warnings.map(remark),
    ),
    changes.map((each, i) => change(each, distributions[i] ?? [], closeUp(i))),
  ];
}

function list(changes) {
  const toChange = (change) => ({ href: link({ change }), "data-show": `change-${change}` });
  const row = ({ number, when, kind, columns }) => [
    number,
    [
      h("a", toChange(number), `${number}. At ${when}`),
      [columnNames(columns.map((each) => each.name)), kind && h("small", {}, KINDS[kind])],
    ],
  ];
  return table("Changes", ["Change", "What moved"], changes.map(row));
}

/** A column's values and, if it has any, its share of missing ones. */
function charts(curve, { stretches, ends, breaks }, changes, isTime, height) {
  const { category, middle, extremes, missing } = curve;
  const marks = changes
    .filter(({ x }) => ends[0] <= x && x <= ends[1])
    .map(({ x, number, columns }) => ({
      x,
      text: String(number),
      tone: columns.some((each) => each.name === curve.name) ? "bad" : "muted",
    }));
  const drawn = (what, own, describe) =>
    chart(curve, own, { role: "img", "aria-label": `${curve.name}: ${what}` }, () => ({
      x: stretches,
      range: ends,
      isTime,
      breaks: new Set(breaks),
      marks,
      ...describe(),
    }));
  const shares = (values) => ({
    lines: [{ values, tone: "accent", thin: true }],
    format: (value) => `${tick(100 * value)}%`,
  });
  const known = extremes.flat().filter((value) => value !== null);
  const [least, most] = known.length ? apart([Math.min(...known), Math.max(...known)]) : [];
  return [
    category !== null && caption("Share of “", name(category), "”"),
    least && caption(`From ${least} to ${most}`),
    middle.length > 0 &&
      drawn("its values", height, () => (category === null ? numbers(curve) : shares(middle))),
    missing.length > 0 && [
      caption("Share of missing values"),
      drawn("its missing values", 120, () => ({ ...shares(missing), top: 0.01 })),
    ],
  ];
}

function numbers({ middle, band, extremes }) {
  const lines = [{ values: middle, tone: "accent", thin: true }];
  if (!extremes.length) return { band, lines };
  const known = band.flat().filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const room = SPIKE_ROOM * (high - low) || Infinity;
  const kept = (value) =>
    value === null ? null : Math.min(Math.max(value, low - room), high + room);
  const spikes = (values) => ({
    values: values.map((value) => (kept(value) === value ? null : kept(value))),
    tone: "heat",
    only: true,
  });
  const edge = (values) => ({ values: values.map(kept), tone: "reference", thin: true });
  return { band, lines: [...extremes.map(edge), ...lines, ...extremes.map(spikes)] };
}

function change(point, distributions, closeUp) {
  const column = (data, i) => {
    const { kl, change: words } = point.columns[i];
    const about = [`KL ${nats(kl)}`, words && [" · ", h("strong", {}, name(words))]];
    return h(
      "div",
      { class: "tile close-up", "data-key": data.column },
      h("div", {}, h("h3", {}, name(data.column)), caption(about), closeUp(i)),
      h("div", {}, distribution(data, ["Before", "After"])),
    );
  };
  const others = point.columns.slice(distributions.length).map((each) => name(each.name));
  return card(
    `change-${point.number}`,
    `Change ${point.number}, at ${point.when}`,
    facts([
      "time" in point && ["Time, as given", name(String(point.time))],
      "time" in point && ["Row", count(point.row)],
      point.kind && ["Kind", KINDS[point.kind]],
      ["KL", `${nats(point.kl)} nats`],
      ["p-value", pValue(point.p_value)],
    ]),
    distributions.map(column),
    others.length > 0 && quiet(distributions.length ? "Also moved: " : "Moved: ", joined(others)),
  );
}

// The report of a backtest: its timeline, its incidents, and the evidence of the chosen one.

import { chosen, go } from "./address.js";
import { alarmSpan, bisect, incidentSpan, placesOf } from "./axis.js";
import { card, h, name, quiet } from "./dom.js";
import { lists } from "./events.js";
import { evidenceOf, particulars } from "./incident.js";
import { plantedFaults } from "./sensitivity.js";
import { timeline } from "./timeline.js";

/** On each side of a date that is jumped to. */
const AROUND = 50;

export function backtestReport({ points: all, evidence, planted }) {
  const { from, to, incident: id } = chosen();
  const jump = (time) => {
    const i = all.end.findIndex((end) => end > time);
    const at = i < 0 ? all.end.length - 1 : i;
    const { starts } = placesOf(all);
    const [first, end] = [-AROUND, AROUND].map((step) => starts[at + step] ?? null);
    go({ from: first, to: end, blame: `window-${all.start_row[at]}` });
  };
  const points = stretch(all, from ?? -Infinity, to ?? Infinity);
  const incident =
    id === null
      ? all.incidents.findLast(({ muted }) => !muted)
      : all.incidents.find((each) => each.id === id);
  const [, found, readings] = evidence.find(([own]) => own === incident?.id) ?? [];
  return [
    timeline(points, jump),
    lists(points),
    h(
      "div",
      { id: "incident", class: "stack", tabindex: -1 },
      id !== null && !incident && quiet(`There is no incident ${id}.`),
      incident &&
        card(
          "particulars",
          [`Incident ${incident.id}: `, name(incident.change)],
          particulars(incident, all.by_rows),
        ),
      found && evidenceOf(incident, found, readings, all),
    ),
    planted && plantedFaults(planted),
  ];
}

function stretch(all, from, to) {
  const { start_row } = all;
  const { starts, ends } = placesOf(all);
  const before = (place) => bisect(starts.length, (i) => starts[i] < place);
  const first = Math.max(before(Math.min(from + 1, to)) - 1, 0);
  const end = Math.max(before(to), first + 1);
  const isSeries = (value) => Array.isArray(value) && value.length === start_row.length;
  const cut = (series) =>
    Object.fromEntries(
      Object.entries(series).map(([key, value]) => [
        key,
        isSeries(value) ? value.slice(first, end) : value,
      ]),
    );
  const strips = (map) => ({ ...map, strips: map.strips.map(cut) });
  const overlaps = ([start, stop]) => start < to && stop >= from;
  const points = cut(all);
  return {
    ...points,
    windows: Math.round((all.windows * points.start_row.length) / start_row.length),
    bounds: { first: starts[0], latest: ends.at(-1), last: ends.at(-1) },
    until: Math.min(to, ends.at(-1)),
    latest_row: start_row.at(-1),
    baselines: all.baselines,
    columns: strips(all.columns),
    segments: strips(all.segments),
    versions: { ...all.versions, series: all.versions.series.map(cut) },
    metrics: all.metrics.map(cut),
    outcomes: all.outcomes.map(cut),
    alarms: all.alarms.filter((each) => overlaps(alarmSpan(each, all))),
    incidents: all.incidents.filter((each) => overlaps(incidentSpan(each, all))),
  };
}

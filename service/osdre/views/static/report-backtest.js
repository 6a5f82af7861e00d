// The report of a backtest: its timeline, its incidents, and the evidence of the chosen one.

import { chosen, go } from "./address.js";
import { Axis, alarmSpan, bisect, incidentSpan, placesOf } from "./axis.js";
import { card, h, name, quiet } from "./dom.js";
import { lists } from "./events.js";
import { useZone } from "./format.js";
import { evidenceOf, lossOf, particulars } from "./incident.js";
import { plantedFaults } from "./sensitivity.js";
import { chosenPlace, timeline } from "./timeline.js";

/** On each side of a date that is jumped to, and of a loss. */
const AROUND = 50;

export function backtestReport({ points: all, evidence, planted, timezone }) {
  useZone(timezone);
  const { from, to, incident: id } = chosen();
  const jump = (time) => {
    const i = all.end.findIndex((end) => end > time);
    const at = i < 0 ? all.end.length - 1 : i;
    const [first, end] = around(all, at);
    go({ from: first, to: end, incident: null, blame: `window-${all.start_row[at]}` });
  };
  const points = stretch(all, from ?? -Infinity, to ?? Infinity);
  const isUnknown = id !== null && !all.incidents.some((each) => each.id === id);
  const incident = !isUnknown && (points.incidents.find((it) => it.id === id) ?? nearest(points));
  const [, found, readings] = evidence.find(([own]) => own === incident?.id) ?? [];
  return [
    timeline(points, jump),
    lists(points),
    h(
      "div",
      { id: "incident", class: "stack", tabindex: -1 },
      isUnknown && quiet(`There is no incident ${id}.`),
      incident &&
        card(
          "particulars",
          [`Incident ${incident.id}: `, name(incident.change)],
          particulars(incident, all.by_rows),
        ),
      found && evidenceOf(incident, found, readings, all),
      incident?.kind === "performance" && lossOf(incident, stretchOf(incident, all)),
    ),
    planted && plantedFaults(planted),
  ];
}

/** The places that bound the windows near window `i`. Null is an end of the backtest. */
function around(all, i) {
  const { starts } = placesOf(all);
  return [-AROUND, AROUND].map((step) => starts[i + step] ?? null);
}

/** The windows near an incident's first. */
function stretchOf(incident, all) {
  const [from, to] = around(all, new Axis(all).windowAt(incidentSpan(incident, all)[0]));
  return stretch(all, from ?? -Infinity, to ?? Infinity);
}

/** Of the incidents in view that page, the nearest to the chosen window, or else the latest. */
function nearest(points) {
  const paging = points.incidents.filter(({ muted }) => !muted).reverse();
  const place = chosenPlace(points, placesOf(points));
  if (place === undefined) return paging[0];
  const distance = (incident) => {
    const [first, end] = incidentSpan(incident, points);
    return Math.max(first - place, place + 1 - end, 0);
  };
  return paging.sort((a, b) => distance(a) - distance(b))[0];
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

// Incidents and alarms: as bars under a timeline, and as lists.

import { chosen, link } from "./address.js";
import { Axis, alarmSpan, incidentSpan } from "./axis.js";
import { badge, caption, card, h, joined, name, quiet, table } from "./dom.js";
import { count, moment } from "./format.js";
import { held } from "./zoom.js";

const NAMED_COLUMNS = 3;
const ENDINGS = {
  recovered: "Recovered",
  expected: "Expected",
  lasted: "Became normal",
  new_baseline: "New baseline",
  deleted: "Deleted",
};

export function status({ ending, acknowledged, muted }) {
  if (ending) return badge("", ENDINGS[ending]);
  if (acknowledged || muted) return badge("warn", acknowledged ? "Acknowledged" : "Muted");
  return badge("bad", "Open");
}

export function columnNames(names) {
  const more = names.length - NAMED_COLUMNS;
  return [joined(names.slice(0, NAMED_COLUMNS).map(name)), more > 0 && ` and ${count(more)} more`];
}

export function lanes({ points, axis }) {
  // The lists are the way for a keyboard.
  const bar = (id, target, title, [first, end]) => {
    const [left, right] = [axis.share(first), axis.share(Math.max(end - 1e-3, first))];
    const place = { "--from": left, "--width": right - left };
    return h(target.href ? "a" : "i", { "data-key": id, tabindex: -1, title, ...target, ...place });
  };
  const lane = (kind, title, bars) =>
    h(
      "div",
      { class: "beside", "aria-hidden": "true" },
      h("div", { class: `lane track ${kind}` }, bars),
      h("p", {}, title, h("span", { class: "figure" }, bars.length ? count(bars.length) : "none")),
    );
  const incidents = points.incidents.map((each) => {
    const target = { ...toIncident(each), class: each.muted && "muted" };
    return bar(each.id, target, each.change, incidentSpan(each, points));
  });
  const alarms = points.alarms.map((each) => {
    const title = `Alarm at ${points.by_rows ? `row ${count(each.row)}` : moment(each.time)}`;
    return bar(each.row, toAlarm(each, points, axis), title, alarmSpan(each, points));
  });
  return h(
    "div",
    { class: "lanes" },
    lane("incidents", "Incidents", incidents),
    lane("alarms", "Alarms", alarms),
  );
}

/** Those of the timeline's stretch, the latest first. */
export function lists(points) {
  const axis = points.start_row.length > 0 ? new Axis(points) : {};
  const place = (time, row) =>
    points.by_rows ? `row ${count(row)}` : [moment(time), h("small", {}, `row ${count(row)}`)];
  const incident = (each) => [
    each.id,
    [
      h("a", toIncident(each), name(each.change)),
      place(each.start_time, each.start_row),
      status(each),
    ],
  ];
  const alarm = (each) => [
    each.row,
    [
      h(
        points.is_live ? "a" : "span",
        toAlarm(each, points, axis),
        columnNames(each.columns),
        !each.columns.length && "no single one",
      ),
      place(each.change_time, each.change_row),
      place(each.time, each.row),
      each.resolved_row === null
        ? badge("warn", "Open")
        : place(each.resolved_time, each.resolved_row),
    ],
  ];
  const list = (title, meaning, heads, rows) =>
    card(
      title.toLowerCase(),
      title,
      caption(meaning),
      rows.length ? table(title, heads, rows.toReversed()) : quiet("None in the time shown."),
    );
  const earlier = { href: link({ from: axis.from ?? null, to: points.listed_from }) };
  return [
    h(
      "div",
      { class: "pair" },
      list(
        "Incidents",
        "Something broke: windows were unlike what the stream's own past predicts. These page.",
        ["What", "Began", "State"],
        points.incidents.map(incident),
      ),
      list(
        "Alarms",
        "The rows moved away from the reference, as they may with the seasons. These only warn.",
        ["Columns", "Began", "Raised", "Resolved"],
        points.alarms.map(alarm),
      ),
    ),
    Number.isFinite(points.listed_from) &&
      quiet("Only the latest are listed. ", h("a", earlier, "Show earlier ones")),
  ];
}

function toIncident({ id }) {
  const current = chosen().incident === id && "true";
  return { href: link({ incident: id }), "data-show": "incident", "aria-current": current };
}

function toAlarm({ row }, points, axis) {
  if (!points.is_live) return {};
  const { subject } = chosen();
  return {
    href: link({ ...held(points, axis), blame: `alarm-${row}`, column: null }),
    "data-show": "blame",
    "aria-current": subject?.kind === "alarm" && subject.key === row && "true",
  };
}

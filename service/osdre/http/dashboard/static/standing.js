// How a monitor stands now: what is wrong and where, and then its settings.

import { condition, meaning } from "./front.js";
import { muteInWords } from "./mutes.js";
import { offerRebase } from "./rebase.js";
import { link } from "./views/address.js";
import { facts, h, joined, name } from "./views/dom.js";
import { columnNames, status } from "./views/events.js";
import { ago, count, counted, duration, moment } from "./views/format.js";

const SHOWN_INCIDENTS = 5;

/** The top of a monitor's page. `showing` says which time and subject the rest of it is of. */
export function standing(monitor, watched, showing) {
  const { open_incidents, open_alarm, warnings, version } = monitor;
  const rebase = h("button", { onclick: () => offerRebase(monitor) }, "New baseline…");
  const more = open_incidents.length - SHOWN_INCIDENTS;
  return h(
    "div",
    { id: "summary", class: "stack", "data-key": "summary" },
    h(
      "header",
      { class: "heading" },
      h("h1", {}, name(monitor.name)),
      condition(monitor),
      version !== "" && rebase,
    ),
    open_incidents.slice(0, SHOWN_INCIDENTS).map(incidentNotice),
    more > 0 &&
      h(
        "details",
        {},
        h("summary", {}, counted(more, "more open incident")),
        h("div", { class: "stack" }, open_incidents.slice(SHOWN_INCIDENTS).map(incidentNotice)),
      ),
    open_alarm && alarmNotice(open_alarm),
    blindSpots(monitor),
    showing,
    warnings.map((warning) => h("p", { class: "caption sentence" }, `${warning}.`)),
    settings(monitor, watched),
  );
}

function incidentNotice(incident) {
  const { id, change, start_time, acknowledged, muted } = incident;
  const since = `since ${moment(start_time)}`;
  return h(
    "p",
    { class: acknowledged || muted ? "notice" : "notice bad", "data-key": id },
    h("a", { href: link({ incident: id }) }, h("strong", {}, `Incident ${id}`), ": ", name(change)),
    // A silence's words may say that already.
    change.includes(since) ? " " : `, ${since} `,
    status(incident),
  );
}

function alarmNotice({ row, change_time, columns }) {
  const href = link({ blame: `alarm-${row}`, column: null, from: null, to: null });
  return h(
    "p",
    { class: "notice alarm", "data-key": "alarm" },
    h("a", { href, "data-show": "blame" }, h("strong", {}, "Drifting")),
    ` since about ${moment(change_time)}`,
    columns.length > 0 && [", in ", columnNames(columns.map((each) => each.name))],
    ".",
  );
}

/** Why the monitor might not page, though something were wrong. */
function blindSpots({ version, learning, conditions, last_row_at, mutes_in_force }) {
  const line = (title, ...words) =>
    h("li", { "data-key": title }, h("strong", {}, `${title}. `), words);
  const [mute, ...others] = mutes_in_force;
  const lines = [
    last_row_at === null && line("No rows", "None has come yet."),
    conditions.includes("stale") && line("Silent", `Its last row came ${ago(last_row_at)}.`),
    version === "" && line("No baseline", meaning("unstarted")),
    version !== "" && learning && line("Learning", meaning("learning")),
    mute &&
      line(
        "Muted",
        muteInWords(mute),
        others.length > 0 && `, and ${counted(others.length, "more mute")}`,
        ". ",
        h("a", { href: link({}), "data-show": "mutes" }, "See the mutes"),
      ),
  ].filter(Boolean);
  return lines.length > 0 && h("ul", { id: "blind-spots", class: "blind-spots" }, lines);
}

function settings(monitor, { texts, model_version, reading, rule_incidents, baseline_time }) {
  const { window_rows, window_seconds, last_row_at, given, timezone, holidays, notify } = monitor;
  const sizes = [
    window_rows && counted(window_rows, "row"),
    window_seconds && duration(window_seconds),
  ];
  /** A rate that was given in windows or rows holds in place of the one in days. */
  const byChance = (instead, unit) =>
    `1 in ${instead ? counted(instead, unit) : counted(monitor.false_page_days, "day")} by chance`;
  const paging = monitor.learning
    ? "still learning what is usual"
    : byChance(monitor.false_incident_windows, "window");
  const since = (time) => h("span", { title: moment(time) }, ago(time));
  const toColumn = (column) =>
    h("a", { href: link({ column }), "data-show": "distribution" }, name(column));
  const broken = rule_incidents.filter((id) => id !== null).length;
  const rules = broken
    ? `${count(broken)} of ${count(monitor.rules.length)} broken`
    : `${count(monitor.rules.length)} in force`;
  return facts([
    monitor.model !== null && [
      "Bundle",
      h("span", { title: `Version ${monitor.version}` }, name(monitor.model)),
    ],
    (monitor.has_own_baseline || monitor.model === null) && [
      "Baseline",
      baseline(monitor, baseline_time),
    ],
    reading?.source && ["Source", name(reading.source)],
    reading && ["Last read", since(reading.time)],
    given.length > 0 && ["Given", joined(given.map(name))],
    texts.length > 0 && ["Read as text", joined(texts.map(toColumn))],
    model_version && ["Versions in", name(model_version)],
    ["Window", sizes.filter(Boolean).join(" or ")],
    timezone !== "UTC" && ["Time zone", timezone],
    holidays?.length > 0 && ["Holidays", holidaysInWords(holidays)],
    ["Rows seen", count(monitor.rows_seen)],
    monitor.unplaced_rows > 0 && ["Too late or misdated", counted(monitor.unplaced_rows, "row")],
    ["Last row", last_row_at ? since(last_row_at) : "none"],
    monitor.rules.length > 0 && ["Rules", h("a", { href: link({}), "data-show": "rules" }, rules)],
    ["Incidents", paging],
    ["Alarms", byChance(monitor.false_alarm_rows, "row")],
    notify !== null && ["Notifies", notify.length > 0 ? joined(notify.map(name)) : "no one"],
  ]);
}

/** What a baseline that is no served bundle's was made of. An older one did not note its `time`. */
function baseline({ version, model, rebased_since_row }, time) {
  if (!version) return "none yet";
  if (rebased_since_row !== null) {
    const start = time === null ? `row ${count(rebased_since_row)}` : moment(1000 * time);
    return `its own rows since ${start}`;
  }
  return model === null ? "its first rows, or the reference that it was given" : "a table that was sent to it";
}

/** A country's code, or a few dates, or the number of many. */
function holidaysInWords(holidays) {
  if (!Array.isArray(holidays)) return holidays;
  const dates = holidays.join(", ");
  if (holidays.length <= 3) return dates;
  return h("span", { title: dates }, counted(holidays.length, "date"));
}

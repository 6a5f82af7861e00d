// The head of a monitor's page: its state, its open alarm and its settings.

import { columnLinks } from "./alarms.js";
import { byId, h, patch } from "./dom.js";
import { ago, count, counted, duration, moment } from "./format.js";
import { badge } from "./monitors.js";

export function showSummary({ monitor }) {
  const { window_rows, window_seconds, last_row_at, rebased_since_row } = monitor;
  const sizes = [
    window_rows && counted(window_rows, "row"),
    window_seconds && duration(window_seconds),
  ];
  const facts = [
    ["Model", h("bdi", { title: `Version ${monitor.version}` }, monitor.model)],
    ...(rebased_since_row === null
      ? []
      : [["Baseline", `its own rows since row ${count(rebased_since_row)}`]]),
    ["Window", sizes.filter(Boolean).join(" or ")],
    ["Rows seen", count(monitor.rows_seen)],
    [
      "Last row",
      last_row_at ? h("span", { title: moment(last_row_at) }, ago(last_row_at)) : "none",
    ],
    ["False alarms", `1 in ${counted(monitor.false_alarm_rows, "row")}`],
  ];
  patch(
    byId("summary"),
    h("header", {}, h("h1", { class: "name" }, monitor.name), badge(monitor)),
    h(
      "dl",
      {},
      facts.map(([term, fact]) => h("div", {}, h("dt", {}, term), h("dd", {}, fact))),
    ),
    monitor.open_incidents.map(incidentNotice),
    monitor.open_alarm && notice(monitor.open_alarm),
    monitor.warnings.map((warning) => h("p", { class: "notice warning" }, warning)),
  );
}

function incidentNotice({ id, change, start_time, acknowledged, muted }) {
  const marks = [acknowledged && " It is acknowledged.", muted && " It is muted."];
  return h(
    "p",
    { class: "notice incident", "data-key": id },
    h("strong", {}, `Incident ${id}, since ${moment(start_time)}`),
    ": ",
    h("bdi", {}, change),
    ".",
    marks,
  );
}

function notice(alarm) {
  return h(
    "p",
    { class: "notice alarm" },
    h("strong", {}, `The data changed at about ${moment(alarm.change_time)}`),
    `, from row ${count(alarm.change_row)}`,
    alarm.columns.length > 0 && [", in ", columnLinks(alarm.columns)],
    `. The alarm was raised ${counted(alarm.row - alarm.change_row, "row")} later.`,
  );
}

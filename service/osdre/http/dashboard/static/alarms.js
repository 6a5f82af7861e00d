// A monitor's alarms, the latest first.

import { byId, h, patch, table } from "./dom.js";
import { count, moment } from "./format.js";
import { isSubject, link, subjectLink } from "./selection.js";

const NAMED_COLUMNS = 3;

export function columnLinks(columns) {
  const links = columns
    .slice(0, NAMED_COLUMNS)
    .map(({ name }, i) => [
      i > 0 && ", ",
      h("a", { class: "name", href: link({ column: name }) }, name),
    ]);
  const more = columns.length - NAMED_COLUMNS;
  return [links, more > 0 && ` and ${count(more)} more`];
}

export function showAlarms({ monitor, alarms, subject }) {
  const total = monitor.alarms_total;
  const part = total > alarms.length ? `the latest ${count(alarms.length)} of ` : "";
  patch(byId("alarms-note"), total > 0 && part + count(total));
  if (!alarms.length) return patch(byId("alarms"), h("p", { class: "quiet" }, "None so far."));
  const heads = ["Began", "Raised", "Resolved", "Columns"];
  const rows = alarms.toReversed().map((alarm) => [alarm.row, cells(alarm, subject)]);
  patch(byId("alarms"), table(heads, rows));
}

function cells(alarm, subject) {
  const place = (time, row) => [moment(time), h("small", {}, `row ${count(row)}`)];
  const show = {
    class: "show",
    href: subjectLink("alarm", alarm.row),
    "aria-label": `What moved in the alarm at row ${count(alarm.row)}`,
    "aria-current": isSubject(subject, "alarm", alarm.row) && "true",
  };
  return [
    place(alarm.change_time, alarm.change_row),
    place(alarm.time, alarm.row),
    alarm.resolved_row === null
      ? h("span", { class: "badge drifting" }, "Open")
      : `row ${count(alarm.resolved_row)}`,
    [
      alarm.columns.length ? columnLinks(alarm.columns) : "no single one",
      h("small", {}, h("a", show, "What moved")),
    ],
  ];
}

byId("alarms").addEventListener("click", ({ target }) => {
  if (target.matches(".show")) byId("blame-card").scrollIntoView({ block: "nearest" });
});

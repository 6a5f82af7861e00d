// A monitor's alarms, the latest first.

import { byId, h, patch } from "./dom.js";
import { count, moment } from "./format.js";
import { link } from "./selection.js";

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

export function showAlarms({ monitor, alarms }) {
  const total = monitor.alarms_total;
  const part = total > alarms.length ? `the latest ${count(alarms.length)} of ` : "";
  patch(byId("alarms-note"), total > 0 && part + count(total));
  if (!alarms.length) return patch(byId("alarms"), h("p", { class: "quiet" }, "None so far."));
  const heads = ["Began", "Raised", "Resolved", "Columns"];
  patch(
    byId("alarms"),
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          heads.map((head) => h("th", { scope: "col" }, head)),
        ),
      ),
      h("tbody", {}, alarms.toReversed().map(row)),
    ),
  );
}

function row(alarm) {
  const place = (time, row) => [moment(time), h("small", {}, `row ${count(row)}`)];
  const cells = [
    place(alarm.change_time, alarm.change_row),
    place(alarm.time, alarm.row),
    alarm.resolved_row === null
      ? h("span", { class: "badge drifting" }, "Open")
      : `row ${count(alarm.resolved_row)}`,
    alarm.columns.length ? columnLinks(alarm.columns) : "no single one",
  ];
  return h(
    "tr",
    { "data-key": alarm.row },
    cells.map((cell) => h("td", {}, cell)),
  );
}

// What moved in the chosen window or alarm, and the rows that are most typical of it.

import { byId, h, patch, table } from "./dom.js";
import { count, counted, exact, moment, rough } from "./format.js";
import { link } from "./selection.js";

export function showBlame({ subject, blame }) {
  byId("blame-card").hidden = !subject;
  if (!subject) return;
  patch(byId("blame-note"), blame && title(blame.record));
  patch(
    byId("blame"),
    blame ? content(blame) : quiet(`There is no ${subject.kind} at row ${count(subject.row)}.`),
  );
}

const quiet = (text) => h("p", { class: "quiet" }, text);
const remark = (text) => h("p", { class: "remark" }, text);
const isAlarm = (record) => "change_row" in record;

function title(record) {
  const [name, first, last] = isAlarm(record)
    ? [`alarm of ${moment(record.time)}`, record.change_row, record.row]
    : [`window of ${moment(record.end_time)}`, record.start_row, record.end_row - 1];
  return `in the ${name}, rows ${count(first)} to ${count(last)}`;
}

function content(blame) {
  const { record, rows, earlier_model, more_columns } = blame;
  if (!isAlarm(record) && !record.drifted) {
    const reason = record.kl === null ? "had too few rows" : "did not drift";
    return quiet(`This window ${reason}, so no rows are blamed.`);
  }
  const blamed = record.blamed_rows?.length ?? 0;
  const lost = blamed - rows.length;
  const which = rows.length ? `${count(lost)} of the ${count(blamed)} rows` : "The rows";
  const verb = rows.length && lost === 1 ? "is" : "are";
  return [
    record.columns.length > 0 && h("ul", { class: "statements" }, record.columns.map(statement)),
    earlier_model && remark("This comparison was with an earlier model, and its reference."),
    lost > 0 &&
      remark(`${which} to blame ${verb} no longer retained. Raise retain_rows to keep more.`),
    !blamed && quiet("No rows to blame were recorded."),
    rows.length > 0 && [
      rowsOf(blame),
      h(
        "p",
        { class: "footnote" },
        `${counted(rows.length, "row")}, the most typical of the change first.`,
        more_columns > 0 && ` Not shown: ${counted(more_columns, "more column")}.`,
      ),
    ],
  ];
}

function statement({ name, change }) {
  return h(
    "li",
    {},
    h("a", { class: "name", href: link({ column: name }) }, name),
    ": ",
    h("span", { class: "name" }, change),
  );
}

function rowsOf({ record, columns, rows }) {
  const moved = new Set(record.columns.map(({ name }) => name));
  const head = (name) =>
    h("span", { class: moved.has(name) ? "name moved" : "name", title: name }, name);
  return h(
    "div",
    // With a key, another record's rows begin scrolled to their top.
    {
      class: "scroll rows",
      tabindex: 0,
      role: "group",
      "aria-label": "Rows to blame",
      "data-key": title(record),
    },
    table(
      ["Row", ...columns.map(head)],
      rows.map(([number, cells]) => [number, [count(number), ...cells.map(cell)]]),
    ),
  );
}

function cell(value) {
  if (value === null) return h("span", { class: "special" }, "missing");
  if (typeof value === "number") return exact(value);
  if (typeof value === "string") return h("span", { class: "name", title: value }, value);
  const { head, length } = value;
  const shown = head.map((element) => (element === null ? "missing" : rough(element))).join(", ");
  return length > head.length
    ? [`[${shown}, …] `, h("span", { class: "special" }, counted(length, "number"))]
    : `[${shown}]`;
}

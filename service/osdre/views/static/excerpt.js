// A few rows of a table, with the columns that moved first.

import { caption, h, name, table } from "./dom.js";
import { count, counted, moment, rough, rounded, zoneName } from "./format.js";

const INSTANT = /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

export function excerpt({ columns, moved, more_columns, rows }, label, meaning) {
  const head = (column, i) => h("span", { class: i < moved && "moved" }, name(column));
  const lines = rows.map(([number, cells]) => [number, [count(number), ...cells.map(cell)]]);
  return h(
    "div",
    // With a key, other rows begin scrolled to their top.
    { class: "excerpt", "data-key": `${rows[0][0]} ${rows.length}` },
    caption(meaning, more_columns > 0 && ` Not shown: ${counted(more_columns, "more column")}.`),
    table(label, ["Row", ...columns.map(head)], lines),
  );
}

export function blamed(rows) {
  const meaning = `${counted(rows.rows.length, "row")}, the most typical of the change first.`;
  return excerpt(rows, "Rows to blame", meaning);
}

export function cell(value) {
  if (value === null) return h("span", { class: "special" }, "missing");
  if (typeof value === "number") return rounded(value);
  if (zoneName() !== "UTC" && INSTANT.test(value) && Date.parse(value)) {
    return h("time", { title: `${zoneName()}. It came as ${value}` }, moment(value));
  }
  if (typeof value !== "object") return name(String(value));
  const { head, length } = value;
  const shown = head.map((element) => (element === null ? "missing" : rough(element))).join(", ");
  return length > head.length
    ? [`[${shown}, …] `, h("span", { class: "special" }, counted(length, "number"))]
    : `[${shown}]`;
}

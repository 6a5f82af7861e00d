// The chosen window or alarm: what moved, its rows, and a column's distribution.

import { chosen, go, link } from "./views/address.js";
import { distribution } from "./views/distribution.js";
import { caption, card, h, name, quiet, remark } from "./views/dom.js";
import { blamed } from "./views/excerpt.js";
import { count, moment } from "./views/format.js";

const SIDES = { window: "The chosen window", alarm: "The chosen alarm" };

export function blameCard({ kind, row }, blame) {
  if (!blame) return card("blame", "Not found", quiet(`There is no ${kind} at row ${count(row)}.`));
  const { record, rows, earlier_model } = blame;
  const isCalm = kind === "window" && !record.drifted;
  const title =
    kind === "window"
      ? `window of ${moment(record.start_time)}`
      : `alarm of ${moment(record.time)}`;
  const reason = record.kl === null ? "had too few rows" : "did not drift";
  return card(
    "blame",
    isCalm ? `The ${title}` : `What moved in the ${title}`,
    isCalm && quiet(`This window ${reason}, so no rows are blamed.`),
    record.columns.length > 0 && h("ul", { class: "statements" }, record.columns.map(statement)),
    record.warnings?.map(remark),
    earlier_model && remark("This comparison was with an earlier model, and its reference."),
    !isCalm && absentRows(record.blamed_rows?.length ?? 0, rows?.rows.length ?? 0),
    rows && blamed(rows),
  );
}

export function distributionCard({ columns, column, distribution: sides }, subject, monitor) {
  const option = (each) =>
    h(
      "option",
      { value: each, selected: each === column && "", "data-key": `${each === column} ${each}` },
      each,
    );
  const wanted = chosen().column;
  const onchange = ({ target }) => go({ column: target.value });
  const none = subject
    ? "None was stored, and its rows are no longer retained."
    : monitor.rows_seen
      ? "It is drawn when the next window closes."
      : "This monitor has no rows yet.";
  return card(
    "distribution",
    ["Distribution of ", name(column)],
    ![null, column].includes(wanted) && remark(`There is no column “${wanted}” here.`),
    h("select", { "aria-label": "Column", onchange }, columns.map(option)),
    sides ? distribution(sides, ["Reference", SIDES[subject?.kind] ?? "The latest"]) : quiet(none),
    sides && monitor.given.length > 0 && caption("The reference is drawn whole, in every context."),
  );
}

function absentRows(blamedRows, kept) {
  if (!blamedRows) return quiet("No rows to blame were recorded.");
  const lost = blamedRows - kept;
  const which = kept ? `${count(lost)} of the ${count(blamedRows)} rows` : "The rows";
  const verb = kept && lost === 1 ? "is" : "are";
  return (
    lost > 0 &&
    quiet(`${which} to blame ${verb} no longer retained. Raise retain_rows to keep more.`)
  );
}

function statement({ name: column, change }) {
  const target = { href: link({ column }), "data-show": "distribution" };
  return h("li", {}, h("a", target, name(column)), ": ", name(change));
}

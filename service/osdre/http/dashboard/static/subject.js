// The chosen window or alarm: what moved, its rows, and a column's distribution.

import { chosen, go, link } from "./views/address.js";
import { distribution } from "./views/distribution.js";
import { caption, card, h, name, quiet, remark } from "./views/dom.js";
import { blamed } from "./views/excerpt.js";
import { count, moment, often } from "./views/format.js";
import { brokenRules } from "./views/rules.js";
import { versionsTable } from "./views/versions.js";

export function blameCard({ kind, key }, blame) {
  if (!blame) return card("blame", "Not found", quiet(absent(kind, key)));
  const { record, rows, earlier_model, were_replaced } = blame;
  const isAlarm = kind === "alarm";
  const isCalm = !isAlarm && !record.drifted;
  const title = isAlarm
    ? `alarm of ${moment(record.time)}`
    : `window of ${moment(record.start_time)}`;
  const reason = record.kl === null ? "had too few rows" : "did not drift";
  return card(
    "blame",
    isCalm ? `The ${title}` : `What moved in the ${title}`,
    record.broken_rules && [h("h3", {}, "Broken rules"), brokenRules(record.broken_rules)],
    isCalm && quiet(`This window ${reason}, so no rows are blamed.`),
    record.columns.length > 0 && h("ul", { class: "statements" }, record.columns.map(statement)),
    record.versions && [h("h3", {}, "Versions of the model"), versionsTable(record.versions)],
    record.warnings?.map(remark),
    record.revision > 0 &&
      remark(
        `This window has been revised ${often(record.revision)}, as when rows come late or are replaced.`,
      ),
    earlier_model && remark("This comparison was with an earlier model, and its reference."),
    !isCalm && absentRows(record.blamed_rows?.length ?? 0, rows?.rows.length ?? 0, were_replaced),
    rows && blamed(rows),
  );
}

export function distributionCard(compared, subject, monitor) {
  const { columns, column, distribution: sides, is_sample } = compared;
  const noun = subject?.kind === "alarm" ? "alarm" : "window";
  const side = subject ? `The chosen ${noun}` : "The latest";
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
    sides ? distribution(sides, ["Reference", side]) : quiet(none),
    is_sample && caption("Of a large window, a sample of the rows is counted."),
    sides && monitor.given.length > 0 && caption("The reference is drawn whole, in every context."),
  );
}

function absent(kind, key) {
  if (kind !== "period") return `There is no ${kind} at row ${count(key)}.`;
  return `No window begins at ${moment(key)}. A period without rows has none.`;
}

function absentRows(blamedRows, kept, wereReplaced) {
  if (!blamedRows) return quiet("No rows to blame were recorded.");
  const lost = blamedRows - kept;
  const which = kept ? `${count(lost)} of the ${count(blamedRows)} rows` : "The rows";
  const verb = kept && lost === 1 ? "is" : "are";
  const why = wereReplaced ? "Their period was replaced." : "Raise retain_rows to keep more.";
  return lost > 0 && quiet(`${which} to blame ${verb} no longer retained. ${why}`);
}

function statement({ name: column, change }) {
  const target = { href: link({ column }), "data-show": "distribution" };
  return h("li", {}, h("a", target, name(column)), ": ", name(change));
}

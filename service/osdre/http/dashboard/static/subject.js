// The chosen window or alarm: what moved, its rows, and a column's distribution.

import { chosen, go, link } from "./views/address.js";
import { distribution } from "./views/distribution.js";
import { caption, card, facts, h, joined, name, quiet, remark, table } from "./views/dom.js";
import { status } from "./views/events.js";
import { blamed } from "./views/excerpt.js";
import { count, counted, moment, nats, often } from "./views/format.js";
import { segmentName } from "./views/incident.js";
import { brokenRules } from "./views/rules.js";
import { versionsTable } from "./views/versions.js";

const SHOWN_SEGMENTS = 10;

export const isAlarm = (record) => "change_row" in record;

export const subjectName = (record) =>
  isAlarm(record) ? `alarm of ${moment(record.time)}` : `window of ${moment(record.start_time)}`;

export function blameCard(subject, blame, monitor) {
  if (!blame) return card("blame", "Not found", quiet(absent(subject, monitor)));
  const { record, verdict, rows, earlier_model, were_replaced } = blame;
  const isCalm = !isAlarm(record) && !record.drifted;
  const reason = record.kl === null ? "had too few rows" : "did not drift";
  return card(
    "blame",
    `${isCalm ? "The" : "What moved in the"} ${subjectName(record)}`,
    verdictOf(verdict),
    revisions(record),
    earlier_model && remark("This comparison was with an earlier baseline, and its reference."),
    isAlarm(record) && alarmFigures(record),
    record.incidents?.length > 0 && h("ul", {}, record.incidents.map(incident)),
    record.broken_rules && [h("h3", {}, "Broken rules"), brokenRules(record.broken_rules)],
    isCalm && quiet(`This window ${reason}, so no rows are blamed.`),
    record.columns.length > 0 && h("ul", { class: "statements" }, record.columns.map(statement)),
    driftedSegments(record.segments?.filter((each) => each.drifted) ?? []),
    record.warnings?.map(remark),
    !isCalm && absentRows(record.blamed_rows?.length ?? 0, rows?.rows.length ?? 0, were_replaced),
    rows && blamed(rows),
  );
}

/** Of the chosen window or, with none chosen, of the latest. Its table needs the page's width. */
export function versionsCard(window) {
  if (!window?.versions) return null;
  const title = `Versions of the model in the ${subjectName(window)}`;
  return card("window-versions", title, versionsTable(window.versions));
}

export function distributionCard(compared, subject, monitor) {
  const { columns, column, distribution: sides, is_sample, is_earlier } = compared;
  const noun = subject?.kind === "alarm" ? "alarm" : "window";
  const last = chosen().to === null ? "The latest" : "The last";
  const side = subject ? `The chosen ${noun}` : last;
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
    is_earlier && remark("This is the reference of that time. The baseline has changed since."),
    sides && noun === "alarm" && caption("These are the rows that raised it, and no later ones."),
    is_sample && caption("Of a large window, a sample of the rows is counted."),
    sides && monitor.given.length > 0 && caption("The reference is drawn whole, in every context."),
  );
}

/** Why there is no such subject. */
export function absent({ kind, key }, { retain_days, window_rows }) {
  const lack =
    kind === "period"
      ? `No window begins at ${moment(key)}. A period without rows has none.`
      : `There is no ${kind} at row ${count(key)}.`;
  const causes = [
    kind === "window" && window_rows === null && " Its period may have been replaced.",
    retain_days !== null && ` What is older than ${counted(retain_days, "day")} is deleted.`,
  ];
  return [lack, causes];
}

function verdictOf({ findings, tone, detail }) {
  const [headline, ...others] = findings;
  return h(
    "div",
    { class: `verdict ${tone}` },
    h("h3", {}, name(headline)),
    others.map((each) => h("p", {}, name(each))),
    h("p", {}, detail),
  );
}

/** An address that was copied knows which revision its sender saw. */
function revisions({ revision = 0 }) {
  const since = revision - (chosen().revision ?? revision);
  const news = since > 0 ? ` It has changed ${often(since)} since this address was copied.` : "";
  const cause = "as when rows come late or are replaced";
  return revision > 0 && remark(`This window has been revised ${often(revision)}, ${cause}.${news}`);
}

function alarmFigures({ time, row, change_row, columns }) {
  const kl = (column) => [name(column.name), ` ${nats(column.kl)}`];
  return facts([
    ["Raised", moment(time)],
    ["Rows", `${count(change_row)} to ${count(row)}`],
    columns.length > 0 && ["KL in those rows", joined(columns.map(kl))],
  ]);
}

function incident(each) {
  const values = each.slice.length > 0 ? each.slice : [each.segment].filter(Boolean);
  return h(
    "li",
    {},
    h("a", { href: link({ incident: each.id }) }, `Incident ${each.id}`),
    values.length > 0 && [", within ", joined(values.map(segmentName))],
    " ",
    status(each),
  );
}

function driftedSegments(segments) {
  const row = (each, i) => {
    const changes = each.columns.filter(({ change }) => change).map(statement);
    return [i, [segmentName(each), count(each.rows), nats(each.kl), h("ul", {}, changes)]];
  };
  const gravest = segments.toSorted((a, b) => b.kl - a.kl).slice(0, SHOWN_SEGMENTS);
  const more = segments.length - gravest.length;
  return (
    gravest.length > 0 && [
      table("Drifted segments", ["Drifted segment", "Rows", "KL", "What moved"], gravest.map(row)),
      more > 0 && caption(`Not shown: ${counted(more, "more segment")}.`),
    ]
  );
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

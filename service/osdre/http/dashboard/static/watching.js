// What a monitor holds its rows to, which windows it has judged again, and what it might miss.

import { link } from "./views/address.js";
import { badge, caption, card, h, joined, name, table } from "./views/dom.js";
import { count, counted, moment, often, percent } from "./views/format.js";

const SHOWN_VALUES = 8;
const SHOWN_REVISED = 20;

const bound = (value) => (typeof value === "number" ? String(value) : moment(value));
function few(values) {
  const more = values.length - SHOWN_VALUES;
  return values.slice(0, SHOWN_VALUES).join(", ") + (more > 0 ? ` and ${count(more)} more` : "");
}

/** The words for each field of a rule. */
const DEMANDS = {
  min: (value) => `at least ${bound(value)}`,
  above: (value) => `above ${bound(value)}`,
  max: (value) => `at most ${bound(value)}`,
  below: (value) => `below ${bound(value)}`,
  values: (values) => `one of ${few(values)}`,
  pattern: (pattern) => `matches ${pattern}`,
  min_length: (length) => `at least ${counted(length, "character")}`,
  max_length: (length) => `at most ${counted(length, "character")}`,
  unique: (isUnique) => (isUnique ? "unique" : "may repeat"),
  max_missing: (share) => (share ? `at most ${percent(share)} missing` : "never missing"),
  missing_values: (values) => `missing includes ${few(values)}`,
  min_rows: (rows) => `at least ${counted(rows, "row")}`,
  max_rows: (rows) => `at most ${counted(rows, "row")}`,
  tolerate: (share) => `${percent(share)} of rows may break it`,
  tolerate_rows: (rows) => `${counted(rows, "row")} may break it`,
};

/** The rules in force, the broken ones first. */
export function rulesCard({ rules, open_incidents }, { rule_incidents }) {
  if (!rules.length) return null;
  const row = ({ rule, incident, i }) => {
    const { column, columns, metric } = rule;
    const demands = Object.keys(DEMANDS).filter((field) => field in rule);
    const cells = [
      joined((columns ?? [column ?? metric ?? "Each window"]).map(name)),
      name(demands.map((field) => DEMANDS[field](rule[field])).join("; ")),
      incident
        ? [
            badge("bad", "Broken"),
            " ",
            h("a", { href: link({ incident: incident.id }) }, name(incident.change)),
          ]
        : "No open incident",
    ];
    return [i, cells];
  };
  const listed = rules
    .map((rule, i) => ({ rule, i, incident: open_incidents.find((x) => x.id === rule_incidents[i]) }))
    .sort((a, b) => !a.incident - !b.incident);
  return card(
    "rules",
    "Rules in force",
    caption("Each must hold in every window. One that is broken is an incident."),
    table("Rules in force", ["Of", "Must hold", "Now"], listed.map(row)),
  );
}

/** Those of the timeline's windows that were judged again, the latest first. */
export function revisedCard({ revision, start, start_row, by_time }) {
  const revised = [...revision.keys()].filter((i) => revision[i] > 0).reverse();
  if (!revised.length) return null;
  const item = (i) => {
    const time = Math.round(1000 * start[i]);
    const href = link({ blame: by_time ? `period-${time}` : `window-${start_row[i]}` });
    const target = h("a", { href, "data-show": "blame" }, moment(time));
    return h("li", { "data-key": time }, target, `, ${often(revision[i])}`);
  };
  const more = revised.length - SHOWN_REVISED;
  return card(
    "revised",
    "Revised windows",
    caption(
      "These were judged again, since rows came late or were replaced.",
      more > 0 && ` Not shown: ${counted(more, "earlier one")}.`,
    ),
    h("ul", { class: "statements" }, revised.slice(0, SHOWN_REVISED).map(item)),
  );
}

export function backtestCard({ model }, { backtest }) {
  return card(
    "backtest",
    "What would it miss?",
    h(
      "p",
      {},
      "A quiet monitor may have healthy data, or may be unable to see. A backtest plants the usual faults in copies of your own days, and lists those that no incident caught.",
    ),
    h("pre", { class: "command" }, backtest),
    caption(
      "FILE holds its past rows: five weeks for daily windows, or two for hourly ones.",
      model !== null && [" BUNDLE is the folder of ", name(model), "."],
    ),
  );
}

// A silence's words give its length at the time it was noticed. On the page it goes on counting.

import { counted, moment } from "./views/format.js";

/** What comes before the comparison with other times, in "no rows for 2 hours, where…". */
const LENGTH = /^no rows (for|since) .*?(?=, where|;|$)/;
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

/** Bring the `change` of each silence up to date, in place. */
export function recount(incidents, lastRowAt) {
  for (const incident of incidents.filter(({ kind }) => kind === "silence")) {
    incident.change = incident.change.replace(LENGTH, (old) => length(incident, lastRowAt) ?? old);
  }
}

function length({ start_time, end_time }, lastRowAt) {
  const start = Date.parse(start_time);
  if (end_time) return end_time === start_time ? null : span(Date.parse(end_time) - start);
  // Rows that came later and are dated earlier may be on another clock than ours.
  const isByOurClock = start >= Date.parse(lastRowAt) - 1000 && start <= Date.now();
  return isByOurClock ? span(Date.now() - start) : `no rows since ${moment(start)}`;
}

function span(milliseconds) {
  const seconds = milliseconds / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  return `no rows for ${counted(Math.floor(seconds / size), unit)}`;
}

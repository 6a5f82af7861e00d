// All that the page shows of one monitor. Only what has changed is asked for again.

import { get } from "./api.js";
import { isSubject } from "./selection.js";

const MAX_ALARMS = 200;
/** The rows that stand for "current" while no alarm says where a change began. */
const CURRENT_ROWS = 1000;

/** `before` is an earlier result, of any monitor, or null. */
export async function load(monitor, { column, range, subject }, before) {
  const same = (...fields) => fields.every((field) => before?.monitor[field] === monitor[field]);
  const known = same("name", "created_at", "version") ? before : null;
  const { columns, labels } = known ?? (await loadModel(monitor));
  column = [column, monitor.open_alarm?.columns[0]?.name, columns[0]].find((name) =>
    columns.includes(name),
  );
  const idle = known && same("rows_seen", "alarms_total", "state", "retain_rows");
  const [windows, alarms, distribution] = await Promise.all([
    // Even when idle: a window of time closes without a row.
    loadWindows(monitor, range, known?.range === range ? known.windows : []),
    idle ? known.alarms : latest(monitor, "alarms", MAX_ALARMS),
    idle && known.column === column
      ? known.distribution
      : loadDistribution(monitor, columns.indexOf(column)),
  ]);
  subject ??= likeliestSubject(monitor, windows, alarms);
  const unchanged = known?.blame && isSubject(known.subject, subject?.kind, subject?.row);
  const blame = unchanged ? known.blame : subject && (await loadBlame(monitor, subject));
  return { monitor, columns, labels, column, range, windows, alarms, distribution, subject, blame };
}

/** `labels` maps each outcome to the label whose share is estimated, or to null for a mean. */
async function loadModel(monitor) {
  const [columns, { outcomes }] = await Promise.all([
    get("ui/columns", { monitor: monitor.name }),
    page(monitor, "model"),
  ]);
  return { columns, labels: new Map(outcomes.map(({ name, label }) => [name, label])) };
}

/** An alarm comes before a window, since it holds still while the user reads its rows. */
function likeliestSubject({ open_alarm }, windows, alarms) {
  const alarm = open_alarm ?? alarms.at(-1);
  const window = windows.findLast(({ drifted }) => drifted);
  if (alarm && !(window?.start_row >= (alarm.resolved_row ?? Infinity))) {
    return { kind: "alarm", row: alarm.row };
  }
  return window ? { kind: "window", row: window.start_row } : null;
}

/** Null if the address names a window or an alarm that the monitor does not have. */
function loadBlame({ name }, subject) {
  return get("ui/blame", { monitor: name, ...subject }).catch((error) => {
    if (error.status === 404) return null;
    throw error;
  });
}

const page = ({ name }, kind, query) =>
  get(`v1/monitors/${encodeURIComponent(name)}/${kind}`, query);

/** Oldest first. */
async function latest(monitor, kind, limit) {
  return (await page(monitor, kind, { order: "desc", limit }))[kind].reverse();
}

async function loadWindows(monitor, range, known) {
  if (known.length) {
    const after = known.at(-1).start_row;
    const { windows, next } = await page(monitor, "windows", { after, limit: range });
    if (next === null) return [...known, ...windows.map(compact)].slice(-range);
  }
  return (await latest(monitor, "windows", range)).map(compact);
}

/** With `columns` as a map from name to KL, of those that moved, and `outcomes` as a map. */
function compact(window) {
  const moved = window.columns.filter(({ kl }) => kl > 0);
  return {
    ...window,
    columns: new Map(moved.map(({ name, kl }) => [name, kl])),
    outcomes: new Map(Object.entries(window.outcomes ?? {})),
  };
}

function loadDistribution({ name, rows_seen, open_alarm }, position) {
  const rows = open_alarm ? Math.max(rows_seen - open_alarm.change_row, 1) : CURRENT_ROWS;
  return get("ui/distribution", { monitor: name, position, rows });
}

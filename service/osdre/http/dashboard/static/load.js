// All that the page shows of one monitor. Only what has changed is asked for again.

import { get } from "./api.js";

const MAX_ALARMS = 200;
/** The rows that stand for "current" while no alarm says where a change began. */
const CURRENT_ROWS = 1000;

/** `before` is an earlier result, of any monitor, or null. */
export async function load(monitor, { column, range }, before) {
  const same = (...fields) => fields.every((field) => before?.monitor[field] === monitor[field]);
  const known = same("name", "created_at", "version") ? before : null;
  const columns = known?.columns ?? (await get("ui/columns", { monitor: monitor.name }));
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
  return { monitor, columns, column, range, windows, alarms, distribution };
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

/** With `columns` as a map from name to KL, of those that moved. */
function compact(window) {
  const moved = window.columns.filter(({ kl }) => kl > 0);
  return { ...window, columns: new Map(moved.map(({ name, kl }) => [name, kl])) };
}

function loadDistribution({ name, rows_seen, open_alarm }, position) {
  const rows = open_alarm ? Math.max(rows_seen - open_alarm.change_row, 1) : CURRENT_ROWS;
  return get("ui/distribution", { monitor: name, position, rows });
}

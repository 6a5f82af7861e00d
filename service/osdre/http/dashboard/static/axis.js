// The axis that the chart and the map share. Window i spans i to i + 1.
//
// Windows have one width, and are labelled with their times. A true scale of time would stack the
// windows of one batch on one spot, and would run backwards for rows that come late.

/** So that the first few windows are not drawn huge. */
const MIN_SLOTS = 12;

/** The axis's length. Its last slot is for the window that is still open. */
export const slots = (windows) => Math.max(windows.length + 1, MIN_SLOTS);

/** Where a row lies. It is negative for a row before the first window. */
export function place(row, { windows, monitor }) {
  if (row < windows[0].start_row) return -1;
  const i = windows.findIndex((window) => row < window.end_row);
  if (i >= 0) return i + Math.max(row - windows[i].start_row, 0) / windows[i].rows;
  const { end_row, rows } = windows.at(-1);
  return (
    windows.length + Math.min((row - end_row) / Math.max(rows, monitor.rows_seen - end_row, 1), 1)
  );
}

/** The windows whose starts get a label: round ones, so that labels move with their windows. */
export function ticks(windows, most) {
  const step = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((n) => slots(windows) / n <= most) ?? 1000;
  const [{ start_row, rows }] = windows;
  const even = windows.every((window) => window.rows === rows) && rows > 0;
  const first = even ? Math.round(start_row / rows) : 0;
  return [...windows.keys()].filter((i) => (first + i) % step === 0);
}

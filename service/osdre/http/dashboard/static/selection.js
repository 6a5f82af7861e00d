// What the user has chosen. It lives in the address, so that it can be reloaded and shared.

const RANGES = [50, 200, 1000];
const DEFAULT_RANGE = 200;

const chosen = () => new URLSearchParams(location.hash.slice(1));

export function selection() {
  const range = Number(chosen().get("windows"));
  const [, kind, row] = /^(window|alarm)-(\d{1,15})$/.exec(chosen().get("blame")) ?? [];
  return {
    monitor: chosen().get("monitor"),
    column: chosen().get("column"),
    range: RANGES.includes(range) ? range : DEFAULT_RANGE,
    subject: kind ? { kind, row: Number(row) } : null,
  };
}

/** The subject is the window or the alarm whose rows are shown. A window's row is its first. */
export const subjectLink = (kind, row) => link({ blame: `${kind}-${row}` });
export const isSubject = (subject, kind, row) => subject?.kind === kind && subject.row === row;

/** The address of the present choice with these changes. Null drops a part. */
export function link(changes) {
  const parts = Object.entries({ ...Object.fromEntries(chosen()), ...changes });
  return `#${new URLSearchParams(parts.filter(([, value]) => value !== null))}`;
}

// Numbers and times as people read them. Times are in the zone given to `useZone`.

const numbers = (options) => new Intl.NumberFormat("en", options).format;

export const count = numbers();
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const often = (n) => ["once", "twice"][n - 1] ?? `${count(n)} times`;
export const nats = (kl) => kl.toFixed(kl < 1 ? 3 : kl < 100 ? 2 : 0);
/** As `p_value_figure` has it, in schemas/verdicts.py. */
export const pValue = (p) => (p < 0.001 ? "< 0.001" : p.toFixed(3));

/** A cell: a whole number as it was sent, and another to six digits or to its cents. */
export function rounded(value) {
  if (Number.isInteger(value)) return String(value);
  return String(+(Math.abs(value) >= 1e4 ? value.toFixed(2) : value.toPrecision(6)));
}
export const rough = (value) => String(+value.toPrecision(3));

const isExtreme = (value) => value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e15);
const compact = numbers({ notation: "compact", maximumSignificantDigits: 6 });
const scientific = numbers({ notation: "scientific", maximumSignificantDigits: 3 });
/** Short enough for an axis. */
export const tick = (value) => (isExtreme(value) ? scientific : compact)(value);

/** With the fewest digits, from three up, that tell the least from the greatest. Null stays. */
export function apart(values) {
  const known = values.filter((value) => value !== null);
  const size = Math.max(0, ...known.map(Math.abs));
  const spread = Math.max(...known) - Math.min(...known);
  const needed = spread > 0 ? Math.ceil(Math.log10(size / spread)) + 1 : 0;
  const notation = isExtreme(size) ? "scientific" : "standard";
  const format = numbers({ notation, maximumSignificantDigits: Math.min(Math.max(needed, 3), 15) });
  return values.map((value) => (value === null ? null : format(value)));
}

export function percent(share) {
  return share > 0 && share < 0.001 ? "< 0.1%" : `${(100 * share).toFixed(1)}%`;
}

let zone = "UTC";
/** Times are in this IANA zone from now on. */
export function useZone(ianaName) {
  zone = ianaName ?? "UTC";
}
export const zoneName = () => zone;

/** A format takes long to make, so each zone's is kept. */
function times(locale, options) {
  const formats = new Map();
  return (time, timeZone) => {
    if (!formats.has(timeZone)) {
      formats.set(timeZone, new Intl.DateTimeFormat(locale, { ...options, timeZone }));
    }
    return formats.get(timeZone).format(new Date(time));
  };
}

const clock = times("en-GB", { timeStyle: "medium" });
const day = times("en-GB", { dateStyle: "medium" });
export const moment = (time, own = zone) => `${day(time, own)}, ${clock(time, own)}`;

const offsets = times("en-GB", { timeZoneName: "longOffset" });
/** By how many seconds the zone's clocks are ahead of UTC at a time in seconds. */
function offset(time) {
  const [, sign, hours = 0, minutes = 0] = /GMT(?:(.)(\d+):(\d+))?/.exec(offsets(1000 * time, zone));
  return (sign === "+" ? 60 : -60) * (60 * hours + +minutes);
}

/** When a date such as "2026-03-29" begins in the zone, in seconds. */
export function midnight(date) {
  const wall = Date.parse(`${date}T00:00Z`) / 1000;
  const tried = [-86400, 86400].map((step) => wall - offset(wall + step));
  return Math.min(...tried.filter((time) => time + offset(time) >= wall));
}

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds % size === 0) ?? UNITS.at(-1);
  return counted(seconds / size, unit);
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  if (seconds < 10) return "just now";
  const [unit, size] = UNITS.find(([, size]) => seconds >= size);
  return `${counted(Math.floor(seconds / size), unit)} ago`;
}

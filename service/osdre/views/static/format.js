// Numbers and times as people read them. Times are in the browser's zone.

const numbers = (options) => new Intl.NumberFormat("en", options).format;
const times = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (time) => format.format(new Date(time));
};

export const count = numbers();
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const often = (n) => ["once", "twice"][n - 1] ?? `${count(n)} times`;
export const nats = (kl) => kl.toFixed(kl < 1 ? 3 : kl < 100 ? 2 : 0);
export const pValue = (p) => (p < 0.001 ? "< 0.001" : p.toFixed(3));

/** A cell: a whole number as it was sent, and another to six digits or to its cents. */
export function rounded(value) {
  const size = Math.abs(value);
  return String(+(size >= 1e4 && size < 1e15 ? value.toFixed(2) : value.toPrecision(6)));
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

const clock = times({ timeStyle: "medium" });
const day = times({ dateStyle: "medium" });
export const moment = (time) => `${day(time)}, ${clock(time)}`;
export const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone;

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

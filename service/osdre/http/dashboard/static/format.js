// Numbers and times as people read them. Times are in the browser's zone.

const numbers = (options) => new Intl.NumberFormat("en", options).format;
const times = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (time) => format.format(new Date(time));
};

export const count = numbers();
export const number = numbers({ maximumSignificantDigits: 6 });
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const nats = (kl) => kl.toFixed(kl < 1 ? 3 : kl < 100 ? 2 : 0);
export const pValue = (p) => (p < 0.001 ? "< 0.001" : p.toFixed(3));

/** A cell as it was sent, but for the noise of a float32 that was widened. */
export const exact = (value) =>
  String(!Number.isInteger(value) && Math.fround(value) === value ? +value.toPrecision(7) : value);
export const rough = (value) => String(+value.toPrecision(3));

const isExtreme = (value) => value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e15);
const compact = numbers({ notation: "compact", maximumSignificantDigits: 6 });
const scientific = numbers({ notation: "scientific", maximumSignificantDigits: 3 });
/** Short enough for an axis. */
export const tick = (value) => (isExtreme(value) ? scientific : compact)(value);

/** With the fewest digits, from three up, that tell the least from the greatest. */
export function apart(values) {
  const size = Math.max(...values.map(Math.abs));
  const spread = Math.max(...values) - Math.min(...values);
  const needed = spread > 0 ? Math.ceil(Math.log10(size / spread)) + 1 : 0;
  const notation = isExtreme(size) ? "scientific" : "standard";
  return values.map(
    numbers({ notation, maximumSignificantDigits: Math.min(Math.max(needed, 3), 15) }),
  );
}

export function percent(share) {
  return share > 0 && share < 0.001 ? "< 0.1%" : `${(100 * share).toFixed(1)}%`;
}

export const clock = times({ timeStyle: "medium" });
export const day = times({ dateStyle: "medium" });
export const moment = (time) => (isToday(time) ? clock(time) : `${day(time)}, ${clock(time)}`);
export const isToday = (time) => day(time) === day(Date.now());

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

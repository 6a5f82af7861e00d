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

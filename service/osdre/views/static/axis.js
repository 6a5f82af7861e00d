// Where a stream's windows, alarms and incidents lie on the axis that its charts share.
//
// Each has a place. With windows of time that is a time in milliseconds, since rows come in any
// order and may be replaced. With windows of rows it is a row's number.
//
// The axis is of real time in both cases. But windows of rows may share a time, and late ones go
// back in it. So the longest run of those whose times rise stands where it belongs, and the others
// lie between by their rows.

/** A shorter time is that of sending the rows, and tells less than their numbers. */
const LEAST_SECONDS = 5;

export class Axis {
  #places = [];
  #xs = [];

  /** The `points` may reach `until` a place after their last window. */
  constructor(points) {
    const { by_time, until = -Infinity, step = 0 } = points;
    const { starts, ends } = placesOf(points);
    Object.assign(this, { starts, ends });
    this.from = starts[0];
    this.to = Math.max(ends.at(-1), this.from + 1, by_time ? until : 0);
    if (by_time) {
      this.isTime = true;
      for (const place of [this.from, this.to]) this.#add(place, place / 1000);
    } else {
      this.#fitRows(points);
    }
    this.range = [this.#xs[0], this.#xs.at(-1)];
    this.middles = starts.map((start, i) => this.x((start + ends[i]) / 2));
    // A shorter gap is the wait for a next row, or holds the windows that thinning has left out.
    const leastGap = (i) => Math.max((ends[i] - starts[i]) / 2, 2 * step);
    const isBeforeGap = (i) => by_time && (starts[i + 1] ?? this.to) - ends[i] > leastGap(i);
    /** The windows after which comes a time without rows. */
    this.breaks = new Set([...starts.keys()].filter(isBeforeGap));
  }

  /** Of the start of a place. That of a fraction less is the end of the place before it. */
  x(place) {
    return interpolate(place, this.#places, this.#xs);
  }

  /** From 0 at the left to 1 at the right. */
  share(place) {
    return (this.x(place) - this.range[0]) / (this.range[1] - this.range[0]);
  }

  place(share) {
    const [left, right] = this.range;
    return Math.floor(interpolate(left + share * (right - left), this.#xs, this.#places));
  }

  /** The index of the last window that begins at or before a place, or else of the first. */
  windowAt(place) {
    return Math.max(bisect(this.starts.length, (i) => this.starts[i] <= place) - 1, 0);
  }

  #fitRows({ start, end, by_rows }) {
    const { starts, ends, from, to } = this;
    for (const i of by_rows ? [] : rising(end)) {
      if (start[i] < end[i] && !(start[i] < this.#xs.at(-1))) this.#add(starts[i], start[i]);
      this.#add(ends[i], end[i]);
    }
    const seconds = this.#xs.at(-1) - this.#xs[0];
    this.isTime = seconds >= LEAST_SECONDS;
    if (this.isTime) {
      const pace = seconds / (this.#places.at(-1) - this.#places[0]);
      this.#xs.unshift(this.#xs[0] - pace * (this.#places[0] - from));
      this.#places.unshift(from);
      this.#add(to, this.#xs.at(-1) + pace * (to - this.#places.at(-1)));
    } else {
      this.#places = this.#xs = [from, to];
    }
  }

  #add(place, x) {
    this.#places.push(place);
    this.#xs.push(x);
  }
}

/** Where each window starts and ends. Those from before a change of settings may overlap. */
export function placesOf({ start_row, rows, start, end, by_time }) {
  const starts = by_time ? start.map(milliseconds) : start_row;
  const ends = by_time ? end.map(milliseconds) : start_row.map((row, i) => row + rows[i]);
  return { starts, ends: ends.map((place, i) => Math.min(place, starts[i + 1] ?? Infinity)) };
}

/** The places at which an incident began and ended. An open one has no end. */
export function incidentSpan(incident, { by_time }) {
  const { start_time, end_time, start_row, end_row, ending } = incident;
  const [first, end] = by_time ? [start_time, end_time].map(Date.parse) : [start_row, end_row];
  return [first, ending ? end : Infinity];
}

/** The places at which an alarm's change began, and at which the alarm was resolved, if it is. */
export function alarmSpan({ change_time, resolved_time, change_row, resolved_row }, { by_time }) {
  const times = [change_time, resolved_time];
  const [first, end] = by_time ? times.map(Date.parse) : [change_row, resolved_row];
  return [first, resolved_row === null ? Infinity : end];
}

const milliseconds = (seconds) => Math.round(1000 * seconds);

/** How many of the first `length` places pass a test, given that those come first. */
export function bisect(length, passes) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

function interpolate(value, from, to) {
  const i = bisect(from.length, (j) => from[j] <= value);
  if (i === 0 || i === from.length) return to.at(i && -1);
  return to[i - 1] + ((to[i] - to[i - 1]) * (value - from[i - 1])) / (from[i] - from[i - 1]);
}

/** The places of a longest increasing subsequence, by patience sorting. Of equals, the last. */
function rising(values) {
  const [tails, before] = [[], []];
  values.forEach((value, i) => {
    const length = bisect(tails.length, (j) => values[tails[j]] < value);
    [tails[length], before[i]] = [i, tails[length - 1]];
  });
  const found = [];
  for (let i = tails.at(-1); i !== undefined; i = before[i]) found.push(i);
  return found.reverse();
}

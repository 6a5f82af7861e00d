// Where each row of a stream lies on the axis that its charts share.
//
// The axis is of real time. But windows of one batch may share a time, and late ones go back in it.
// So the longest run of windows whose times rise stands where it belongs, and the others lie
// between those by their rows.

/** A shorter time is that of sending the rows, and tells less than their numbers. */
const LEAST_SECONDS = 5;

export class Axis {
  #rows = [];
  #xs = [];

  constructor({ start_row, rows, start, end, by_rows }) {
    const span = [start_row[0], start_row.at(-1) + rows.at(-1)];
    for (const i of by_rows ? [] : rising(end)) {
      if (start[i] < end[i] && !(start[i] < this.#xs.at(-1))) this.#add(start_row[i], start[i]);
      this.#add(start_row[i] + rows[i], end[i]);
    }
    const seconds = this.#xs.at(-1) - this.#xs[0];
    this.isTime = seconds >= LEAST_SECONDS;
    if (this.isTime) {
      const pace = seconds / (this.#rows.at(-1) - this.#rows[0]);
      this.#xs.unshift(this.#xs[0] - pace * (this.#rows[0] - span[0]));
      this.#rows.unshift(span[0]);
      this.#add(span[1], this.#xs.at(-1) + pace * (span[1] - this.#rows.at(-1)));
    } else {
      [this.#rows, this.#xs] = [span, span];
    }
    [this.from, this.to] = span;
    this.range = [this.#xs[0], this.#xs.at(-1)];
    this.middles = start_row.map((row, i) => this.x(row + rows[i] / 2));
  }

  /** Of the start of a row. That of a fraction less is the end of the row before it. */
  x(row) {
    return interpolate(row, this.#rows, this.#xs);
  }

  /** From 0 at the left to 1 at the right. */
  share(row) {
    return (this.x(row) - this.range[0]) / (this.range[1] - this.range[0]);
  }

  row(share) {
    const [left, right] = this.range;
    return Math.floor(interpolate(left + share * (right - left), this.#xs, this.#rows));
  }

  #add(row, x) {
    this.#rows.push(row);
    this.#xs.push(x);
  }
}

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

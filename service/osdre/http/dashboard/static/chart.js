// KL over time, with its interval and the alarms. uPlot draws it.

import { place, slots, ticks } from "./axis.js";
import { colour } from "./dom.js";
import { clock, count, day, isToday, number } from "./format.js";

const HEIGHT = 250;
/** The width of the axis of KL. The map is indented by as much, in charts.css. */
export const GUTTER = 44;
const TICK_SPACE = 96;
const FONT = "12px system-ui, sans-serif";
/** The axis reaches at least this KL, so that noise looks like noise. */
const LEAST_TOP = 0.2;
/** Past this many windows, only those that the line cannot show get a dot. */
const MAX_DOTS = 80;
/** Ticks that span more than this are labelled with their day. */
const DAYS_FROM_MS = 6 * 3600_000;

export const AXIS = { font: FONT, stroke: () => colour("muted"), ticks: { show: false } };
/** A series that is only the edge of a band. */
export const BOUND = { width: 0, points: { show: false } };

/** Make a plot follow the pointer and its element's width, until the result is called. */
export function follow(plot, element, onPoint) {
  const { over } = plot;
  const point = ({ offsetX }) => onPoint(plot.posToVal(offsetX, "x"));
  over.addEventListener("pointermove", point);
  over.addEventListener("pointerdown", point);
  over.addEventListener("pointerleave", (event) => event.pointerType === "touch" || onPoint(null));
  const observer = new ResizeObserver(() => {
    if (element.clientWidth) plot.setSize({ width: element.clientWidth, height: plot.height });
  });
  observer.observe(element);
  return () => observer.disconnect();
}

export class Chart {
  #plot;
  #view;

  /** `onPoint` gets the place on the axis that the pointer is over, or null. */
  constructor(element, view, onPoint) {
    this.#view = view;
    this.#plot = new uPlot(this.#options(element.clientWidth), this.#data(), element);
    follow(this.#plot, element, onPoint);
  }

  show(view) {
    this.#view = view;
    this.#plot.setData(this.#data());
  }

  #data() {
    const { windows } = this.#view;
    return [
      windows.map((_, i) => i + 0.5),
      windows.map((window) => window.kl_interval?.[1] ?? null),
      windows.map((window) => window.kl_interval?.[0] ?? null),
      windows.map((window) => window.kl),
    ];
  }

  #options(width) {
    return {
      width,
      height: HEIGHT,
      padding: [22, 0, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => [0, slots(this.#view.windows)] },
        y: { range: (_, __, most) => [0, Math.max(1.05 * (most ?? 0), LEAST_TOP)] },
      },
      axes: [
        {
          ...AXIS,
          size: 46,
          gap: 10,
          lineGap: 1.3,
          grid: { show: false },
          splits: (plot) => this.#ticks(plot.width - GUTTER),
          values: (_, splits) => this.#labels(splits),
        },
        {
          ...AXIS,
          size: GUTTER,
          space: 32,
          grid: { stroke: () => colour("line"), width: 1 },
          values: (_, splits) => splits.map((split) => number(split)),
        },
      ],
      series: [
        {},
        BOUND,
        BOUND,
        { stroke: () => colour("accent"), width: 2, points: { show: false } },
      ],
      bands: [{ series: [1, 2], fill: () => colour("accent-wash") }],
      hooks: {
        drawClear: [(plot) => this.#shadeAlarms(plot)],
        draw: [(plot) => this.#markEvents(plot), (plot) => this.#dotWindows(plot)],
      },
    };
  }

  /** Without any whose label would run off the right edge. */
  #ticks(width) {
    const { windows } = this.#view;
    const last = slots(windows) * (1 - TICK_SPACE / 2 / width);
    return ticks(windows, width / TICK_SPACE).filter((i) => i <= last);
  }

  #labels(splits) {
    const { windows } = this.#view;
    const [first, last] = [windows[0].start_time, windows.at(-1).end_time];
    const dated = !isToday(last) || new Date(last) - new Date(first) > DAYS_FROM_MS;
    return splits.map((i) => {
      const { start_time, start_row } = windows[i];
      return `${clock(start_time)}\n${dated ? day(start_time) : `row ${count(start_row)}`}`;
    });
  }

  #x(plot, row) {
    return plot.valToPos(Math.max(place(row, this.#view), 0), "x", true);
  }

  /** From where each change began to where it was resolved. */
  #shadeAlarms(plot) {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.fillStyle = colour("bad-wash");
    for (const { change_row, resolved_row } of this.#view.alarms) {
      const left = this.#x(plot, change_row);
      const right = this.#x(plot, resolved_row ?? this.#view.monitor.rows_seen);
      ctx.fillRect(left, bbox.top, right - left, bbox.height);
    }
    ctx.restore();
  }

  /** A line where each alarm was raised, and where a new baseline began. */
  #markEvents(plot) {
    const { windows, alarms, monitor } = this.#view;
    const baselines = windows
      .filter(({ version }, i) => version !== (windows[i + 1] ?? monitor).version)
      .map(({ end_row }) => end_row);
    const events = [
      ...alarms.map(({ row }) => ({ row, text: "alarm", tone: "bad" })),
      ...baselines.map((row) => ({ row, text: "new baseline", tone: "muted" })),
    ].filter(({ row }) => row >= windows[0].start_row);
    const { ctx, bbox } = plot;
    const scale = uPlot.pxRatio;
    let taken = Infinity;
    ctx.save();
    ctx.font = FONT.replace("12", 12 * scale);
    ctx.textAlign = "left";
    ctx.textBaseline = "bottom";
    for (const { row, text, tone } of events.sort((a, b) => b.row - a.row)) {
      const x = Math.round(this.#x(plot, row));
      ctx.fillStyle = colour(tone);
      ctx.fillRect(x - scale, bbox.top, scale, bbox.height);
      const { width } = ctx.measureText(text);
      const left = Math.min(x - width / 2, bbox.left + bbox.width - width);
      if (left + width + 6 * scale > taken) continue;
      ctx.fillText(text, left, bbox.top - 4 * scale);
      taken = left;
    }
    ctx.restore();
  }

  #dotWindows(plot) {
    const { windows } = this.#view;
    const { ctx } = plot;
    const [calm, drifted] = [colour("accent"), colour("bad")];
    const measured = (i) => (windows[i]?.kl ?? null) !== null;
    ctx.save();
    windows.forEach((window, i) => {
      const alone = !measured(i - 1) && !measured(i + 1);
      if (!measured(i) || (windows.length > MAX_DOTS && !alone)) return;
      const [x, y] = [plot.valToPos(i + 0.5, "x", true), plot.valToPos(window.kl, "y", true)];
      ctx.fillStyle = window.drifted ? drifted : calm;
      ctx.beginPath();
      ctx.arc(x, y, (window.drifted ? 3 : 2) * uPlot.pxRatio, 0, 2 * Math.PI);
      ctx.fill();
    });
    ctx.restore();
  }
}

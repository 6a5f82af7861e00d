// A stream's windows on one axis. All its charts read out the window that is pointed at.

import { chosen, go, link } from "./address.js";
import { Axis, bisect } from "./axis.js";
import { chart, key } from "./chart.js";
import { badge, byId, caption, card, facts, h, name, patch, quiet } from "./dom.js";
import { context, outcomes, performance } from "./estimates.js";
import { lanes } from "./events.js";
import { count, counted, moment, nats, pValue, zone } from "./format.js";
import { map } from "./map.js";
import { between, controls, held } from "./zoom.js";

const TITLE = "Drift from the reference";
/** The axis reaches at least this KL, so that noise looks like noise. */
const LEAST_TOP = 0.5;
const DRAG_PIXELS = 8;
const STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
  Home: -Infinity,
  End: Infinity,
};

export const KL =
  "KL says how far rows are from the reference, in nats: 0 is the same, 0.1 a clear shift, " +
  "and 1 another population.";

/** The row that the pointer or the keyboard is at. */
let pointed = null;
/** Where a button went down, and where the pointer is since. */
let drag = null;

/** `column` is the one whose distribution is shown, if the page has one. */
export function timeline(points, jump, column) {
  if (!points.start_row.length) {
    return card("timeline", TITLE, quiet("The curve begins when the first window closes."));
  }
  const axis = new Axis(points);
  const thinned = points.windows > points.start_row.length;
  const show = () => patch(byId("tracks"), tracks(points, axis, column, show));
  return card(
    "timeline",
    TITLE,
    controls(points, axis, jump),
    caption(
      `${KL} `,
      key("line", `KL of ${counted(points.windows, "window")}, with its 95% interval`),
      thinned && "Where several share a point, the worst is drawn. ",
      "Click a window to choose it, or drag to zoom.",
      !points.by_rows && ` Times are in ${zone}.`,
    ),
    h("div", { id: "tracks", ...pointing(points, axis, show) }, tracks(points, axis, column, show)),
  );
}

const windowAt = ({ start_row }, row) =>
  Math.max(bisect(start_row.length, (i) => start_row[i] <= row) - 1, 0);

function choose(points, row) {
  go({ ...held(points), blame: `window-${points.start_row[windowAt(points, row)]}` });
}

function pointing(points, axis, show) {
  const place = ({ target, clientX }) => {
    if (!target.closest(".track") && !drag) return null;
    const { left, width } = byId("tracks").querySelector(".lane").getBoundingClientRect();
    const share = Math.min(Math.max((clientX - left) / width, 0), 1);
    return { clientX, share, row: axis.row(share) };
  };
  const move = (at) => {
    pointed = at?.row ?? null;
    drag = drag && at && { ...drag, to: at };
    show();
  };
  const finish = () => {
    if (!drag) return;
    const { from, to } = drag;
    const [first, last] = [from.row, to.row].sort((a, b) => a - b);
    drag = null;
    if (Math.abs(to.clientX - from.clientX) < DRAG_PIXELS) choose(points, to.row);
    else go(between(first, last + 1, points));
  };
  return {
    onpointermove: (event) => move(place(event)),
    onpointerleave: ({ buttons }) => (drag && buttons ? finish() : move(null)),
    onpointercancel: () => move(null),
    onpointerdown: (event) => {
      const at = event.button === 0 && !event.target.closest("a") && place(event);
      drag = at ? { from: at, to: at } : null;
    },
    onpointerup: finish,
  };
}

function tracks(points, axis, column, show) {
  const { subject } = chosen();
  const { start_row, rows } = points;
  const picked = subject?.kind === "window" ? start_row.indexOf(subject.row) : -1;
  const last = start_row.length - 1;
  const i = pointed !== null ? windowAt(points, pointed) : picked >= 0 ? picked : last;
  const view = { points, axis, i };
  const [left, right] = drag
    ? [drag.from.share, drag.to.share].sort((a, b) => a - b)
    : [0, rows[picked] - 1e-3].map((offset) => axis.share(start_row[picked] + offset));
  const isMarked = Boolean(drag) || picked >= 0;
  const attributes = {
    class: [pointed !== null && "pointed", isMarked && "marked"].filter(Boolean).join(" "),
    "--at": axis.share(start_row[i] + rows[i] / 2),
    "--left": isMarked && left,
    "--wide": isMarked && right - left,
  };
  const ofColumn = (strip) => {
    const target = { href: link({ column: strip.name }), "data-show": "distribution" };
    const current = { "aria-current": strip.name === column && "true" };
    return column ? h("a", { ...target, ...current }, name(strip.name)) : name(strip.name);
  };
  const ofSegment = (strip) => h("span", {}, name(strip.column), " ", name(strip.name));
  const isLatest = i === last && axis.to >= points.closed_rows;
  const title = i === picked ? "Chosen window" : isLatest ? "Latest window" : "Window";
  return h(
    "div",
    attributes,
    h("div", { class: "beside" }, klChart(view, show), readout(view, title)),
    lanes(view),
    map(view, "columns", "Columns", "Each column's own KL.", ofColumn),
    map(
      view,
      "segments",
      "Segments",
      "Each segment's KL, from the same segment of the reference. Blank is too few rows.",
      ofSegment,
    ),
    context(view),
    performance(view),
    outcomes(view),
  );
}

function klChart({ points, axis, i }, show) {
  const { start_row, kl } = points;
  const onkeydown = (event) => {
    if (event.key === "Enter") return choose(points, start_row[i]);
    if (!Object.hasOwn(STEPS, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    pointed = start_row[Math.min(Math.max(i + STEPS[event.key], 0), start_row.length - 1)];
    show();
  };
  const onblur = () => {
    pointed = null;
    setTimeout(() => byId("chart")?.draw[0] === points && show());
  };
  const slider = {
    id: "chart",
    tabindex: 0,
    role: "slider",
    "aria-label": "Window, in the chart of KL. Enter chooses it.",
    "aria-valuemin": 1,
    "aria-valuemax": start_row.length,
    "aria-valuenow": i + 1,
    "aria-valuetext": `from row ${count(start_row[i])}, ${kl[i] === null ? "too few rows" : `KL ${nats(kl[i])}`}`,
  };
  const baselines = new Set([...points.baselines, points.baseline_row]);
  return chart(points, 250, { ...slider, onkeydown, onblur }, () => ({
    x: axis.middles,
    range: axis.range,
    isTime: axis.isTime,
    band: [points.low, points.high],
    lines: [{ values: kl, tone: "accent", dots: true }],
    top: LEAST_TOP,
    marks: [...baselines]
      .filter((row) => axis.from < row && row <= axis.to)
      .map((row) => ({ x: axis.x(row), text: "new baseline" })),
  }));
}

function readout({ points, i }, title) {
  const isMeasured = points.kl[i] !== null;
  const ratio = points.log_ratio?.[i] ?? null;
  const headline = h("strong", {}, isMeasured ? nats(points.kl[i]) : "–");
  const verdict = points.drifted[i] ? "Drifted" : isMeasured ? "Not drifted" : "Too few rows";
  return h(
    "div",
    { id: "readout", class: "readout" },
    h("h3", {}, title),
    h("p", { class: "headline" }, headline, badge(points.drifted[i] ? "warn" : "", verdict)),
    facts([
      isMeasured && ["Interval", `${nats(points.low[i])} to ${nats(points.high[i])}`],
      isMeasured && ["p-value", pValue(points.p_value[i])],
      ratio !== null && ["Log-ratio", ratio.toFixed(2)],
      ["Rows", `${count(points.rows[i])} from row ${count(points.start_row[i])}`],
      !points.by_rows && ["Began", moment(1000 * points.start[i])],
    ]),
    isMeasured && h("small", {}, "The p-value is how often chance alone looks this different."),
  );
}

// A stream's windows on one axis. All its charts read out the window that is pointed at.

import { chosen, go, link } from "./address.js";
import { Axis, alarmSpan } from "./axis.js";
import { chart, key } from "./chart.js";
import { badge, byId, caption, card, facts, h, name, patch, quiet } from "./dom.js";
import { context, outcomes, performance } from "./estimates.js";
import { lanes } from "./events.js";
import { count, counted, moment, nats, often, pValue, zoneName } from "./format.js";
import { map } from "./map.js";
import { versionTracks } from "./versions.js";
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

/** The place that the pointer or the keyboard is at. */
let pointed = null;
/** Where a button went down, and where the pointer is since. */
let drag = null;
// A link takes the charts away without a last event of the pointer.
addEventListener("hashchange", () => (pointed = drag = null));

/** `column` is the one whose distribution is shown, if the page has one. */
export function timeline(points, jump, column) {
  if (!points.start_row.length) {
    return card("timeline", TITLE, quiet("The curve begins when the first window closes."));
  }
  const axis = new Axis(points);
  const thinned = points.windows > points.start_row.length;
  const isRevised = points.revision.some(Boolean);
  const show = () => patch(byId("tracks"), tracks(points, axis, column, show));
  return card(
    "timeline",
    TITLE,
    controls(points, axis, chosenPlace(points, axis), jump),
    caption(
      `${KL} `,
      key("line", `KL of ${counted(points.windows, "window")}, with its 95% interval`),
      isRevised && key("dot", "Revised since it was first judged"),
      axis.breaks.size > 0 && "A gap is a time without rows. ",
      thinned && "Where several share a point, the worst is drawn. ",
      "Click a window to choose it, or drag to zoom.",
      !points.by_rows && ` Times are in ${zoneName()}.`,
    ),
    h("div", { id: "tracks", ...pointing(points, axis, show) }, tracks(points, axis, column, show)),
  );
}

/** The index of the window that the address names, or -1. */
function chosenWindow(points, axis) {
  const { kind, key } = chosen().subject ?? {};
  if (kind === "period") return points.by_time ? axis.starts.lastIndexOf(key) : -1;
  return kind === "window" ? points.start_row.indexOf(key) : -1;
}

/** Where the window or the alarm begins that the address names, if it is shown. */
export function chosenPlace(points, axis) {
  const { kind, key } = chosen().subject ?? {};
  const alarm = kind === "alarm" && points.alarms.find(({ row }) => row === key);
  return alarm ? alarmSpan(alarm, points)[0] : axis.starts[chosenWindow(points, axis)];
}

/** The index of the window in which the chosen alarm was raised, or -1. */
function windowOfAlarm(points, axis) {
  const { kind, key } = chosen().subject ?? {};
  const alarm = kind === "alarm" && points.alarms.find(({ row }) => row === key);
  if (!alarm) return -1;
  const place = points.by_time ? Date.parse(alarm.time) : alarm.row;
  return axis.starts.findLastIndex((start, i) => start <= place && place < axis.ends[i]);
}

/** A window of time is named by its start, which holds when its rows are replaced. */
function choose(points, axis, i) {
  const isPeriod = points.by_time && axis.starts[i] !== axis.starts[i + 1];
  const blame = isPeriod ? `period-${axis.starts[i]}` : `window-${points.start_row[i]}`;
  go({ ...held(points, axis), blame });
}

function pointing(points, axis, show) {
  const locate = ({ target, clientX }) => {
    if (!target.closest(".track") && !drag) return null;
    const { left, width } = byId("tracks").querySelector(".lane").getBoundingClientRect();
    const share = Math.min(Math.max((clientX - left) / width, 0), 1);
    return { clientX, share, place: axis.place(share) };
  };
  const move = (at) => {
    pointed = at?.place ?? null;
    drag = drag && at && { ...drag, to: at };
    show();
  };
  const finish = () => {
    if (!drag) return;
    const { from, to } = drag;
    const [first, last] = [from.place, to.place].sort((a, b) => a - b);
    drag = null;
    if (Math.abs(to.clientX - from.clientX) < DRAG_PIXELS) choose(points, axis, axis.windowAt(to.place));
    else go(between(first, last + 1, points));
  };
  return {
    onpointermove: (event) => move(locate(event)),
    onpointerleave: ({ buttons }) => (drag && buttons ? finish() : move(null)),
    onpointercancel: () => move(null),
    onpointerdown: (event) => {
      const at = event.button === 0 && !event.target.closest("a") && locate(event);
      drag = at ? { from: at, to: at } : null;
    },
    onpointerup: finish,
  };
}

function tracks(points, axis, column, show) {
  const { starts, ends } = axis;
  const picked = chosenWindow(points, axis);
  const latest = points.start_row.indexOf(points.latest_row);
  const alarmed = windowOfAlarm(points, axis);
  const usual = [picked, alarmed, latest, starts.length - 1].find((index) => index >= 0);
  const i = pointed === null ? usual : axis.windowAt(pointed);
  const view = { points, axis, i };
  const [left, right] = drag
    ? [drag.from.share, drag.to.share].sort((a, b) => a - b)
    : [starts[picked], ends[picked] - 1e-3].map((place) => axis.share(place));
  const isMarked = Boolean(drag) || picked >= 0;
  const attributes = {
    class: [pointed !== null && "pointed", isMarked && "marked"].filter(Boolean).join(" "),
    "--at": axis.share((starts[i] + ends[i]) / 2),
    "--left": isMarked && left,
    "--wide": isMarked && right - left,
  };
  const ofColumn = (strip) => {
    const target = { href: link({ column: strip.name }), "data-show": "distribution" };
    const current = { "aria-current": strip.name === column && "true" };
    return column ? h("a", { ...target, ...current }, name(strip.name)) : name(strip.name);
  };
  const ofSegment = (strip) => h("span", {}, name(strip.column), " ", name(strip.name));
  const titles = { [latest]: "Latest window", [alarmed]: "The alarm's window", [picked]: "Chosen window" };
  const title = titles[i] ?? "Window";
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
    versionTracks(view),
    outcomes(view),
  );
}

function klChart({ points, axis, i }, show) {
  const { start_row, start, kl, revision } = points;
  const onkeydown = (event) => {
    if (event.key === "Enter") return choose(points, axis, i);
    if (!Object.hasOwn(STEPS, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    pointed = axis.starts[Math.min(Math.max(i + STEPS[event.key], 0), start_row.length - 1)];
    show();
  };
  const onblur = () => {
    pointed = null;
    setTimeout(() => byId("chart")?.draw[0] === points && show());
  };
  const began = points.by_rows ? `row ${count(start_row[i])}` : moment(1000 * start[i]);
  const slider = {
    id: "chart",
    tabindex: 0,
    role: "slider",
    "aria-label": "Window, in the chart of KL. Enter chooses it.",
    "aria-valuemin": 1,
    "aria-valuemax": start_row.length,
    "aria-valuenow": i + 1,
    "aria-valuetext": `from ${began}, ${kl[i] === null ? "too few rows" : `KL ${nats(kl[i])}`}`,
  };
  const revised = kl.map((value, j) => (revision[j] ? value : null));
  return chart(points, 250, { ...slider, onkeydown, onblur }, () => ({
    x: axis.middles,
    range: axis.range,
    isTime: axis.isTime,
    band: [points.low, points.high],
    breaks: axis.breaks,
    lines: [
      { values: kl, tone: "accent", dots: true },
      { values: revised, tone: "text", only: true },
    ],
    top: LEAST_TOP,
    marks: points.baselines
      .filter((place) => axis.from < place && place <= axis.to)
      .map((place) => ({ x: axis.x(place), text: "new baseline" })),
  }));
}

function readout({ points, i }, title) {
  const isMeasured = points.kl[i] !== null;
  const ratio = points.log_ratio?.[i] ?? null;
  const sampled = points.sampled_rows?.[i] ?? null;
  const headline = h("strong", {}, isMeasured ? nats(points.kl[i]) : "–");
  const origin = points.by_time ? "" : ` from row ${count(points.start_row[i])}`;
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
      ["Rows", count(points.rows[i]) + origin],
      sampled !== null && ["Sample", counted(sampled, "row")],
      !points.by_rows && ["Began", moment(1000 * points.start[i])],
      points.revision[i] > 0 && ["Revised", often(points.revision[i])],
    ]),
    isMeasured && h("small", {}, "The p-value is how often chance alone looks this different."),
  );
}

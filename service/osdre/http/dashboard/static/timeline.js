// The chart and the map together, and the window that the user points at in either.

import { slots } from "./axis.js";
import { Chart } from "./chart.js";
import { byId, h, patch } from "./dom.js";
import { count, moment, nats, pValue } from "./format.js";
import { showFigures, showMap } from "./map.js";
import { showEstimates, showOutcomes } from "./outcomes.js";
import { isSubject, link, subjectLink } from "./selection.js";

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

let view;
let chart;
/** The window itself, since its index shifts as others close. Null follows the latest. */
let pointed = null;

export function showTimeline(next) {
  view = next;
  const empty = !view.windows.length;
  if (byId("range").value !== String(view.range)) byId("range").value = view.range;
  byId("no-windows").hidden = !empty;
  byId("windows").hidden = empty;
  if (empty) return;
  chart ??= new Chart(byId("chart"), view, point);
  chart.show(view);
  showMap(view);
  showOutcomes(view, point);
  markSubject();
  showPointed();
}

function markSubject() {
  const { windows, subject } = view;
  const i = windows.findIndex(({ start_row }) => isSubject(subject, "window", start_row));
  const { style, classList } = byId("windows");
  classList.toggle("chosen", i >= 0);
  style.setProperty("--from", i / slots(windows));
  style.setProperty("--width", 1 / slots(windows));
}

function choose(window) {
  location.hash = subjectLink("window", window.start_row);
}

function point(place) {
  pointed = place === null ? null : (view.windows[Math.floor(place)] ?? null);
  showPointed();
}

function index() {
  const i = view.windows.indexOf(pointed);
  return i >= 0 ? i : view.windows.length - 1;
}

function showPointed() {
  const { windows } = view;
  const window = windows[index()];
  const { style, classList } = byId("windows");
  classList.toggle("pointed", window === pointed);
  style.setProperty("--at", (index() + 0.5) / slots(windows));
  patch(byId("readout"), readout(window, window === windows.at(-1)));
  patch(
    byId("remarks"),
    window.warnings.map((warning) => h("p", { class: "remark" }, warning)),
  );
  showFigures(window);
  showEstimates(window);
  const kl = window.kl === null ? "too few rows" : `KL ${nats(window.kl)}`;
  Object.assign(byId("chart"), {
    ariaValueMax: windows.length,
    ariaValueNow: index() + 1,
    ariaValueText: `${moment(window.end_time)}, ${kl}${window.drifted ? ", drifted" : ""}`,
  });
}

function readout(window, latest) {
  const measured = window.kl !== null;
  const facts = [
    measured && ["Interval", window.kl_interval.map(nats).join(" to ")],
    measured && ["p-value", pValue(window.p_value)],
    "mean_log_ratio" in window && ["Log-ratio", window.mean_log_ratio.toFixed(2)],
    ["Rows", `${count(window.rows)} from ${count(window.start_row)}`],
    ["Ended", moment(window.end_time)],
  ].filter(Boolean);
  return [
    h("h3", {}, latest ? "Latest window" : "Earlier window"),
    h(
      "p",
      { class: "headline" },
      h("strong", {}, measured ? nats(window.kl) : "–"),
      window.drifted && h("span", { class: "badge drifting" }, "Drifted"),
    ),
    h(
      "dl",
      {},
      facts.map(([term, fact]) => [h("dt", {}, term), h("dd", {}, fact)]),
    ),
  ];
}

byId("chart").addEventListener("keydown", (event) => {
  if (event.key === "Enter") return choose(view.windows[index()]);
  if (!Object.hasOwn(STEPS, event.key) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const i = Math.max(index() + STEPS[event.key], 0);
  point(i < view.windows.length - 1 ? i : null);
});
byId("windows").addEventListener("click", ({ target }) => {
  if (target.matches(".u-over") && pointed) choose(pointed);
});
byId("chart").addEventListener("blur", () => {
  // Another window's remarks would move the page under a click that has begun, and lose it.
  if (document.body.matches(":active"))
    addEventListener("click", () => point(null), { once: true });
  else point(null);
});
byId("map").addEventListener("pointermove", ({ target, offsetX }) => {
  const over = target instanceof HTMLCanvasElement;
  point(over ? (offsetX / target.clientWidth) * target.width : null);
});
byId("map").addEventListener("pointerleave", () => point(null));
byId("range").addEventListener("change", ({ target }) => {
  location.hash = link({ windows: target.value });
});
// A canvas does not follow the theme by itself.
matchMedia("(prefers-color-scheme: dark)").addEventListener(
  "change",
  () => view && showTimeline(view),
);

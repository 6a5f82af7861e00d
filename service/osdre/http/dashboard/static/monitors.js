// The list of all monitors.

import { byId, h, patch } from "./dom.js";
import { ago, count, nats } from "./format.js";
import { link } from "./selection.js";

/** As in the alert rule OsdreMonitorStale. */
const STALE_MS = 3600_000;
/** A shorter list needs no filter. */
const FILTERED_FROM = 9;
const LABELS = {
  incident: "Incident",
  drifting: "Drifting",
  stale: "Stale",
  ok: "OK",
  waiting: "No rows",
};

function condition({ state, last_row_at, open_incidents }) {
  if (open_incidents.some(({ muted, acknowledged }) => !muted && !acknowledged)) return "incident";
  if (state === "drifting") return state;
  if (last_row_at === null) return "waiting";
  return Date.now() - new Date(last_row_at) > STALE_MS ? "stale" : "ok";
}

export function badge(monitor) {
  return h("span", { class: `badge ${condition(monitor)}` }, LABELS[condition(monitor)]);
}

function byUrgency(monitors) {
  const rank = (monitor) => Object.keys(LABELS).indexOf(condition(monitor));
  return monitors.toSorted((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
}

export const mostUrgent = (monitors) => byUrgency(monitors)[0];

export function showMonitors(monitors, chosen) {
  const filter = byId("filter");
  filter.hidden = monitors.length < FILTERED_FROM && !filter.value;
  filter.oninput = () => showMonitors(monitors, chosen);
  const wanted = filter.value.toLowerCase();
  const shown = byUrgency(monitors).filter(({ name }) => name.toLowerCase().includes(wanted));
  patch(byId("tally"), count(monitors.length));
  patch(
    byId("monitors"),
    shown.map((monitor) => item(monitor, monitor.name === chosen)),
    !shown.length && h("li", { class: "quiet" }, "No name matches."),
  );
}

function item(monitor, chosen) {
  const { name, last_window, last_row_at } = monitor;
  const facts = [last_window && `KL ${nats(last_window.kl)}`, last_row_at && ago(last_row_at)];
  return h(
    "li",
    { "data-key": name },
    h(
      "a",
      {
        href: link({ monitor: name, column: null, blame: null }),
        "aria-current": chosen && "page",
      },
      h("span", { class: "name", title: name }, name),
      badge(monitor),
      h("span", { class: "facts" }, facts.filter(Boolean).join(" · ") || "Waiting for rows"),
    ),
  );
}

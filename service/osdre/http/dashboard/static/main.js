// Keeps the page in step with the service and with the user's choice.

import { showAlarms } from "./alarms.js";
import { Failure, forgetKey, get, hasKey, keepKey } from "./api.js";
import { showBlame } from "./blame.js";
import { showDistribution } from "./distribution.js";
import { byId, patch } from "./dom.js";
import { moment } from "./format.js";
import { load } from "./load.js";
import { mostUrgent, showMonitors } from "./monitors.js";
import { link, selection } from "./selection.js";
import { showSummary } from "./summary.js";
import { showTimeline } from "./timeline.js";
import { showWelcome } from "./welcome.js";

const REFRESH_MS = 2000;
/** Only the title of a hidden tab is read. */
const HIDDEN_REFRESH_MS = 30_000;
const PARTS = [showSummary, showTimeline, showBlame, showDistribution, showAlarms];

let view = null;
let updatedAt = null;
let timer;
/** Counts refreshes, so that the late answer to an earlier one is dropped. */
let turn = 0;

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const current = () => mine === turn;
  try {
    await update(current);
    if (current()) showConnection(null);
  } catch (error) {
    if (!current()) return;
    if (error.status === 401) return askForKey();
    showConnection(error);
    if (!(error instanceof Failure)) reportError(error);
  }
  if (current()) timer = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

async function update(current) {
  const { monitors } = await get("v1/monitors");
  if (!current()) return;
  const drifting = monitors.filter(({ state }) => state === "drifting").length;
  document.title = drifting ? `${drifting} drifting · osdre` : "osdre";
  if (!monitors.length) {
    const { models } = await get("v1/models");
    if (!current()) return;
    showWelcome(models);
    return reveal("welcome");
  }

  // Written down, so that the page stays on it when another monitor begins to drift.
  if (selection().monitor === null) {
    history.replaceState(null, "", link({ monitor: mostUrgent(monitors).name }));
  }
  const chosen = selection();
  const monitor = monitors.find(({ name }) => name === chosen.monitor);
  showMonitors(monitors, chosen.monitor);
  if (!monitor) {
    patch(byId("absent"), `There is no monitor “${chosen.monitor}”. Choose one from the list.`);
    return reveal("dashboard", "absent");
  }
  const loaded = await load(monitor, chosen, view).catch((error) => {
    // Another monitor's charts must not stand in for this one's.
    if (current() && view?.monitor.name !== monitor.name) reveal("dashboard");
    throw error;
  });
  if (!current()) return;
  view = loaded;
  reveal("dashboard", "monitor");
  for (const show of PARTS) show(view);
}

function reveal(...ids) {
  for (const id of ["login", "welcome", "dashboard", "absent", "monitor"]) {
    byId(id).hidden = !ids.includes(id);
  }
}

function showConnection(error) {
  if (!error) updatedAt = Date.now();
  document.body.dataset.connection = error ? "lost" : "live";
  patch(byId("connection"), error ? "Not updating" : "Live");
  const age = updatedAt ? ` What you see is from ${moment(updatedAt)}.` : "";
  byId("problem").hidden = !error;
  patch(byId("problem"), error && `${error.message}.${age} The page keeps trying.`);
}

function askForKey() {
  byId("refused").hidden = !hasKey();
  forgetKey();
  document.body.dataset.connection = "locked";
  patch(byId("connection"), "Locked");
  byId("problem").hidden = true;
  reveal("login");
  byId("key").focus();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  keepKey(byId("key").value.trim());
  event.target.reset();
  refresh();
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();

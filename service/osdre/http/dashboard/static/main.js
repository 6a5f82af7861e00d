// Keeps the page in step with the service and with the address.

import { forgetOutcomes } from "./actions.js";
import { Failure, find } from "./api.js";
import { frontPage } from "./front.js";
import { incidentPage } from "./incident.js";
import { login } from "./login.js";
import { monitorPage } from "./monitor.js";
import { recount } from "./silence.js";
import { address, chosen, settle } from "./views/address.js";
import { byId, h, patch } from "./views/dom.js";
import { moment, useZone, zoneName } from "./views/format.js";

const REFRESH_MS = 2000;
/** Only the title of a hidden tab is read. */
const HIDDEN_REFRESH_MS = 30_000;
/** A refresh that takes longer is reported, and goes on waiting. */
const SLOW_MS = 2500;

let updatedAt = null;
/** Which page is on the screen, and the answers that it was made from. */
let shown = { place: null, answers: new Map() };
let timer;
/** Counts refreshes, so that the late answer to an earlier one is dropped. */
let turn = 0;

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const isCurrent = () => mine === turn;
  const slow = setTimeout(
    () => isCurrent() && showConnection("The service does not answer"),
    SLOW_MS,
  );
  const { monitor, incident } = chosen();
  const next = { place: JSON.stringify([monitor, incident]), answers: new Map() };
  if (next.place !== shown.place) forgetOutcomes();
  try {
    const { title, content } = await load(next.answers, isCurrent);
    if (!isCurrent()) return;
    document.title = `${title} · osdre`;
    show(next, content);
    showConnection(null);
  } catch (error) {
    if (!isCurrent()) return;
    if (error.status === 401) return lock();
    // Another page must not stand in for this one.
    if (next.place !== shown.place) show(next, []);
    showConnection(error.message);
    if (!(error instanceof Failure)) reportError(error);
  } finally {
    clearTimeout(slow);
  }
  timer = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

async function load(answers, isCurrent) {
  const { monitor: name, incident } = chosen();
  if (name === null) {
    useZone(new Intl.DateTimeFormat().resolvedOptions().timeZone);
    return frontPage();
  }
  const monitor = await find("ui/monitor", { monitor: name });
  if (!monitor) return absent(`There is no monitor “${name}”.`);
  if (!isCurrent()) return {};
  useZone(monitor.timezone);
  recount(monitor.open_incidents, monitor.last_row_at);
  // Only what may have changed is asked for again.
  const ask = async (path, query) => {
    const key = JSON.stringify([path, query, monitor.revision]);
    const known = shown.answers.has(key);
    const answer = known ? shown.answers.get(key) : await find(path, { monitor: name, ...query });
    answers.set(key, answer);
    recount(answer?.incident ? [answer.incident] : (answer?.incidents ?? []), monitor.last_row_at);
    return answer;
  };
  if (incident === null) return monitorPage(monitor, ask);
  const page = await incidentPage(monitor, incident, ask);
  return page ?? absent(`The monitor “${name}” has no incident ${incident}.`, name);
}

/** The page of a link that leads nowhere. It leads on to the `monitor`, if that is there. */
function absent(sentence, monitor = null) {
  const onward = monitor === null ? "See all monitors" : "See the monitor";
  const link = h("a", { href: address({ monitor }) }, onward);
  const way = h("p", {}, "It may have been deleted. ", link);
  return {
    title: "Not found",
    content: h("div", { class: "card lone" }, h("h1", {}, sentence), way),
  };
}

function show(next, content) {
  const page = byId("page");
  const hasMoved = shown.place !== null && next.place !== shown.place;
  if (hasMoved) page.replaceChildren();
  shown = next;
  patch(page, content);
  if (hasMoved) {
    page.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  settle();
}

function showConnection(trouble) {
  if (!trouble) updatedAt = Date.now();
  document.body.dataset.connection = trouble ? "lost" : "live";
  patch(byId("connection"), trouble ? "Not updating" : "Live");
  const age = updatedAt ? ` What you see is from ${moment(updatedAt)} ${zoneName()}.` : "";
  byId("problem").hidden = !trouble;
  patch(byId("problem"), trouble && `${trouble}.${age} The page keeps trying.`);
}

function lock() {
  document.body.dataset.connection = "locked";
  patch(byId("connection"), "Locked");
  byId("problem").hidden = true;
  login(byId("page"), refresh);
}

addEventListener("hashchange", refresh);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();

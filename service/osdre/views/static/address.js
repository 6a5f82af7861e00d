// What the user has chosen. It lives in the address, so that it can be reloaded and shared.

import { byId } from "./dom.js";

/** A notebook's frame has no address, and a link in it would open the notebook's. */
const isFramed = location.protocol === "about:";
let kept = "";
/** The id of what a click has asked to see. */
let wanted = null;

/** The parts that say what was seen with a subject, and so do not hold for the next one. */
const SEEN = { alarm: null, revision: null, made: null };

/** Those that the user has chosen, without any that this tab has filled in for others. */
function parts() {
  const all = new URLSearchParams((isFramed ? kept : location.hash).slice(1));
  for (const part of history.state?.filled ?? []) all.delete(part);
  return all;
}

const whole = (text) => (/^-?\d{1,15}$/.test(text) ? Number(text) : null);

/**
 * `from` and `to` are places on the axis. The subject is a `window` by its first row, the window of
 * a `period` by its start in milliseconds, or an `alarm` by its row. A copied address may also say
 * which `alarm` was open, which `revision` its window had, and when its monitor was `made`.
 */
export function chosen() {
  const part = parts();
  const [, kind, key] = /^(window|period|alarm)-(-?\d{1,15})$/.exec(part.get("blame")) ?? [];
  return {
    monitor: part.get("monitor"),
    column: part.get("column"),
    incident: whole(part.get("incident")),
    from: whole(part.get("from")),
    to: whole(part.get("to")),
    alarm: whole(part.get("alarm")),
    revision: whole(part.get("revision")),
    made: whole(part.get("made")),
    subject: kind ? { kind, key: Number(key) } : null,
  };
}

/** The address of just these parts. Null drops one. */
export function address(all) {
  return `#${new URLSearchParams(Object.entries(all).filter(([, value]) => value !== null))}`;
}

/** The address of the present choice with these changes. */
export function link(changes) {
  return address({ ...Object.fromEntries(parts()), ...("blame" in changes && SEEN), ...changes });
}

/**
 * Write into the address what the page shows for the parts that the user has left open. A copy then
 * gives this picture for good. This tab knows that it filled them in, and goes on following.
 */
export function fillIn(shown) {
  const own = parts();
  const filled = Object.entries(shown).filter(([part, value]) => value !== null && !own.has(part));
  const hash = address(Object.fromEntries([...own, ...filled]));
  if (hash === location.hash) return;
  history.replaceState({ filled: filled.map(([part]) => part) }, "", hash);
}

export function go(changes) {
  visit(link(changes));
}

/** Once the page is drawn, bring into view what a link has named in its `data-show`. */
export function settle() {
  byId(wanted)?.focus({ preventScroll: true });
  byId(wanted)?.scrollIntoView({ block: "nearest" });
  wanted = null;
}

function visit(hash) {
  if (!isFramed && hash !== location.hash) return location.assign(hash);
  if (!isFramed) history.replaceState(null, "");
  kept = hash;
  dispatchEvent(new Event("hashchange"));
}

addEventListener("click", (event) => {
  const anchor = event.target.closest?.("a[href^='#']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  wanted = anchor.dataset.show ?? null;
  visit(anchor.getAttribute("href"));
});

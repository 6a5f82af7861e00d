// What the user has chosen. It lives in the address, so that it can be reloaded and shared.

import { byId } from "./dom.js";

/** A notebook's frame has no address, and a link in it would open the notebook's. */
const isFramed = location.protocol === "about:";
let kept = "";
/** The id of what a click has asked to see. */
let wanted = null;

const parts = () => new URLSearchParams((isFramed ? kept : location.hash).slice(1));
const whole = (text) => (/^-?\d{1,15}$/.test(text) ? Number(text) : null);

/**
 * `from` and `to` are places on the axis. The subject is a `window` by its first row, the window of
 * a `period` by its start in milliseconds, or an `alarm` by its row.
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
    subject: kind ? { kind, key: Number(key) } : null,
  };
}

/** The address of just these parts. Null drops one. */
export function address(all) {
  return `#${new URLSearchParams(Object.entries(all).filter(([, value]) => value !== null))}`;
}

/** The address of the present choice with these changes. */
export const link = (changes) => address({ ...Object.fromEntries(parts()), ...changes });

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

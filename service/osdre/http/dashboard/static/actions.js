// What a person does to a monitor, and what came of it. That is told at once, with no refresh.

import { byId, h, patch } from "./views/dom.js";

/** An action that takes longer is reported as not saved yet, and goes on waiting. */
const SLOW_MS = 1500;

/** By the id of a place on the page: a function that tells what its latest action came to. */
const outcomes = new Map();
/** The places whose action is under way. */
const busy = new Set();

/** Where `attempt` reports. */
export const outcome = (id) =>
  h("p", { id, class: "outcome", role: "status" }, outcomes.get(id)?.());

/** What was said on one page is not of the next. */
export const forgetOutcomes = () => outcomes.clear();

/** Run `act`, which gives the words for its success. A second press meanwhile does nothing. */
export async function attempt(id, act) {
  if (busy.has(id)) return;
  busy.add(id);
  report(id, () => "Saving…");
  const fail = (words) => report(id, () => h("strong", { class: "failure" }, words));
  const slow = setTimeout(fail, SLOW_MS, "Not saved yet. The service does not answer.");
  try {
    const words = await act();
    report(id, () => words);
  } catch (error) {
    fail(`Not saved. ${error.message}.`);
  } finally {
    clearTimeout(slow);
    busy.delete(id);
  }
}

/** The second click of a double click would undo the first, or repeat it. */
export function button(text, act, attributes = {}) {
  const onclick = ({ detail }) => detail < 2 && act();
  return h("button", { type: "button", onclick, ...attributes }, text);
}

function report(id, content) {
  outcomes.set(id, content);
  if (byId(id)) patch(byId(id), content());
}

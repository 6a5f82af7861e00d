// The mutes in force, and the means to add and to lift them.

import { attempt, button, outcome } from "./actions.js";
import { change } from "./api.js";
import { byId, caption, card, h, name, quiet } from "./views/dom.js";
import { moment } from "./views/format.js";
import { segmentName } from "./views/incident.js";

const HOUR_MS = 3600_000;
const HOURS = { "for an hour": 1, "for a day": 24, "for a week": 168, "until it is lifted": "" };

/** For a monitor's page. `monitor` is what the route `ui/monitor` gives. */
export function mutesCard({ name: monitor, mutes_in_force, mutable_columns }) {
  const scopes = [
    ...mutable_columns.map((column) => [column, { column }]),
    ["the whole monitor", {}],
  ];
  const mute = () => attempt("mutes-outcome", () => addMute(monitor));
  return card(
    "mutes",
    "Mutes",
    h("div", { class: "controls" }, button("Mute", mute), muteChoices(scopes)),
    outcome("mutes-outcome"),
    mutes_in_force.length > 0
      ? muteList(monitor, mutes_in_force, "mutes-outcome")
      : quiet("Nothing is muted."),
    caption("A muted incident is recorded, and pages no one."),
  );
}

/** What to mute, and for how long. Each of the `scopes` is its words and the fields of its mute. */
export function muteChoices(scopes) {
  const scope = ([text, fields]) => {
    const value = JSON.stringify(fields);
    return h("option", { value, "data-key": value }, text);
  };
  const span = ([text, value]) => h("option", { value, selected: value === 24 && "" }, text);
  return [
    h("select", { id: "scope", "aria-label": "What to mute" }, scopes.map(scope)),
    h("select", { id: "until", "aria-label": "How long to mute" }, Object.entries(HOURS).map(span)),
  ];
}

/** Mute what has been chosen in `muteChoices`. */
export async function addMute(monitor) {
  const hours = byId("until").value;
  const until = hours ? new Date(Date.now() + hours * HOUR_MS) : null;
  await change(monitor, "mute", { ...JSON.parse(byId("scope").value), until });
  return "Muted.";
}

/** Each mute with its Lift, which reports to the `outcome` that has the id `told`. */
export function muteList(monitor, mutes, told) {
  const item = (mute) => {
    const key = JSON.stringify([mute.kind, mute.column, mute.segment]);
    const lift = async () => {
      await change(monitor, "mute", { ...mute, until: new Date(0) });
      byId(told)?.closest(".card").focus({ preventScroll: true });
      return "The mute is lifted.";
    };
    const words = h("span", {}, muteInWords(mute));
    const label = { "aria-label": `Lift: ${words.textContent}` };
    return h("li", { "data-key": key }, button("Lift", () => attempt(told, lift), label), words);
  };
  return h("ul", { class: "mutes" }, mutes.map(item));
}

export function muteInWords({ kind, column, segment, until }) {
  return [
    kind ? `Incidents of the kind “${kind}”` : "All incidents",
    column !== null && [" in ", name(column)],
    segment && [" within ", segmentName(segment)],
    until ? `, until ${moment(until)}` : ", until it is lifted",
  ];
}

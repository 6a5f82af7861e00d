// What a person can do about an incident: take it, write on it, call it expected, or mute it.

import { attempt, button, outcome } from "./actions.js";
import { change } from "./api.js";
import { addMute, muteChoices, muteList } from "./mutes.js";
import { byId, caption, card, h, name } from "./views/dom.js";
import { moment } from "./views/format.js";

const PERSON = "osdre-person";
const TOLD = "respond-outcome";

/** The controls are always the same, and all that grows lies beneath them, so none ever moves. */
export function respond(monitor, { incident, mutes, can_be_expected }) {
  const { id, kind, ending, acknowledged, notes } = incident;
  // A note that has not been sent outlives a reload, and a visit to another page.
  const draft = `osdre-note ${JSON.stringify([monitor, id])}`;

  const send = async (fields) => {
    const [field, typed] = [byId("note"), byId("note").value];
    const said = { note: typed.trim() || null, by: byId("by").value.trim() || null };
    await change(monitor, `incidents/${id}/acknowledge`, { ...said, ...fields });
    if (field.value !== typed) return;
    field.value = "";
    sessionStorage.removeItem(draft);
  };
  const hasNote = () => byId("note").value.trim() !== "";
  const saveNote = async () => {
    if (!hasNote()) return "Type a note first.";
    await send({ note_only: true });
    return "The note is saved.";
  };
  const acknowledge = () => send({}).then(() => "Acknowledged.");
  const expect = () => send({ expected: true }).then(() => "Marked as expected.");
  const mute = async () => {
    const muted = await addMute(monitor);
    return hasNote() ? `${muted} ${await saveNote()}` : muted;
  };
  const control = (text, act, attributes) => button(text, () => attempt(TOLD, act), attributes);

  const person = {
    id: "by",
    value: localStorage.getItem(PERSON),
    maxlength: 100,
    autocomplete: "name",
    placeholder: "Your name",
    "aria-label": "Your name",
    oninput: ({ target }) => localStorage.setItem(PERSON, target.value),
  };
  const note = {
    id: "note",
    value: sessionStorage.getItem(draft),
    maxlength: 2000,
    autocomplete: "off",
    placeholder: "A note, if you like",
    "aria-label": "Note",
    oninput: ({ target }) => sessionStorage.setItem(draft, target.value),
    onkeydown: ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) attempt(TOLD, acknowledged ? saveNote : acknowledge);
    },
  };
  const inForce = mutes.filter(({ until }) => !until || Date.parse(until) > Date.now());
  return card(
    "respond",
    "Respond",
    h(
      "div",
      { class: "controls" },
      h("input", person),
      h("input", note),
      control("Acknowledge", acknowledge, { class: !acknowledged && !ending && "primary" }),
      control("Save the note", saveNote),
      can_be_expected
        ? control("Mark as expected", expect)
        : h("button", { "aria-disabled": "true" }, "Mark as expected"),
    ),
    h("div", { class: "controls" }, control("Mute", mute), muteChoices(scopesOf(incident))),
    outcome(TOLD),
    inForce.length > 0 && [h("h3", {}, "Muted by"), muteList(monitor, inForce, TOLD)],
    notes.length > 0 && [h("h3", {}, "Notes"), h("ol", { class: "notes" }, notes.map(written))],
    caption(
      "Acknowledge says that you have it, and it stays open. ",
      !ending && whatExpectedDoes(kind, can_be_expected),
      "Mute keeps later incidents from paging. Each also saves your note.",
    ),
  );
}

function whatExpectedDoes(kind, canBeExpected) {
  if (!canBeExpected) return "It cannot be expected, and ends when rows are taken again. ";
  return kind === "rule"
    ? "Expected ends it, and the next window that breaks the rule pages again. "
    : "Expected ends it, and takes the change for normal from now on. ";
}

/** The mutes that would cover an incident, the narrowest first. */
function scopesOf({ kind, column, segment }) {
  const place = [column, segment && `${segment.column} ${segment.value}`].filter(Boolean);
  const like = `“${kind}” incidents${place.length ? ` in ${place.join(", ")}` : ""}`;
  return [
    [like, { kind, column, segment }],
    column !== null && [`all incidents in ${column}`, { column }],
    ["the whole monitor", {}],
  ].filter(Boolean);
}

function written({ text, by, time }) {
  const heading = [by && name(by), by && time && ", ", time && moment(time)];
  return h("li", {}, h("small", {}, heading), h("p", {}, name(text)));
}

// The front page, for the person on call: what is broken, since when, and what is not watched.

import { get } from "./api.js";
import { muteInWords } from "./mutes.js";
import { recount } from "./silence.js";
import { address } from "./views/address.js";
import { badge, caption, card, h, name, quiet } from "./views/dom.js";
import { columnNames } from "./views/events.js";
import { ago, count, counted, moment, nats, useZone } from "./views/format.js";
import { firstWindow, welcome } from "./welcome.js";

const AT_ONCE = 40;
/** A shorter list needs no filter. */
const FILTERED_FROM = 9;
const NO_BASELINE =
  "It waits for two weeks of rows, or 50,000. Until then it checks its rules, and sees no drift, broken column or silence.";
/** Each condition's tone and words, the section of a monitor whose gravest it is, and its meaning. */
const CONDITIONS = {
  incident: ["bad", "Incident", "attention"],
  open: ["bad", "Still open", "open", "Acknowledged, muted or in replayed rows, so it pages no one."],
  unreachable: ["bad", "Unreachable", "attention"],
  refusing: ["bad", "Refusing rows", "attention"],
  halted: ["bad", "Takes no rows", "unwatched"],
  undelivered: ["bad", "Pages undelivered", "unwatched"],
  stale: ["warn", "Silent", "unwatched", "It has had no rows for an hour, and for two of its windows."],
  waiting: ["", "No rows", "unwatched"],
  unstarted: ["", "No baseline", "unwatched", NO_BASELINE],
  muted: ["warn", "Muted", "unwatched"],
  drifting: ["warn", "Drifting", "monitors", "Its rows differ from its reference."],
  learning: ["", "Learning", "monitors", "Until it knows what is usual, it reports only plain faults."],
  ok: ["good", "OK", "monitors"],
};
const SECTIONS = {
  attention: "Incidents that need a person",
  open: "Still open",
  unwatched: "Not fully watched",
  monitors: "Watched",
};

let filter = "";
/** The one condition that the list is narrowed to. */
let only = null;
let limit = AT_ONCE;

/** A badge for each thing that holds of a monitor, the gravest first. */
export function condition({ conditions }) {
  const badges = conditions.map((each) => badge(...CONDITIONS[each].slice(0, 2)));
  return h("span", { class: "conditions" }, badges);
}

export const meaning = (condition) => CONDITIONS[condition][3];

/** What the marks of these monitors mean. One that none of them has would read as news. */
function legend(monitors) {
  const marks = new Set(monitors.flatMap(({ conditions }) => conditions));
  return Object.entries(CONDITIONS)
    .filter(([key]) => marks.has(key) && meaning(key))
    .map(([key, [, text]]) => caption(`${text}: ${meaning(key)}`));
}

export async function frontPage() {
  const overview = await get("ui/overview", { filter, only, limit });
  const { total, counts, matching, monitors } = overview;
  const notices = troubles(overview).map((words) => h("p", { class: "notice bad" }, words));
  if (!total) return { title: "No monitors", content: welcome(overview, notices) };

  const title = headline(overview);
  const search = {
    type: "search",
    value: filter,
    placeholder: "Filter",
    "aria-label": "Filter monitors",
    oninput: update(({ target }) => (filter = target.value)),
  };
  const groups = Object.groupBy(monitors, ({ conditions }) => CONDITIONS[conditions[0]][2]);
  const section = ([id, heading]) =>
    groups[id] &&
    card(id, heading, h("ul", { class: "monitors" }, groups[id].map(item)), legend(groups[id]));
  const more = { "data-key": "more", onclick: update(() => (limit += 4 * AT_ONCE)) };
  const content = [
    h(
      "header",
      { class: "heading" },
      h("h1", {}, title),
      (total >= FILTERED_FROM || filter !== "") && h("input", search),
    ),
    notices,
    (total > 1 || only !== null) && tally(counts),
    Object.entries(SECTIONS).map(section),
    total === 1 && monitors[0]?.has_windows === false && firstWindow(monitors[0]),
    !matching && quiet("No monitor matches."),
    matching > limit &&
      h("p", {}, h("button", more, `Show more of the other ${count(matching - limit)}`)),
  ];
  return { title, content };
}

const update = (change) => (event) => {
  change(event);
  dispatchEvent(new Event("refresh"));
};

/** The gravest thing that holds. */
function headline({ counts, store_fault, broken }) {
  const some = (n, one, many) => `${counted(n, "monitor")} ${n === 1 ? one : many}`;
  if (store_fault) return `The store is ${store_fault}`;
  if (counts.incident) return `${some(counts.incident, "needs", "need")} attention`;
  if (counts.open) return `${some(counts.open, "has", "have")} an open incident`;
  if (counts.undelivered) return "Notifications are not being delivered";
  if (broken.length) return `${counted(broken.length, "bundle")} cannot be loaded`;
  if (counts.stale) return `${some(counts.stale, "is", "are")} silent`;
  return "No incident needs attention";
}

/** What is wrong with the service itself. */
function troubles({ store_fault, broken, undelivered }) {
  return [
    store_fault && `The store is ${store_fault}, so no monitor takes rows and nothing is judged.`,
    undelivered &&
      `${counted(undelivered.count, "notification")} could not be delivered, the oldest made ${ago(1000 * undelivered.since)}. The service keeps trying, and its log says why.`,
    ...broken.map(([model, why]) => [
      "The bundle ",
      h("strong", {}, name(model)),
      ` is broken: ${why}`,
    ]),
  ].filter(Boolean);
}

/** How many monitors have each condition. A press lists only those. */
function tally(counts) {
  const toggle = ([key, [tone, text]]) => {
    const attributes = {
      class: tone,
      "data-key": key,
      "aria-pressed": String(only === key),
      onclick: update(() => (only = only === key ? null : key)),
    };
    const n = counts[key] ?? 0;
    return (n > 0 || only === key) && h("button", attributes, `${text}: ${count(n)}`);
  };
  const group = { class: "controls tally", role: "group", "aria-label": "List only" };
  return h("div", group, Object.entries(CONDITIONS).map(toggle));
}

function item(brief) {
  const { name: monitor, incidents, open, mutes, alarm, kl, last_row_at, timezone } = brief;
  useZone(timezone);
  recount(incidents, last_row_at);
  const since = (time) => `${moment(time)} ${timezone} (${ago(time)})`;
  const incident = (each, i) =>
    h(
      "p",
      { "data-key": each.id },
      h("a", { href: address({ monitor, incident: each.id }) }, name(each.change)),
      h("small", {}, `Since ${since(each.start_time)} · `, holder(each, i < brief.paging)),
      each.note && h("small", {}, "Note: ", name(each.note)),
    );
  const figures = [kl !== null && `KL ${nats(kl)}`, last_row_at && `rows ${ago(last_row_at)}`];
  return h(
    "li",
    { "data-key": monitor },
    h("h3", {}, h("a", { href: address({ monitor }) }, name(monitor)), condition(brief)),
    h(
      "div",
      {},
      incidents.map(incident),
      open > incidents.length && quiet(`and ${count(open - incidents.length)} more`),
      alarm &&
        quiet(
          `Drifting since about ${since(alarm.change_time)}`,
          alarm.columns.length > 0 && [", in ", columnNames(alarm.columns)],
        ),
      mutes.map((mute) => quiet("Muted: ", muteInWords(mute))),
      brief.notifies_no_one && quiet("It notifies no one."),
    ),
    h("small", {}, figures.filter(Boolean).join(" · ")),
  );
}

/** Who has an open incident, or why no one has been paged for it. */
function holder({ acknowledged, acknowledged_by, muted }, isPaging) {
  if (acknowledged_by) return [h("strong", {}, name(acknowledged_by)), " has it"];
  if (acknowledged) return "Acknowledged";
  if (muted) return "Muted";
  return isPaging ? "No one has it yet" : "In replayed rows";
}

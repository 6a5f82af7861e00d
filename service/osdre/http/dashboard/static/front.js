// The front page: what needs attention now, over all monitors.

import { get } from "./api.js";
import { address } from "./views/address.js";
import { badge, caption, card, h, name, quiet } from "./views/dom.js";
import { columnNames, status } from "./views/events.js";
import { ago, count, counted, nats } from "./views/format.js";
import { welcome } from "./welcome.js";

const AT_ONCE = 40;
/** A shorter list needs no filter. */
const FILTERED_FROM = 9;
const CONDITIONS = {
  incident: ["bad", "Incident"],
  drifting: ["warn", "Drifting"],
  stale: ["warn", "Stale"],
  ok: ["good", "OK"],
  waiting: ["", "No rows"],
};

let filter = "";
let limit = AT_ONCE;

export const condition = (monitor) => badge(...CONDITIONS[monitor.condition]);

export async function frontPage() {
  const overview = await get("ui/overview", { filter, limit });
  const { counts, matching, monitors } = overview;
  const total = Object.values(counts).reduce((a, b) => a + b, 0);
  const broken = overview.broken.map(([model, why]) =>
    h(
      "p",
      { class: "notice bad" },
      "The bundle ",
      h("strong", {}, name(model)),
      ` is broken: ${why}`,
    ),
  );
  if (!total) return { title: "No monitors", content: welcome(overview, broken) };

  const title = counts.incident
    ? `${counted(counts.incident, "monitor")} ${counts.incident === 1 ? "needs" : "need"} attention`
    : "No incident needs attention";
  const tally = Object.entries(CONDITIONS).map(
    ([key, [tone, text]]) => counts[key] && badge(tone, `${text}: ${count(counts[key])}`),
  );
  const update = (change) => (event) => {
    change(event);
    dispatchEvent(new Event("refresh"));
  };
  const search = {
    type: "search",
    value: filter,
    placeholder: "Filter",
    "aria-label": "Filter monitors",
    oninput: update(({ target }) => (filter = target.value)),
  };
  const { true: urgent, false: calm } = Object.groupBy(
    monitors,
    (each) => each.condition === "incident",
  );
  const list = (some) => h("ul", { class: "monitors" }, some.map(item));
  const content = [
    h(
      "header",
      { class: "heading" },
      h("h1", {}, title),
      tally,
      (total >= FILTERED_FROM || filter !== "") && h("input", search),
    ),
    broken,
    urgent && card("attention", "Incidents that wait for a person", list(urgent)),
    calm &&
      card(
        "monitors",
        urgent ? "Other monitors" : "Monitors",
        list(calm),
        caption(
          "A drifting monitor's rows differ from its reference, which pages no one. A stale one has had no rows for an hour, and for two of its windows.",
        ),
      ),
    !matching && quiet("No name matches."),
    matching > limit &&
      h(
        "p",
        {},
        h(
          "button",
          { onclick: update(() => (limit += 4 * AT_ONCE)) },
          `Show more of the other ${count(matching - limit)}`,
        ),
      ),
  ];
  return { title, content };
}

function item(brief) {
  const { name: monitor, incidents, paging, alarm, kl, last_row_at } = brief;
  const incident = (each) =>
    h(
      "p",
      {},
      h("a", { href: address({ monitor, incident: each.id }) }, name(each.change)),
      " ",
      each.acknowledged || each.muted ? status(each) : !paging && badge("", "In replayed rows"),
    );
  const drift =
    alarm &&
    h(
      "p",
      { class: "quiet" },
      `Drifting since row ${count(alarm.change_row)}`,
      alarm.columns.length > 0 && [", in ", columnNames(alarm.columns)],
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
      paging > incidents.length && quiet(`and ${count(paging - incidents.length)} more`),
      drift,
    ),
    h("small", {}, figures.filter(Boolean).join(" · ")),
  );
}

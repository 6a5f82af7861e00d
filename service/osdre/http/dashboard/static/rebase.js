// The dialog for a new baseline: where it starts, which rows it has, and what is lost.

import { change, get } from "./api.js";
import { go } from "./views/address.js";
import { byId, caption, facts, h, name, patch, quiet } from "./views/dom.js";
import { count, midnight, moment, zoneName } from "./views/format.js";

/** The choice of a start that is none of the listed rows. */
const DATE = "date";

/** What the dialog shows. Each opening has its own, so that an earlier one's answers are dropped. */
let current = null;

export async function offerRebase(monitor) {
  const offer = { monitor, found: null, start: null, date: "", preview: null, failure: null };
  current = offer;
  byId("dialog").replaceChildren();
  update(offer, {});
  byId("dialog").showModal();
  try {
    // A busy service may take too long over the search, and a baseline can be made without it.
    const starts = (search) => get("ui/baseline/starts", { monitor: monitor.name, search });
    const found = await starts(true).catch(() => starts(false));
    await choose(offer, { found, start: String(found.advised) });
  } catch (error) {
    update(offer, { failure: `${error.message}.` });
  }
}

function update(offer, changes) {
  Object.assign(offer, changes);
  if (offer === current) patch(byId("dialog"), content(offer));
}

/** Take another start, and ask what a baseline from it would be. */
async function choose(offer, changes) {
  update(offer, { ...changes, preview: null, failure: null });
  const { start, date } = offer;
  if (start === DATE && !date) return;
  const since = start === DATE ? { since_time: midnight(date) } : { since_row: start };
  const answer = await get("ui/baseline", { monitor: offer.monitor.name, ...since }).then(
    (preview) => ({ preview, failure: preview.problem ? `${preview.problem}.` : null }),
    (error) => ({ failure: `${error.message}.` }),
  );
  if (offer.start === start && offer.date === date) update(offer, answer);
}

async function make(offer) {
  update(offer, { isBusy: true, failure: null });
  const { name: monitor } = offer.monitor;
  try {
    // On a busy stream, the oldest retained rows have been forgotten since the preview.
    const now = await get("ui/baseline", { monitor, since_row: offer.preview.since_row });
    await change(monitor, "rebase", { since_row: now.since_row ?? offer.preview.since_row });
    if (offer !== current || !byId("dialog").open) return;
    byId("dialog").close();
    go({ blame: null, from: null, to: null });
  } catch (error) {
    update(offer, { isBusy: false, failure: `Not saved. ${error.message}.` });
    // It may have been closed while it waited.
    if (offer === current && !byId("dialog").open) byId("dialog").showModal();
  }
}

function content(offer) {
  const { monitor, found, preview, failure, isBusy } = offer;
  const hasRows = Boolean(preview) && !preview.problem;
  const isReady = hasRows && !isBusy;
  const isWarned = hasRows && preview.losses.length + monitor.open_incidents.length > 0;
  const action = isWarned ? "Make the baseline anyway" : "Make the baseline";
  const close = { autofocus: "", onclick: () => byId("dialog").close() };
  const cancel = h("button", close, isBusy ? "Close" : "Cancel");
  const confirm = h(
    "button",
    { class: "primary", onclick: isReady && (() => make(offer)), "aria-disabled": !isReady && "true" },
    isBusy ? "Making it…" : action,
  );
  return h(
    "div",
    { class: "stack" },
    h("h2", { id: "question" }, "Make a new baseline for ", name(monitor.name), "?"),
    h("p", {}, "These rows become its reference. Do this only if they are sound."),
    h("div", { class: "stack", "data-key": "start" }, found?.starts.length > 0 && choices(offer)),
    h(
      "div",
      { id: "preview", class: "stack", role: "status", "data-key": "preview" },
      !found && !failure && quiet("Looking for the last change in its rows…"),
      hasRows && consequences(monitor, preview),
    ),
    h(
      "div",
      { class: "stack foot", "data-key": "foot" },
      h("p", { class: "failure sentence", role: "alert" }, failure),
      h("div", { class: "controls" }, cancel, confirm),
    ),
  );
}

function choices(offer) {
  const { starts, advised, is_searched } = offer.found;
  const radio = (value, ...words) => {
    const input = { type: "radio", name: "start", value, checked: value === offer.start && "" };
    const onchange = () => choose(offer, { start: value });
    return h("label", { "data-key": value }, h("input", { ...input, onchange }), h("span", {}, words));
  };
  const listed = ({ row, time, reason }) =>
    radio(String(row), `${moment(1000 * time)}, when `, name(reason), row === advised && " (advised)");
  const date = {
    type: "date",
    max: "9999-12-31",
    "aria-label": "First day",
    onchange: ({ target }) => choose(offer, { date: target.value }),
  };
  return h(
    "fieldset",
    { class: "choices" },
    h("legend", {}, `Start at (${zoneName()})`),
    starts.map(listed),
    radio(DATE, "The beginning of a day"),
    offer.start === DATE && h("input", date),
    !is_searched && caption("These rows could not be searched for later changes."),
  );
}

function consequences({ open_alarm, open_incidents }, preview) {
  const { rows, start, end, labelled_rows, losses } = preview;
  return [
    facts([
      ["Rows", count(rows)],
      labelled_rows !== null && ["With labels", count(labelled_rows)],
      ["From", moment(1000 * start)],
      ["To", moment(1000 * end)],
    ]),
    losses.map((loss) => h("p", { class: "notice" }, h("strong", {}, "Lost: "), `${loss}.`)),
    open_incidents.length > 0 &&
      h("p", { class: "notice" }, "An incident is open, so these rows may hold its fault."),
    h(
      "p",
      {},
      open_alarm && "Its alarm ends. ",
      "Drift is measured from the new reference. Its open incidents, what it has learnt of its stream, and its history stay.",
    ),
  ];
}

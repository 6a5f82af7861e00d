// One monitor's page: how it stands, its history, and the window or alarm that is chosen in it.

import { get } from "./api.js";
import { mutesCard } from "./mutes.js";
import { standing } from "./standing.js";
import {
  absent,
  blameCard,
  distributionCard,
  isAlarm,
  subjectName,
  versionsCard,
} from "./subject.js";
import { address, chosen, fillIn, go, link } from "./views/address.js";
import { h, name } from "./views/dom.js";
import { lists } from "./views/events.js";
import { counted, moment } from "./views/format.js";
import { timeline } from "./views/timeline.js";
import { backtestCard, revisedCard, rulesCard } from "./watching.js";

export async function monitorPage(monitor, ask) {
  const [choice, asked] = [chosen(), link({})];
  const { column, from, to } = choice;
  const made = Date.parse(monitor.created_at);
  if (![null, made].includes(choice.made)) return successor(monitor);

  // With nothing chosen, the open alarm is shown. It does not move the timeline from the present.
  const alarm = choice.alarm ?? (to === null ? (monitor.open_alarm?.row ?? null) : null);
  const subject = choice.subject ?? (alarm === null ? null : { kind: "alarm", key: alarm });
  const [watched, points, blame, compared] = await Promise.all([
    ask("ui/watching", {}),
    ask("ui/timeline", { start: from, end: to, ...choice.subject }),
    subject && ask("ui/blame", subject),
    monitor.version !== "" && ask("ui/distribution", { column, ...(subject ?? { end: to }) }),
  ]);
  // The bare address of a calm monitor stays that of its present, for bookmarks.
  if (link({}) === asked) {
    const hasChoice = subject !== null || [column, from, to].some((part) => part !== null);
    const hasWindows = points?.start_row.length > 0;
    const shown = {
      alarm: choice.subject ? null : alarm,
      column: compared?.column ?? null,
      from: hasWindows ? points.since : null,
      to: hasWindows ? points.until : null,
      revision: blame?.record.revision ?? null,
      made,
    };
    fillIn(hasChoice ? shown : {});
  }

  const jump = async (time) => {
    const { window } = await get("ui/window", { monitor: monitor.name, time });
    go({ from: null, to: null, blame: window });
  };
  const latest = to === null ? monitor.last_window : null;
  const content = [
    watched && standing(monitor, watched, points && showing(monitor, points, choice, blame)),
    points && timeline(points, jump, compared?.column),
    h(
      "div",
      { class: "pair", "data-key": "subject" },
      subject && blameCard(subject, blame, monitor),
      compared && distributionCard(compared, subject, monitor),
    ),
    versionsCard(blame && !isAlarm(blame.record) ? blame.record : latest),
    points && [lists(points), revisedCard(points)],
    watched && rulesCard(monitor, watched),
    h(
      "div",
      { class: "pair", "data-key": "means" },
      mutesCard(monitor),
      watched && backtestCard(monitor, watched),
    ),
  ];
  return {
    title: monitor.condition === "incident" ? `Incident in ${monitor.name}` : monitor.name,
    content,
  };
}

/** Which time and subject the page is of, and what of them is gone. */
function showing(monitor, points, { subject, from, to }, blame) {
  if (!points.start_row.length && !subject) return null;
  const { bounds, until } = points;
  const isPast = until < bounds.latest;
  const end = isPast && moment(points.by_time ? until : 1000 * points.end.at(-1));
  const isCut = monitor.retain_days !== null && from !== null && from < bounds.first;
  const what = isCut && to !== null && to <= bounds.first ? "All" : "Some";
  const present = h("a", { href: address({ monitor: monitor.name }) }, "Go to the present");
  const words = () => [
    h("a", { href: link({}), "data-show": "blame" }, `The ${subjectName(blame.record)}`),
    ": ",
    name(blame.verdict.findings[0]),
  ];
  return h(
    "p",
    { id: "showing", class: "showing", "data-key": "showing" },
    isPast ? [h("strong", {}, `Shown up to ${end}. `), present, ". "] : "Shown up to the present. ",
    isCut &&
      `${what} of the time that this address names has been deleted, after ${counted(monitor.retain_days, "day")}. `,
    subject && (blame ? words() : absent(subject, monitor)),
  );
}

/** For an address of a monitor that was deleted, and whose name another has now. */
function successor(monitor) {
  const way = h("a", { href: address({ monitor: monitor.name }) }, "See the new one");
  const content = h(
    "div",
    { class: "card lone" },
    h("h1", {}, "The monitor “", name(monitor.name), "” of this address has been deleted."),
    h("p", {}, `Another of that name was made on ${moment(monitor.created_at)}. `, way),
  );
  return { title: "Not found", content };
}

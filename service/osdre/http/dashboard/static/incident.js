// The page that a notification links to: one incident, its evidence, and what to do about it.

import { respond } from "./respond.js";
import { address } from "./views/address.js";
import { Axis, incidentSpan } from "./views/axis.js";
import { chart } from "./views/chart.js";
import { caption, card, h, name } from "./views/dom.js";
import { ago } from "./views/format.js";
import { evidenceOf, lossOf, particulars } from "./views/incident.js";
import { brokenRules } from "./views/rules.js";
import { versionsTable } from "./views/versions.js";

/** Null if the monitor has no such incident. */
export async function incidentPage(monitor, id, ask) {
  const found = await ask("ui/incident", { id });
  if (!found) return null;
  const { incident, evidence, readings, window, by_time } = found;
  const points = !evidence && (await ask("ui/timeline", { kind: "incident", key: incident.id }));
  const needsRecord = ["rule", "performance"].includes(incident.kind) && window;
  const record = needsRecord ? await recordOf(window, ask) : null;
  const broken =
    incident.kind === "rule" &&
    record?.broken_rules?.filter((each) => each.column === incident.column);
  const versions = incident.kind === "performance" && record?.versions;
  const around = {
    monitor: monitor.name,
    column: evidence?.distribution?.column ?? null,
    blame: window,
  };
  const content = [
    h(
      "p",
      {},
      h("a", { href: address({ monitor: monitor.name }) }, name(monitor.name)),
      ` › Incident ${incident.id}`,
    ),
    h("h1", {}, name(incident.change)),
    h(
      "div",
      { id: "about", class: "stack" },
      h("p", { id: "standing" }, standing(incident, by_time)),
      particulars({ ...incident, note: null, notes: [] }, false),
      h("p", {}, h("a", { href: address(around) }, "See this time in the monitor's history")),
    ),
    respond(monitor.name, found),
    broken?.length > 0 && card("rules", "In its first window", brokenRules(broken)),
    versions?.length > 0 && card("versions", "Versions of the model", versionsTable(versions)),
    evidence
      ? evidenceOf(incident, evidence, readings, { by_time })
      : points?.rows?.length > 0 && background(incident, points),
  ];
  return { title: `Incident ${incident.id} in ${monitor.name}`, content };
}

/** How long it has gone on, and who has it. */
function standing({ start_time, end_time, ending, acknowledged, acknowledged_by }, byTime) {
  const who = acknowledged_by === null ? "Someone" : h("strong", {}, name(acknowledged_by));
  // Rows that mend its first period date its end at its start, however late they came.
  const isMended = byTime && ending === "recovered" && end_time === start_time;
  const end = isMended ? "Ended, as good rows came for its time. " : end_time && `Ended ${ago(end_time)}. `;
  if (end) return [end, acknowledged && [who, " had it."]];
  return [`Began ${ago(start_time)}. `, acknowledged ? [who, " has it."] : "No one has it yet."];
}

/** The record of a window, which is named as in the page's address. */
async function recordOf(window, ask) {
  const [, kind, key] = window.match(/^(\w+)-(.+)$/);
  return (await ask("ui/blame", { kind, key }))?.record;
}

/** For an incident that is of no forecast: a loss, a silence, or rows of the wrong form. */
function background(incident, points) {
  if (incident.kind === "performance") return lossOf(incident, points);
  const axis = new Axis(points);
  const [start] = incidentSpan(incident, points);
  const title = "Rows in each window";
  return card(
    "trace",
    title,
    axis.breaks.size > 0 && caption("A period without rows has no window, and so no dot."),
    chart(points, 200, { role: "img", "aria-label": title }, () => ({
      x: axis.middles,
      range: axis.range,
      isTime: axis.isTime,
      lines: [{ values: points.rows, tone: "accent", only: true }],
      top: 1,
      marks: [{ x: axis.x(start - 1e-3), text: "began", tone: "bad" }],
    })),
  );
}

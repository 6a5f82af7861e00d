// The steps from no monitor to a first window.

import { hasKey } from "./api.js";
import { card, h, name } from "./views/dom.js";

const FIRST = "my-monitor";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const step = (text, command) => h("li", {}, text, command && h("pre", { tabindex: 0 }, command));

/** With no monitor. `vacancy` is a folder for a first baseline, if the service has none. */
export function welcome({ model, vacancy }, notices) {
  const settings = quoted(`{"model": ${JSON.stringify(model)}}`);
  const demo = `osdre demo --port ${location.port === "8001" ? 8002 : 8001}`;
  return h(
    "section",
    { class: "card lone" },
    h("h1", {}, "No monitors yet"),
    notices,
    h("p", {}, "A monitor watches a stream of rows, and tells you when it breaks or drifts."),
    h(
      "ol",
      { class: "steps" },
      vacancy &&
        step(
          "On the service's machine, make a baseline from a file of normal rows. It is served within seconds, and this step then goes away.",
          `osdre baseline --reference normal.csv --out ${quoted(vacancy)}`,
        ),
      step(
        "Make a monitor.",
        curl("-X PUT", FIRST, "", `-H 'Content-Type: application/json' -d ${settings}`),
      ),
      sending(FIRST, true),
    ),
    h("p", {}, "To watch made-up rows instead, run ", h("code", {}, demo), "."),
  );
}

/** The steps that are left while the only monitor has no window. */
export function firstWindow({ name: monitor, has_baseline }) {
  return card(
    "first-window",
    ["To the first window of ", name(monitor)],
    h("ol", { class: "steps" }, step("Make a monitor. That is done."), sending(monitor, has_baseline)),
  );
}

function sending(monitor, hasBaseline) {
  const rows = curl("-X POST", monitor, "/rows", "-H 'Content-Type: text/csv' --data-binary @rows.csv");
  if (!hasBaseline) {
    return step("Send it rows. The first two weeks, or 50,000 rows, make its baseline.", rows);
  }
  return [
    step("Send it rows that have the baseline's columns.", rows),
    step(
      "Rows are judged a window at a time, which by default is 1,000. Close the first one now, and then open the monitor.",
      curl("-X POST", monitor, "/flush"),
    ),
  ];
}

function curl(method, monitor, route, body) {
  const url = new URL(`v1/monitors/${encodeURIComponent(monitor)}${route}`, location.href);
  const key = hasKey() && '-H "Authorization: Bearer $OSDRE_API_KEY"';
  return [`curl ${method} ${quoted(url.href)}`, key, body].filter(Boolean).join(" \\\n  ");
}

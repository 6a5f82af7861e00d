// What to do when there is no monitor.

import { hasKey } from "./api.js";
import { h } from "./views/dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const step = (text, command) => h("li", {}, text, h("pre", { tabindex: 0 }, command));

/** `vacancy` is a folder for a first model, if the service has none. */
export function welcome({ model, vacancy }, broken) {
  const address = new URL("v1/monitors/my-monitor", location.href);
  const key = hasKey() ? ['-H "Authorization: Bearer $OSDRE_API_KEY"'] : [];
  const curl = (target, body) => [`curl ${target}`, ...key, body].join(" \\\n  ");
  const settings = quoted(`{"model": ${JSON.stringify(model)}}`);
  const demo = `osdre demo --port ${location.port === "8001" ? 8002 : 8001}`;
  return h(
    "section",
    { class: "card lone" },
    h("h1", {}, "No monitors yet"),
    broken,
    h("p", {}, "A monitor watches a stream of rows, and tells you when it breaks or drifts."),
    h(
      "ol",
      { class: "steps" },
      vacancy &&
        step(
          "On the service's machine, make a model from a file of normal rows. It is served within seconds, and this step then goes away.",
          `osdre baseline --reference normal.csv --out ${quoted(vacancy)}`,
        ),
      step(
        "Make a monitor.",
        curl(`-X PUT ${address}`, `-H 'Content-Type: application/json' -d ${settings}`),
      ),
      step(
        "Send it rows. It appears here.",
        curl(`${address}/rows`, "-H 'Content-Type: text/csv' --data-binary @rows.csv"),
      ),
    ),
    h("p", {}, "To watch made-up rows instead, run ", h("code", {}, demo), "."),
  );
}

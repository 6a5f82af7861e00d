// What to do when there is no monitor.

import { hasKey } from "./api.js";
import { byId, patch } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function showWelcome(models) {
  const address = new URL("v1/monitors/my-monitor", location.href);
  const key = hasKey() ? ['-H "Authorization: Bearer $OSDRE_API_KEY"'] : [];
  const curl = (target, body) => [`curl ${target}`, ...key, body].join(" \\\n  ");
  const settings = quoted(`{"model": ${JSON.stringify(models[0]?.name ?? "my-model")}}`);
  patch(
    byId("commands"),
    curl(`-X PUT ${address}`, `-H 'Content-Type: application/json' -d ${settings}`),
    "\n\n",
    curl(`${address}/rows`, "-H 'Content-Type: text/csv' --data-binary @rows.csv"),
  );
  byId("no-model").hidden = models.length > 0;
}

// A report's page, from the data in its file.

import { settle } from "./address.js";
import { backtestReport } from "./report-backtest.js";
import { changesReport } from "./report-changes.js";
import { driftReport } from "./report-drift.js";
import { byId, card, facts, h, name, patch, remark } from "./dom.js";
import { useZone } from "./format.js";

const REPORTS = { drift: driftReport, backtest: backtestReport, changepoints: changesReport };

const data = JSON.parse(byId("data").textContent);
const body = document.querySelector("main").appendChild(h("div", { class: "stack" }));

function scope({ facts: pairs, notices }) {
  const named = pairs.map(([term, value]) => [term, name(value)]);
  return card("scope", "What was compared", facts(named), notices.map(remark));
}

function show() {
  patch(body, REPORTS[data.kind](data, show), scope(data.scope));
  settle();
}

useZone(data.timezone);
addEventListener("hashchange", show);
show();

// A report's page, from the data in its file.

import { settle } from "./address.js";
import { backtestReport } from "./report-backtest.js";
import { changesReport } from "./report-changes.js";
import { driftReport } from "./report-drift.js";
import { byId, h, patch } from "./dom.js";

const REPORTS = { drift: driftReport, backtest: backtestReport, changepoints: changesReport };

const data = JSON.parse(byId("data").textContent);
const body = document.querySelector("main").appendChild(h("div", { class: "stack" }));

function show() {
  patch(body, REPORTS[data.kind](data, show));
  settle();
}

addEventListener("hashchange", show);
show();

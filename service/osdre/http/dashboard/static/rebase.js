// A new baseline, after a confirmation.

import { change } from "./api.js";
import { go } from "./views/address.js";
import { byId, h, name, patch } from "./views/dom.js";
import { count } from "./views/format.js";

export function offerRebase(monitor) {
  const dialog = byId("dialog");
  const since = monitor.open_alarm
    ? `the open alarm's change, at row ${count(monitor.open_alarm.change_row)}`
    : "the traffic last changed";
  const confirm = async () => {
    show(true);
    try {
      await change(monitor.name, "rebase", {});
      dialog.close();
      go({ blame: null });
    } catch (error) {
      show(false, `${error.message}.`);
    }
  };
  const show = (isBusy, failure) =>
    patch(
      dialog,
      h(
        "div",
        { class: "stack" },
        h("h2", { id: "question" }, "Make a new baseline for ", name(monitor.name), "?"),
        h(
          "p",
          {},
          `Its retained rows since ${since} become its reference. Do this only if those rows are sound.`,
        ),
        h(
          "p",
          {},
          "Its alarm ends, and drift is measured from the new reference. Its open incidents, what it has learnt of its stream, and its history stay.",
        ),
        h("p", { class: "failure", role: "alert" }, failure),
        h(
          "div",
          { class: "controls" },
          h(
            "button",
            { autofocus: "", onclick: () => dialog.close() },
            isBusy ? "Close" : "Cancel",
          ),
          h(
            "button",
            { class: "primary", onclick: !isBusy && confirm, "aria-disabled": isBusy && "true" },
            isBusy ? "Making it…" : "Make the baseline",
          ),
        ),
      ),
    );
  show(false);
  dialog.showModal();
}

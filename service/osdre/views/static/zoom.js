// The controls of which stretch of a history is shown.

import { go } from "./address.js";
import { h } from "./dom.js";
import { midnight } from "./format.js";

const LEAST_WINDOWS = 4;

/** As parts of an address. A stretch that reaches the last window goes on following new ones. */
export function between(from, to, { bounds }) {
  return {
    from: Math.max(Math.round(from), bounds.first),
    to: to < bounds.last ? Math.round(to) : null,
  };
}

/** What keeps another stretch than the latest in view while something in it is chosen. */
export function held({ bounds }, { from, to }) {
  return to < bounds.latest ? { from, to } : {};
}

/**
 * Zooming keeps the place `kept` still, if there is one. `jump` gets the time of a date that the
 * user has entered, in seconds.
 */
export function controls(points, { from, to }, kept, jump) {
  const [width, { first, last }] = [to - from, points.bounds];
  const isInView = kept !== undefined && from <= kept && kept < to;
  const pivot = isInView ? kept : to < last ? from + width / 2 : to;
  const zoom = (by) => between(pivot - by * (pivot - from), pivot + by * (to - pivot), points);
  const pan = (by) => between(from + by, to + by, points);
  // They are never disabled, which would take the focus from whoever presses on to an end.
  const button = (text, label, changes, isUseful = true) => {
    const onclick = () => isUseful && go(changes);
    const about = { title: label, "aria-label": label, "aria-disabled": !isUseful && "true" };
    return h("button", { type: "button", onclick, ...about }, text);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    jump(midnight(event.target.elements.date.value));
  };
  return h(
    "div",
    { class: "controls" },
    button("‹", "Earlier", pan(-Math.min(width / 2, from - first)), from > first),
    button("−", "Zoom out", zoom(3), from > first || to < last),
    button("+", "Zoom in", zoom(1 / 3), points.windows > LEAST_WINDOWS),
    button("›", "Later", pan(Math.min(width / 2, last - to)), to < last),
    button("All", null, { from: first, to: null }),
    points.is_live && button("Latest", null, { from: null, to: null, blame: null }),
    !points.by_rows &&
      h(
        "form",
        { onsubmit },
        h("input", {
          type: "date",
          name: "date",
          required: "",
          max: "9999-12-31",
          "aria-label": "Date",
        }),
        h("button", {}, "Go"),
      ),
  );
}

// Asks for the API key, in place of a page.

import { forgetKey, hasKey, keepKey } from "./api.js";
import { byId, h, patch } from "./views/dom.js";

export function login(page, retry) {
  const wasRefused = hasKey();
  forgetKey();
  const onsubmit = (event) => {
    event.preventDefault();
    keepKey(byId("key").value.trim());
    event.target.reset();
    retry();
  };
  const field = {
    id: "key",
    type: "password",
    "aria-label": "API key",
    autocomplete: "off",
    required: "",
    pattern: "[ -~]+",
    title: "Letters, digits and punctuation in ASCII",
  };
  patch(
    page,
    h(
      "form",
      { class: "card lone", onsubmit },
      h("h1", {}, "This service needs its API key"),
      h("p", {}, "It is the value of OSDRE_API_KEY. This tab keeps it until you close it."),
      h("div", { class: "controls" }, h("input", field), h("button", { class: "primary" }, "Open")),
      wasRefused && h("p", { class: "failure", role: "alert" }, "The service refused that key."),
    ),
  );
  byId("key").focus();
}

// The API's documentation. It shares the dashboard's key, and sends it with what the user tries.

import { authorization, get } from "./api.js";
import { login } from "./login.js";
import { byId, h, patch } from "./views/dom.js";

async function open() {
  const page = byId("page");
  try {
    const spec = await get("openapi.json");
    page.replaceChildren(h("div"));
    SwaggerUIBundle({
      domNode: page.firstChild,
      spec: { ...spec, servers: [{ url: new URL(".", location.href).href.slice(0, -1) }] },
      validatorUrl: null,
      defaultModelsExpandDepth: 0,
      requestInterceptor: (request) => ({
        ...request,
        headers: { ...request.headers, ...authorization() },
      }),
    });
  } catch (error) {
    if (error.status === 401) login(page, open);
    else patch(page, h("p", { role: "alert" }, `${error.message}.`));
  }
}

open();

// Requests to the service, with its API key if it has asked for one.

const KEY = "osdre-api-key";
const TIMEOUT_MS = 15_000;

/** A request that failed. `status` is 0 if no answer came. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

export async function get(path, query = {}) {
  const headers = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};
  const search = String(new URLSearchParams(query));
  const options = { headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(search ? `${path}?${search}` : path, options).catch(() => {
    throw new Failure(0, "The service cannot be reached");
  });
  // A proxy's answer may not be JSON.
  const body = await response.json().catch(() => null);
  if (response.ok && body !== null) return body;
  const reason = body?.error ? `: ${body.error}` : "";
  throw new Failure(response.status, `The service answered ${response.status}${reason}`);
}

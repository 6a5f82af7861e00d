// Requests to the service, with its API key if it has asked for one.

const KEY = "osdre-api-key";
const PATIENCE_MS = 15_000;
/** A new baseline takes a while. */
const REBASE_MS = 300_000;

/** A request that failed. `status` is 0 if no answer came, and `reason` is the service's own. */
export class Failure extends Error {
  constructor(status, reason, hasTimedOut = false) {
    const answer = `The service answered ${status}${reason ? `: ${reason}` : ""}`;
    const silence = hasTimedOut ? "The service does not answer" : "The service cannot be reached";
    super(status ? answer : silence);
    Object.assign(this, { status, reason });
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);
export const authorization = () =>
  hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};

/** Null leaves a part of the query out. */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? null) !== null);
  const search = given.length ? `?${new URLSearchParams(given)}` : "";
  return request(path + search, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
}

/** Null for what the monitor does not have. */
export function find(path, query) {
  return get(path, query).catch((error) => {
    if (error.status === 404) return null;
    throw error;
  });
}

/** The page is refreshed once it is done. */
export async function change(monitor, action, body) {
  await request(`v1/monitors/${encodeURIComponent(monitor)}/${action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(action === "rebase" ? REBASE_MS : PATIENCE_MS),
  });
  dispatchEvent(new Event("refresh"));
}

async function request(url, options) {
  const headers = { ...options.headers, ...authorization() };
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    throw new Failure(0, null, error.name === "TimeoutError");
  });
  // A proxy's answer may not be JSON.
  const body = await response.json().catch(() => null);
  if (response.ok && body !== null) return body;
  throw new Failure(response.status, body?.error);
}

// The server's routes. Addresses are relative, so the page works under a proxy's path prefix.

import { parseJson } from "./json.js";
import { state, updateIfChanged } from "./state.js";

export class ApiError extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

const UNREACHABLE = "The server cannot be reached. Check your connection, then try again.";
// The server sends a heartbeat every 15 seconds. A connection can die without ever being closed.
const SILENCE_MS = 40_000;
export const segment = encodeURIComponent;

/** Tells the browser's other tabs that something has changed. */
export const tabs = new BroadcastChannel(`keepwell ${new URL(".", location).pathname}`);

/** A body is sent as JSON, unless it is a form or a file. */
export async function request(method, path, body, { headers, signal } = {}) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isJson = !(body instanceof FormData || body instanceof Blob);
  const response = await fetch(`v1/${path}`, {
    method,
    signal,
    body: isJson ? body && JSON.stringify(body) : body,
    headers: {
      ...(isJson && { "Content-Type": "application/json" }),
      ...(zone?.includes("/") && { "Time-Zone": zone }),
      // Another tab may have signed in as someone else since this page was drawn.
      ...(state.me && { "X-Keepwell-User": segment(state.me.user) }),
      ...headers,
    },
  }).catch(() => null);
  // Keepwell's own errors are JSON. Any other is a proxy's, which did not reach it or gave up waiting.
  if (!response || (response.status >= 500 && !response.headers.get("Content-Type")?.includes("json"))) {
    if (!signal?.aborted) updateIfChanged({ offline: true });
    throw new ApiError(UNREACHABLE, "unreachable");
  }
  updateIfChanged({ offline: false });
  if (response.ok && method !== "GET") tabs.postMessage("changed");
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  if (problem.code === "wrong_user") dispatchEvent(new Event("user-changed"));
  throw new ApiError(problem.detail, problem.code);
}

export async function api(method, path, body, options) {
  const response = await request(method, path, body, options);
  const text = await response.text().catch(() => Promise.reject(new ApiError(UNREACHABLE, "unreachable")));
  return response.status === 204 ? null : parseJson(text);
}

/** Every page of a list. */
export async function all(path) {
  const items = [];
  for (let offset = 0; offset !== null; ) {
    const page = await api("GET", `${path}${path.includes("?") ? "&" : "?"}limit=1000&offset=${offset}`);
    items.push(...page.items);
    offset = page.next_offset;
  }
  return items;
}

/** The frames of a running turn. */
export async function* frames(path, body, signal) {
  const response = await request("POST", path, body, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { value } = await reader.read().catch(() => ({}));
    clearTimeout(watchdog);
    if (value === undefined) throw new ApiError(UNREACHABLE, "unreachable");
    const whole = (unread + value).split("\n\n");
    unread = whole.pop();
    for (const text of whole.filter((each) => each.startsWith("data:"))) {
      const frame = parseJson(text.slice("data:".length));
      if (!frame) return tabs.postMessage("changed");
      yield frame;
    }
  }
}

/** Saves what a route gives as a file. A plain link could not say whose data it expects. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

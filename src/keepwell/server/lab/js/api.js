// The server's public routes. Addresses are relative, so the page works under a proxy's path prefix.

import { parseJson } from "./json.js";
import { state } from "./state.js";

export class ApiError extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

const UNREACHABLE = "The server cannot be reached. Check that it is running, then try again.";
export const segment = encodeURIComponent;

export async function request(method, path, body, { headers, signal } = {}) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const response = await fetch(`v1/${path}`, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: {
      "Content-Type": "application/json",
      ...(zone?.includes("/") && { "Time-Zone": zone }),
      // Another tab may have signed in as someone else since this page was drawn.
      ...(state.me && { "X-Keepwell-User": segment(state.me.user) }),
      ...headers,
    },
  }).catch(() => {
    throw new ApiError(UNREACHABLE, "unreachable");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  if (problem.code === "wrong_user") dispatchEvent(new Event("user-changed"));
  throw new ApiError(problem.detail, problem.code);
}

export async function api(method, path, body, options) {
  const response = await request(method, path, body, options);
  return response.status === 204 ? null : parseJson(await response.text());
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

/** The AG-UI events of one run. */
export async function* runEvents(input, signal) {
  const response = await request("POST", "agui", input, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) throw new ApiError("The connection was lost before the reply ended.", "unreachable");
    const frames = (unread + value).split("\n\n");
    unread = frames.pop();
    for (const frame of frames.filter((text) => text.startsWith("data:"))) {
      const event = parseJson(frame.slice("data:".length));
      if (event.type === "RUN_ERROR") throw new ApiError(event.message, event.code);
      yield event;
      if (event.type === "RUN_FINISHED") return;
    }
  }
}

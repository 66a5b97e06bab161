// The server's public routes. Addresses are relative, so the page works under a proxy's path prefix.

export class ApiError extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

const UNREACHABLE = "The server cannot be reached. Check that it is running, then try again.";
export const segment = encodeURIComponent;

async function request(method, path, body, { headers, signal } = {}) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const response = await fetch(`v1/${path}`, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(zone?.includes("/") && { "Time-Zone": zone }), ...headers },
  }).catch(() => {
    throw new ApiError(UNREACHABLE, "unreachable");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  throw new ApiError(problem.detail, problem.code);
}

export async function api(method, path, body, options) {
  const response = await request(method, path, body, options);
  return response.status === 204 ? null : response.json();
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
      const event = JSON.parse(frame.slice("data:".length));
      if (event.type === "RUN_ERROR") throw new ApiError(event.message, event.code);
      yield event;
      if (event.type === "RUN_FINISHED") return;
    }
  }
}

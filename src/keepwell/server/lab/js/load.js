// Brings the state up to date with the server.

import { all, api, segment } from "./api.js";
import { newTurn, state, update, updateIfChanged } from "./state.js";

/** Answers can arrive out of order. Only the newest request's is used. */
function loader(fetchChanges) {
  let newest = 0;
  return async () => {
    const mine = ++newest;
    const changes = await fetchChanges();
    if (mine === newest) updateIfChanged(changes);
  };
}

export const loadMemories = loader(async () => ({ memories: await all("memories") }));

export const loadThreads = loader(async () => {
  const page = await api("GET", `threads?limit=${state.threadLimit}`);
  return { threads: page.items, moreThreads: page.next_offset !== null && state.threadLimit < 1000 };
});

export const loadInbox = loader(async () => {
  const lists = await Promise.all([all("actions?status=unknown"), all("actions?status=pending")]);
  return { inbox: lists.flat() };
});

/** The open thread's window and actions. */
export const loadThreadState = loader(async () => {
  const { id, exists } = state.thread;
  if (!exists) return { window: { summary: "", messages: [] }, actions: [] };
  const [window, actions] = await Promise.all([
    api("GET", `threads/${segment(id)}/window`),
    all(`actions?thread=${segment(id)}`),
  ]);
  return { window, actions };
});

export async function loadTranscript() {
  const thread = state.thread;
  if (!thread.exists) return;
  const turns = [];
  for (const message of await all(`threads/${segment(thread.id)}/messages`)) {
    if (message.role === "user") {
      turns.push(newTurn(message.text, { parts: message.tool_calls.map((call) => ({ call })), sources: message.sources }));
    } else {
      if (!turns.length) turns.push(newTurn(null));
      turns.at(-1).parts.push({ text: message.text });
    }
  }
  if (thread === state.thread) update({ turns });
}

export const loadPanels = () => Promise.all([loadMemories(), loadThreads(), loadInbox(), loadThreadState()]);
export const loadEverything = () => Promise.all([loadPanels(), loadTranscript()]);

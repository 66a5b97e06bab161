// Opens threads and runs turns, folding AG-UI's events into the state.

import { api, runEvents, segment } from "./api.js";
import { toast } from "./dialog.js";
import { $, announce, newId } from "./dom.js";
import { parseJson } from "./json.js";
import { loadEverything, loadMemories, loadPanels, loadThreads, loadThreadState } from "./load.js";
import { newTurn, state, update } from "./state.js";

let connection = new AbortController();

/** The address says that a thread is private, so a reload knows it before the server does, or without it. */
export function writeAddress(thread) {
  const parts = [thread.exists && `thread=${segment(thread.id)}`, thread.private && "private"].filter(Boolean);
  history.replaceState(null, "", parts.length ? `#${parts.join("&")}` : location.pathname);
}

export function show(thread, chosen = null) {
  // A turn that is running goes on at the server, and its outcome is there on return.
  connection.abort();
  writeAddress(thread);
  update({ thread, chosen, turns: [], actions: [], recalled: new Set(), saved: new Set(), running: false, view: "chat" });
}

export function newThread(isPrivate = false) {
  show({ id: newId(), private: isPrivate, exists: false });
  return loadThreadState();
}

export async function openThread(id, actionId) {
  const found = await api("GET", `threads/${segment(id)}`);
  const thread = { id, private: found.private, exists: true };
  show(thread, actionId);
  await loadEverything();
  if (found.busy && thread === state.thread) await awaitOutcome(thread);
}

async function awaitOutcome(thread) {
  update({ running: true });
  try {
    do await new Promise((resolve) => setTimeout(resolve, 1000));
    while (thread === state.thread && (await api("GET", `threads/${segment(thread.id)}`)).busy);
  } finally {
    if (thread === state.thread) update({ running: false });
  }
  if (thread === state.thread) await loadEverything();
}

export function send(text) {
  update({ turns: [...state.turns, newTurn(text, { id: newId() })], chosen: null });
  return retry();
}

/** The message keeps its id, so the server never stores it twice. */
export async function retry() {
  const turn = Object.assign(state.turns.at(-1), { parts: [], notices: [], error: null, stopped: false });
  update({ recalled: new Set(), saved: new Set() });
  const messages = [{ id: turn.id, role: "user", content: turn.text }];
  await run(turn, { messages, forwardedProps: { private: state.thread.private } });
}

/** Throws if the decision is refused and can be made again, so that its card can say why. */
export async function decide(action, payload) {
  if (action.thread !== state.thread.id) await openThread(action.thread);
  const resume = [{ interruptId: action.id, status: "resolved", payload }];
  try {
    await run(state.turns.at(-1), { messages: [], resume });
  } catch (error) {
    if (error.code !== "already_decided") throw error;
    toast(error.message);
    await loadEverything();
  }
}

export const stop = () => api("POST", `threads/${segment(state.thread.id)}/stop`);

async function run(turn, input) {
  const { thread } = state;
  const { signal } = (connection = new AbortController());
  let started = false;
  update({ running: true, turns: state.turns });
  try {
    for await (const event of runEvents({ threadId: thread.id, runId: newId(), ...input }, signal)) {
      if (!started) begin(thread, input.resume);
      started = true;
      fold(turn, event);
      update({ turns: state.turns });
    }
  } catch (error) {
    if (signal.aborted) return;
    if (input.resume && !started) throw error;
    turn.error = { message: error.message, canRetry: !input.resume && error.code !== "too_large" };
    // It was never stored, so the box has the only copy to shorten.
    if (error.code === "too_large") $("message").value ||= turn.text;
  } finally {
    if (!signal.aborted) {
      await loadPanels().catch(() => {});
      if (!signal.aborted) update({ running: false, turns: state.turns });
    }
  }
}

function begin(thread, resume) {
  thread.exists = true;
  writeAddress(thread);
  // A decision settles its action, and a new message closes all that were waiting.
  const stays = (action) => action.status !== "pending" || (resume && action.id !== resume[0].interruptId);
  update({ actions: state.actions.filter(stays) });
  loadThreads().catch(() => {});
}

function fold(turn, event) {
  const call = turn.parts.findLast((part) => part.call && part.call.id === event.toolCallId)?.call;
  switch (event.type) {
    case "TEXT_MESSAGE_START":
      return turn.parts.push({ text: "" });
    case "TEXT_MESSAGE_CONTENT":
      return (turn.parts.findLast((part) => !part.call).text += event.delta);
    case "TOOL_CALL_START":
      return turn.parts.push({
        call: { id: event.toolCallId, name: event.toolCallName, args: {}, result: null, ...event.metadata.keepwell },
      });
    case "TOOL_CALL_ARGS":
      return (call.args = parseJson(event.delta));
    case "TOOL_CALL_RESULT":
      return call && Object.assign(call, { result: event.content, ...event.metadata.keepwell });
    case "CUSTOM":
      return foldCustom(turn, event);
    case "RUN_FINISHED":
      return finish(turn, event.result);
  }
}

function foldCustom(turn, { name, value }) {
  if (name === "keepwell.recalled") {
    turn.recalled = value.memories.length;
    update({ recalled: new Set(value.memories.map((memory) => memory.id)) });
  } else if (name === "keepwell.memory_saved") {
    update({ saved: new Set([...state.saved, value.memory.id]) });
    loadMemories();
  } else if (name === "keepwell.memory_forgotten") {
    turn.forgot = true;
    loadMemories();
  } else if (name === "keepwell.notice") {
    turn.notices.push(value.text);
  }
}

function finish(turn, reply) {
  turn.stopped = !reply;
  if (!reply) return announce("Stopped.");
  // The arguments that ran may be an edit of those that were proposed.
  for (const ran of reply.tool_calls) {
    const part = turn.parts.findLast((each) => each.call?.id === ran.id);
    if (part) part.call = ran;
  }
  if (reply.sources.length) turn.sources = reply.sources;
  turn.notices = [...new Set([...turn.notices, ...reply.notices])];
  announce(reply.pending.length ? "An action is waiting for your approval." : reply.text);
  // The transcript on the screen still holds what was just scrubbed.
  if (turn.forgot) loadEverything();
}

// The open thread: its address, its model from the server, and the turns that the user starts in it.

import { api, frames, segment } from "./api.js";
import { toast } from "./dialog.js";
import { announce, newId } from "./dom.js";
import { loadOverview, onRefresh, refresh } from "./refresh.js";
import { keep, kept, state, update, updateIfChanged } from "./state.js";

const BUSY_POLL_MS = 1000;
const NOT_SENT = "This message was not sent.";
const EMPTY = { turns: [], cards: [], window: { summary: "", messages: [] } };
// What belongs to one opening of a thread. An answer for an earlier one is dropped.
let visit = { requests: 0 };

const path = () => `page/threads/${segment(state.thread.id)}`;

/** The address says that a thread is private, so a reload knows it before the server does, or without it. */
function address({ id, exists, private: isPrivate }) {
  const parts = [(exists || state.unsent.length) && `thread=${segment(id)}`, isPrivate && "private"].filter(Boolean);
  return parts.length ? `#${parts.join("&")}` : location.pathname;
}

const writeAddress = () => history.replaceState(null, "", address(state.thread));

function show(thread, chosen, isNewPage) {
  // A turn that is running goes on at the server, and its outcome is there on return.
  visit.stream?.abort();
  visit = { requests: 0, start: chosen.position };
  const moved = thread.id !== state.thread.id;
  update({ ...EMPTY, thread, chosen, unsent: kept(`unsent ${thread.id}`) ?? [], running: false, view: "chat" });
  if (isNewPage && moved) history.pushState(null, "", address(thread));
  else writeAddress();
}

export function newThread(isPrivate = false, isNewPage = true) {
  show({ id: newId(), private: isPrivate, exists: false }, {}, isNewPage);
}

/** `chosen` is `{ action: id }` or `{ position }`, for the card or the message to bring into view. */
export function openThread(id, chosen = {}) {
  const listed = state.threads.find((thread) => thread.id === id);
  show({ id, private: Boolean(listed?.private), exists: true }, chosen, true);
  return loadThread();
}

/** `#thread=ID` survives a reload, and `#action=ID` is the link that mails and other clients are given. */
export async function followAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [id, isPrivate] = [given.get("thread"), given.has("private")];
  if (id) show({ id, private: isPrivate, exists: true }, {}, false);
  else if (!given.has("action") || !state.thread.id) newThread(isPrivate, false);
  if (!given.has("action")) return loadThread();
  const action = await api("GET", `actions/${segment(given.get("action"))}`).finally(writeAddress);
  if (!dispatchEvent(new CustomEvent("action-link", { detail: action, cancelable: true }))) return;
  if (!["pending", "unknown"].includes(action.status)) toast(`That action is no longer waiting: it is ${action.status.replace("_", " ")}.`);
  show({ id: action.thread, private: false, exists: true }, { action: action.id }, false);
  return loadThread();
}

export function showEarlier() {
  visit.start = Math.max(0, state.turns[0].position - 100);
  return loadThread();
}

function setUnsent(unsent) {
  keep(`unsent ${state.thread.id}`, unsent);
  update({ unsent });
  writeAddress();
}

export const discard = (message) => setUnsent(state.unsent.filter(({ id }) => id !== message.id));

const loadThread = onRefresh(async () => {
  const [mine, number] = [visit, ++visit.requests];
  const isStale = () => mine !== visit || number !== visit.requests || visit.stream;
  if (isStale() || !(state.thread.exists || state.unsent.length)) return;
  const query = new URLSearchParams(state.unsent.slice(-50).map(({ id }) => ["unsent", id]));
  for (const name of ["start", "version"]) if (visit[name] !== undefined) query.set(name, visit[name]);
  try {
    const { view, version, stored } = await api("GET", `${path()}?${query}`);
    if (isStale()) return;
    visit.version = version;
    if (stored.length) setUnsent(state.unsent.filter(({ id }) => !stored.includes(id)));
    if (view) accept(view);
    if (state.running) setTimeout(() => isStale() || loadThread().catch(() => {}), BUSY_POLL_MS);
  } catch (error) {
    if (isStale()) return;
    if (!["not_found", "invalid_input"].includes(error.code)) throw error;
    if (state.unsent.length) return updateIfChanged({ thread: { ...state.thread, exists: false } });
    toast("That thread is no longer there.");
    newThread(state.thread.private, false);
  }
});

function accept({ thread, turns, cards, window }) {
  visit.start = turns[0]?.position;
  // What a lost stream had shown is not stored until its turn ends.
  const [shown, stored] = [state.turns.at(-1), turns.at(-1)];
  if (thread.busy && shown && shown.position === stored?.position && !shown.failure) turns[turns.length - 1] = shown;
  updateIfChanged({ thread: { ...thread, exists: true }, turns, cards, window, running: thread.busy });
  writeAddress();
}

/** A message keeps its id until the server is known to have it, so it is never stored twice. */
export async function send(text, id = newId()) {
  const [mine, others] = [visit, state.unsent.filter((message) => message.id !== id)];
  // If the page is reloaded before the server answers, this is what it finds.
  setUnsent([...others, { id, text, failure: NOT_SENT }]);
  update({ chosen: {}, sending: id });
  try {
    await run(`${path()}/messages`, { id, text, private: state.thread.private }, () => {
      update({ thread: { ...state.thread, exists: true } });
      setUnsent(others);
    });
  } catch (error) {
    if (mine !== visit) return;
    // By the time that it is read, they have signed in again.
    setUnsent([...others, { id, text, failure: error.code === "unauthorized" ? NOT_SENT : error.message }]);
    await loadThread().catch(() => {});
  } finally {
    if (state.sending === id) update({ sending: null });
  }
}

export const retry = (turn) => run(`${path()}/messages/${turn.position}/retry`);

/** `decision` is `{ approve, args, reason, note }`. Throws if it can be made again, so that its card says why. */
export async function decide(action, decision) {
  const settled = () => update({ cards: state.cards.filter((card) => card.action.id !== action.id) });
  try {
    await run(`page/actions/${segment(action.id)}/decision`, { revision: action.revision, ...decision }, settled);
  } catch (error) {
    if (error.code !== "already_decided") throw error;
    toast(error.message);
    await refresh();
  }
}

export const stop = () => api("POST", `threads/${segment(state.thread.id)}/stop`);

/** Throws if the turn does not start. Once it has, the stored thread says how it ended. */
async function run(route, body, onStart) {
  const mine = visit;
  const { signal } = (visit.stream = new AbortController());
  let turn;
  update({ running: true });
  try {
    for await (const frame of frames(route, body, signal)) {
      if (!turn) {
        onStart?.();
        loadOverview().catch(() => {});
      }
      turn = merged(turn, frame);
      const others = state.turns.filter(({ position }) => position !== turn.position);
      update({ turns: [...others, turn].sort((one, other) => one.position - other.position) });
    }
  } catch (error) {
    if (!turn && !signal.aborted) {
      update({ running: false });
      throw error;
    }
  } finally {
    mine.stream = mine.version = undefined;
  }
  if (mine !== visit) return;
  await refresh().catch(() => {});
  if (mine !== visit || state.running) return;
  // As it is drawn: a screen reader would spell out the Markdown.
  const reply = [...document.querySelectorAll(".turn:last-child .prose")].at(-1)?.innerText;
  announce(state.cards.length ? "An action is waiting for you." : (turn.failure?.message ?? reply ?? ""));
}

/** In a frame, null stands for a part or a block that is as it was. */
function merged(turn, frame) {
  const parts = frame.parts.map((part, index) => {
    const old = turn?.parts[index];
    return part ? { ...part, blocks: part.blocks.map((block, at) => block ?? old.blocks[at]) } : old;
  });
  return { ...frame, parts };
}

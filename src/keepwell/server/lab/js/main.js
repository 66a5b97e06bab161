import "./account.js";
import "./composer.js";
import "./chat.js";
import "./memories.js";
import "./threads.js";
import { ApiError, api, segment } from "./api.js";
import { closeDialog, toast } from "./dialog.js";
import { $ } from "./dom.js";
import { icon } from "./icons.js";
import { loadEverything, loadInbox, loadMemories, loadPanels } from "./load.js";
import { newThread, openThread, show, writeAddress } from "./run.js";
import { state, update, watch } from "./state.js";

const POLL_MS = 15_000;
const RETRY_MS = 2000;
const root = document.documentElement;

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError) event.preventDefault();
  if (event.reason.code !== "unauthorized") toast(event.reason.message);
});
for (const node of document.querySelectorAll("[data-icon]")) node.prepend(icon(node.dataset.icon));
$("dialog").onmousedown = (event) => event.target === $("dialog") && outside(event) && closeDialog();

function outside({ clientX: x, clientY: y }) {
  const box = $("dialog").getBoundingClientRect();
  return x < box.left || x > box.right || y < box.top || y > box.bottom;
}

root.dataset.theme = localStorage.theme ?? "";
$("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
};

for (const tab of $("tabs").children) tab.onclick = () => update({ view: tab.dataset.view });
watch(["view"], ({ view }) => {
  $("app").dataset.view = view;
  for (const tab of $("tabs").children) tab.setAttribute("aria-pressed", tab.dataset.view === view);
});

// Until its thread is known, the page takes no message.
watch(["thread"], ({ thread }) => {
  $("app").hidden = false;
  $("private-notice").hidden = !thread.private;
});

/** `#thread=ID` survives a reload, and `#action=ID` is the link that other chat clients are given. */
async function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const [id, isPrivate] = [address.get("thread"), address.has("private")];
  try {
    if (address.has("action")) {
      const action = await api("GET", `actions/${segment(address.get("action"))}`);
      if (action.status !== "pending") toast(`That action is no longer waiting: it is ${action.status.replace("_", " ")}.`);
      return await openThread(action.thread, action.id);
    }
    if (id) return await openThread(id);
  } catch (error) {
    toast(error.message);
    // A failure must not move the user to another thread, where their next message might be remembered.
    if (state.thread.id) return writeAddress(state.thread);
    if (id && !["not_found", "invalid_input"].includes(error.code)) return show({ id, private: isPrivate, exists: true });
  }
  await Promise.all([newThread(isPrivate), loadPanels()]);
}

/** Other clients, and background extraction, change memory and the inbox too. */
function poll() {
  if (!document.hidden && !state.running) Promise.all([loadInbox().then(catchUp), loadMemories()]).catch(() => {});
}

function catchUp() {
  const isStale = (action) => action.status === "pending" && !state.inbox.some(({ id }) => id === action.id);
  const neverLoaded = state.thread.exists && !state.turns.length;
  return !state.running && (neverLoaded || state.actions.some(isStale)) && loadEverything();
}

async function start() {
  try {
    update({ me: await api("GET", "me") });
  } catch (error) {
    if (error.code === "unreachable") setTimeout(start, RETRY_MS);
    throw error;
  }
  addEventListener("hashchange", followAddress);
  addEventListener("focus", poll);
  addEventListener("online", poll);
  setInterval(poll, POLL_MS);
  await followAddress();
}

start();

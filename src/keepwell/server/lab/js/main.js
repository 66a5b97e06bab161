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
import { newThread, openThread } from "./run.js";
import { state, update, watch } from "./state.js";

const POLL_MS = 15_000;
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

/** `#thread=ID` survives a reload, and `#action=ID` is the link that other chat clients are given. */
async function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  try {
    if (address.has("action")) {
      const action = await api("GET", `actions/${segment(address.get("action"))}`);
      if (action.status !== "pending") toast(`That action is no longer waiting: it is ${action.status.replace("_", " ")}.`);
      return await openThread(action.thread);
    }
    if (address.has("thread")) return await openThread(address.get("thread"));
  } catch (error) {
    toast(error.message);
  }
  await Promise.all([newThread(), loadPanels()]);
}

/** Other clients, and background extraction, change memory and the inbox too. */
function poll() {
  if (!document.hidden && !state.running) Promise.all([loadInbox().then(dropDecided), loadMemories()]).catch(() => {});
}

function dropDecided() {
  const isStale = (action) => action.status === "pending" && !state.inbox.some(({ id }) => id === action.id);
  return !state.running && state.actions.some(isStale) && loadEverything();
}

async function start() {
  update({ me: await api("GET", "me") });
  $("app").hidden = false;
  addEventListener("hashchange", followAddress);
  addEventListener("focus", poll);
  setInterval(poll, POLL_MS);
  await followAddress();
}

start();

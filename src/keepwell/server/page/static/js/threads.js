// The list of threads: search, open, rename and delete.

import { api, segment } from "./api.js";
import { closeDialog, form, showDialog } from "./dialog.js";
import { $, el, sync, when } from "./dom.js";
import { iconButton } from "./icons.js";
import { loader, loadOlderThreads, refresh } from "./refresh.js";
import { remove } from "./removal.js";
import { state, watch } from "./state.js";
import { newThread, openThread } from "./thread.js";

const TYPING_MS = 250;
const [list, search] = [$("thread-list"), $("thread-search")];
const path = (thread) => `threads/${segment(thread.id)}`;
let typing;

for (const [id, isPrivate] of [["new-thread", false], ["new-private", true]]) {
  $(id).onclick = () => {
    newThread(isPrivate);
    $("message").focus();
  };
}

function rename(thread) {
  const input = el("input", { value: thread.title, maxlength: 200, autofocus: true, dir: "auto", onfocus: () => input.select() });
  async function submit() {
    await api("PATCH", path(thread), { title: input.value });
    closeDialog();
    await refresh();
  }
  showDialog("Rename this thread", form([el("label.field", {}, "Title", input), el("p.fine", {}, "Leave it empty to use the first message.")], { label: "Rename", submit }));
}

function confirmDeletion(thread) {
  async function submit() {
    const isGone = await remove("Thread deleted", "DELETE", path(thread));
    if (isGone && thread.id === state.thread.id) newThread(false, false);
  }
  const content = [el("p.subject", {}, thread.title), el("p.muted", {}, "Its messages go for good. Long-term memories stay until you forget them.")];
  showDialog("Delete this thread?", form(content, { label: "Delete", danger: true, submit }));
}

function threadRow({ thread, excerpt }, waits) {
  const open = el(
    "button.open",
    { onclick: () => openThread(thread.id), "data-focus": thread.id, title: thread.title },
    el("span.title", { dir: "auto" }, thread.title || thread.id),
    excerpt && el("span.fine.excerpt", { dir: "auto" }, excerpt),
    el("span.fine", {}, when(thread.updated_at), thread.private && " · private", waits && el("span.waits", {}, " · needs you")),
  );
  const tools = [
    iconButton("edit", "Rename", () => rename(thread), { "aria-label": `Rename the thread ${thread.title}`, "data-focus": `rename ${thread.id}` }),
    iconButton("trash", "Delete", () => confirmDeletion(thread), { "aria-label": `Delete the thread ${thread.title}` }),
  ];
  return el("li.thread", {}, open, el("div.tools", {}, tools));
}

/** Tab stops at one thread only, and the arrow keys move between them. */
function makeTabStop(row) {
  for (const button of list.querySelectorAll(".thread button")) button.tabIndex = row.contains(button) ? 0 : -1;
}

list.onkeydown = (event) => {
  const row = event.target.closest("li");
  const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  if (!next?.matches(".thread")) return;
  event.preventDefault();
  makeTabStop(next);
  next.firstChild.focus();
};

const loadMatches = loader(async () => ({ matches: search.value.trim() ? await api("GET", `page/threads?q=${segment(search.value)}`) : null }));

search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(loadMatches, TYPING_MS);
};

watch(["threads", "moreThreads", "matches", "thread", "inbox"], ({ threads, moreThreads, matches, inbox }) => {
  const rows = matches ?? threads.map((thread) => ({ thread }));
  const entry = (row) => {
    const waits = inbox.some((action) => action.thread === row.thread.id);
    const mark = (node) => node.firstChild.setAttribute("aria-current", row.thread.id === state.thread.id);
    return [`thread ${row.thread.id}`, [row, waits], () => threadRow(row, waits), mark];
  };
  const nothing = matches ? "No thread has those words." : "Your conversations will be listed here.";
  sync(list, [
    ...rows.map(entry),
    !rows.length && ["nothing", nothing, () => el("li.fine", {}, nothing)],
    moreThreads && !matches && ["more", true, () => el("li", {}, el("button.quiet", { onclick: loadOlderThreads }, "Show older"))],
  ]);
  makeTabStop(list.querySelector("li:focus-within") ?? list.querySelector("li:has([aria-current=true])") ?? list.firstChild);
});

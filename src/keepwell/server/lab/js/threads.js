// The thread list, and the short-term panel that shows the open thread's window.

import { api, segment } from "./api.js";
import { form, showDialog } from "./dialog.js";
import { $, el, fill, plural, when } from "./dom.js";
import { icon } from "./icons.js";
import { loadPanels, loadThreads } from "./load.js";
import { showReceipt } from "./receipts.js";
import { newThread, openThread } from "./run.js";
import { state, update, watch } from "./state.js";

const SPEAKERS = { user: "you", assistant: "assistant", calling: "tool call", tool: "result" };

for (const [id, isPrivate] of [["new-thread", false], ["new-private", true]]) {
  $(id).onclick = () => {
    newThread(isPrivate);
    $("message").focus();
  };
}

function confirmDeletion(thread) {
  async function submit() {
    const receipt = await api("DELETE", `threads/${segment(thread.id)}`);
    if (thread.id === state.thread.id) await newThread();
    showReceipt("Thread deleted", receipt);
    await loadPanels();
  }
  const content = [el("p.subject", {}, thread.title), el("p.muted", {}, "Its messages go for good. Long-term memories stay until you forget them.")];
  showDialog("Delete this thread?", form(content, { label: "Delete", danger: true, submit }));
}

function threadRow(thread) {
  const waits = state.inbox.some((action) => action.thread === thread.id);
  const open = el(
    "button.open",
    { onclick: () => openThread(thread.id), "aria-current": thread.id === state.thread.id && "true", "data-focus": thread.id },
    el("span.title", { dir: "auto" }, thread.title || thread.id),
    el("span.fine", {}, when(thread.updated_at), thread.private && " · private", waits && el("span.waits", {}, " · needs you")),
  );
  const attributes = { "aria-label": `Delete the thread ${thread.title}`, title: "Delete", onclick: () => confirmDeletion(thread) };
  return el("li", {}, open, el("button.quiet.remove", attributes, icon("trash")));
}

watch(["threads", "moreThreads", "thread", "inbox"], ({ threads, moreThreads }) => {
  const onclick = () => (update({ threadLimit: Math.min(1000, state.threadLimit + 200) }), loadThreads());
  const more = moreThreads && el("li", {}, el("button.quiet", { onclick }, "Show older"));
  fill($("thread-list"), threads.length ? threads.map(threadRow) : el("li.fine", {}, "Your conversations will be listed here."), more);
});

watch(["window", "actions", "me"], ({ window: { summary, messages }, actions }) => {
  const waits = actions.some((action) => action.status === "pending");
  const line = ({ role, text }, index) => {
    const next = messages[index + 1];
    const kind = role === "assistant" && (next ? next.role === "tool" : waits) ? "calling" : role;
    return el(`div.line.${kind}`, {}, el("span.eyebrow", {}, SPEAKERS[kind]), el("p", { dir: "auto", title: text.slice(0, 1000) }, text));
  };
  const summarised = summary && el("div.line.summary", {}, el("span.eyebrow", {}, "summary of earlier messages"), el("p", {}, summary));
  const empty = !summary && !messages.length && el("p.empty", {}, icon("chat"), "Empty. It fills as you talk, and starts afresh with each thread.");
  fill($("window"), summarised, messages.map(line), empty).scrollTop = $("window").scrollHeight;
  $("short-count").textContent = messages.length || "";
  $("short-count").title = plural(messages.length, "message");
});

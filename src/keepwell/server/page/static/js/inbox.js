// The inbox: the actions of every thread that need the user.

import { gist, toolLabel } from "./calls.js";
import { closeDialog, showDialog } from "./dialog.js";
import { $, el, plural, when } from "./dom.js";
import { icon } from "./icons.js";
import { fromSlot } from "./slots.js";
import { state, watch } from "./state.js";
import { openThread } from "./thread.js";

function inboxRow(action) {
  const onclick = () => (closeDialog(), openThread(action.thread, { action: action.id }));
  const label = action.status === "pending" ? "Needs approval" : "Outcome unknown";
  const head = el("span.row", {}, el("b", {}, toolLabel(action.tool)), el("span.badge.write", {}, label), when(action.created_at));
  return el("li", {}, el("button", { onclick }, head, el("span.gist", {}, gist(action.args))));
}

$("inbox").onclick = () => {
  const empty = el("p.empty", {}, icon("inbox"), "Nothing is waiting. Actions that need your approval, or whose outcome is unknown, appear here.");
  showDialog("Inbox", state.inbox.length ? el("ul.inbox", {}, state.inbox.map(inboxRow)) : empty, fromSlot("inbox"));
};

watch(["inbox", "me"], ({ inbox }) => {
  $("inbox-count").textContent = inbox.length || "";
  $("inbox").setAttribute("aria-label", `Inbox: ${plural(inbox.length, "action")} waiting`);
});

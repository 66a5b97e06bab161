// The inbox: the actions of every thread that need the user, those that wait for their approval, and their requests.

import { all } from "./api.js";
import { gist, toolLabel } from "./calls.js";
import { closeDialog, showDialog } from "./dialog.js";
import { $, el, fill, plural, when } from "./dom.js";
import { icon } from "./icons.js";
import { loader } from "./refresh.js";
import { openRequest, requester, statusLabel } from "./requests.js";
import { fromSlot } from "./slots.js";
import { state, watch } from "./state.js";
import { openThread } from "./thread.js";

const FINISHED_SHOWN = 20;

function row(action, label, onclick, from) {
  const head = el("span.row", {}, el("b", {}, toolLabel(action.tool)), el("span.badge.write", {}, label), when(action.created_at));
  return el("li", {}, el("button", { onclick }, head, from && el("span.gist", {}, `From ${from}`), el("span.gist", {}, gist(action.args))));
}

function ownRow(action) {
  const inThread = () => (closeDialog(), openThread(action.thread, { action: action.id }));
  const label = action.status === "unknown" ? "Outcome unknown" : action.submitted_at ? "Confirm an edit" : "Needs approval";
  return row(action, label, action.submitted_at ? () => openRequest(action.id) : inThread);
}

const approvalRow = (action) => row(action, "Needs your approval", () => openRequest(action.id), requester(action));

const section = (title, rows) => el("section.stack.inbox-part", { "aria-label": title }, el("h3", {}, title), rows);

async function myRequests() {
  const requests = (await all("actions")).filter((action) => action.submitted_at).reverse();
  const shown = [...requests.filter((each) => !each.finished_at), ...requests.filter((each) => each.finished_at).slice(0, FINISHED_SHOWN)];
  const rows = shown.map((action) => row(action, statusLabel(action), () => openRequest(action.id)));
  return rows.length && section("My requests", el("ul.inbox", {}, rows));
}

const waiting = el("div");

$("inbox").onclick = async () => {
  const requests = el("div");
  showDialog("Inbox", section("Waiting for me", waiting), requests, fromSlot("inbox"));
  fill(requests, (await Promise.all([myRequests(), loadApprovals()]))[0]);
};

const loadApprovals = loader(async () => ({ approvals: await all("actions/inbox") }));

watch(["inbox", "approvals", "me"], ({ inbox, approvals }) => {
  const rows = [...inbox.map(ownRow), ...approvals.map(approvalRow)];
  const empty = el("p.empty", {}, icon("inbox"), "Nothing is waiting. Actions that need your approval, or whose outcome is unknown, appear here.");
  fill(waiting, rows.length ? el("ul.inbox", {}, rows) : empty);
  $("inbox-count").textContent = rows.length || "";
  $("inbox").setAttribute("aria-label", `Inbox: ${plural(rows.length, "action")} waiting`);
});

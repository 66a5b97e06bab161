// Everyone's actions, and recording what became of those whose outcome is unknown.

import { api, segment } from "../api.js";
import { argumentList, gist, toolLabel } from "../calls.js";
import { closeDialog, form, showDialog, toast } from "../dialog.js";
import { el } from "../dom.js";
import { box, chooser, moment, paged, table, twoLines, words } from "./parts.js";

const STATUSES = ["unknown", "pending", "submitted", "approved", "running", "done", "failed", "rejected", "expired", "dry_run"];
const TONES = { unknown: "write", pending: "glow", submitted: "glow", done: "good" };

export const statusBadge = (status) => el(`span.badge.${TONES[status] ?? ""}`, {}, words(status));

function resolver(action, list) {
  const choice = (value, label) => el("label", {}, el("input", { type: "radio", name: "happened", value, required: true }), label);
  const choices = el("fieldset.choices", {}, el("legend.muted", {}, "Check with the other system first. Nothing is run again."), choice("yes", "It happened"), choice("no", "It did not happen"));
  async function submit() {
    await api("POST", `admin/actions/${segment(action.id)}/resolve`, { happened: choices.querySelector(":checked").value === "yes" });
    closeDialog();
    toast("Recorded.");
    list.load();
  }
  return form(choices, { label: "Record", submit });
}

function showAction(action, list, who) {
  const { id, status, user_id, created_at, args, result, reason, decided_by, approved_by, resolved_by } = action;
  const facts = { Result: result, Reason: reason, "Decided by": decided_by, "Approved by": approved_by.join(", "), "Resolved by": resolved_by, Id: id };
  const content = el(
    "div.stack",
    {},
    el("div.byline", {}, statusBadge(status), el("span.fine", {}, who(user_id), " · ", moment(created_at))),
    el("div.passage", {}, argumentList(args)),
    argumentList(Object.fromEntries(Object.entries(facts).filter(([, value]) => value))),
    status === "unknown" && resolver(action, list),
  );
  showDialog(toolLabel(action.tool), content);
}

function draw() {
  const columns = (who) => [
    ["Action", (action) => twoLines(el("button.link", { onclick: () => showAction(action, list, who) }, toolLabel(action.tool)), gist(action.args).replace(/(?<=^.{90}).+/su, "…"))],
    ["Status", (action) => statusBadge(action.status)],
    ["User", (action) => who(action.user_id)],
    ["Proposed", (action) => moment(action.created_at)],
  ];
  const list = paged("actions", (items, who) => table(columns(who), items), "No actions.");
  const statuses = [["", "Any status"], ...STATUSES.map((status) => [status, words(status)])];
  return box("All users’ actions", chooser("Status", statuses, (status) => list.filter({ status })), list);
}

export const actions = { id: "actions", title: "Actions", symbol: "inbox", summary: "Those of unknown outcome come first: someone must check whether they happened.", draw };

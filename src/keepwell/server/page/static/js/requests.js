// Actions that need a second person: the card on which an approver decides, and its requester follows it.

import { api, segment } from "./api.js";
import { argumentList, toolLabel, visible } from "./calls.js";
import { showDialog } from "./dialog.js";
import { el, fill, moment } from "./dom.js";
import { editableArguments } from "./editor.js";
import { refresh } from "./refresh.js";
import { state } from "./state.js";

const STATUSES = {
  submitted: "Waiting",
  pending: "Edited",
  approved: "Approved",
  running: "Running",
  done: "Done",
  dry_run: "Dry run",
  rejected: "Rejected",
  expired: "Expired",
  failed: "Failed",
  unknown: "Outcome unknown",
};

const isMine = (action) => action.user_id === state.me.user;
const path = (action) => `actions/${segment(action.id)}`;

export const statusLabel = (action) =>
  action.status === "rejected" && action.decided_by === action.user_id ? "Withdrawn" : STATUSES[action.status];

/** People choose their own names, so the id is shown too. */
export const requester = ({ user_name, user_id }) => visible(user_name ? `${user_name} (${user_id})` : user_id);

export const approversOf = (action) =>
  visible(action.approvers.map((name) => name.replace(/^(user:|group:)/, (kind) => (kind === "user:" ? "" : "the group "))).join(", "));

/** No turn waits for such a decision, so there is nothing to stream. */
export async function decideRequest(action, { approve, args, reason }) {
  const body = approve ? { args, revision: action.revision } : { reason };
  await api("POST", `${path(action)}/${approve ? "approve" : "reject"}`, body);
  await refresh();
}

export async function openRequest(id, problem = "") {
  const action = await api("GET", path({ id }));
  const waitsForMe = action.status === "submitted" && (await api("GET", "actions/inbox?limit=1000")).items.some((each) => each.id === id);
  const [fieldset, error] = [el("fieldset.stack"), el("p.error", { role: "alert" }, problem)];
  const act = (work) => async (click) => {
    // The first click of two may have opened this card, or changed its buttons.
    if (click.detail > 1) return;
    fieldset.disabled = true;
    try {
      await work();
      await openRequest(id);
    } catch (failure) {
      if (failure.code === "already_decided") return openRequest(id, failure.message);
      error.textContent = failure.message;
      fieldset.disabled = false;
    }
  };
  const controls = waitsForMe || (isMine(action) && action.status === "pending") ? deciding(action, act) : following(action, act);
  fill(fieldset, el("div.passage", {}, argumentList(facts(action))), controls.args, error, controls.footer, controls.fine && el("p.fine", {}, controls.fine));
  showDialog(toolLabel(action.tool), fieldset);
}

function facts(action) {
  const waits = ["submitted", "pending"].includes(action.status);
  const known = {
    status: statusLabel(action),
    from: !isMine(action) && requester(action),
    note: action.note,
    "edited by": action.revision > 0 && action.edited_by,
    "approved by": action.approved_by.join(", "),
    "waits for": action.status === "submitted" ? approversOf(action) : waits && "its requester to confirm the edit",
    expires: waits && moment(action.expires_at),
    "rejected by": statusLabel(action) === "Rejected" && action.decided_by,
    reason: action.reason,
    result: action.result,
  };
  return Object.fromEntries(Object.entries(known).filter(([, value]) => value));
}

function deciding(action, act) {
  const [args, mine] = [editableArguments(action), isMine(action)];
  const reason = el("input", { "aria-label": "Reason for rejecting", placeholder: "Reason, if you reject" });
  const approve = el("button.primary", { onclick: act(() => decideRequest(action, { approve: true, args: args.edits() })) });
  const reject = el("button", { onclick: act(() => decideRequest(action, { reason: reason.value })) }, mine ? "Withdraw" : "Reject");
  const view = el("div.stack", {}, args.view, el("div.row", {}, args.button));
  const relabel = () => (approve.textContent = mine ? "Confirm" : args.changed() ? "Send the edit back" : "Approve");
  view.oninput = view.onclick = relabel;
  relabel();
  const effect = action.dry_run ? "Dry run: approving records this and runs nothing." : "The last approval runs exactly this, once.";
  return { args: view, footer: [!mine && reason, el("footer", {}, reject, approve)], fine: !mine && `${effect} An edit goes back to the requester.` };
}

function following(action, act) {
  const resolve = (happened) => act(() => api("POST", `${path(action)}/resolve`, { happened }).then(refresh));
  const buttons = [
    action.status === "submitted" && isMine(action) && el("button", { onclick: act(() => decideRequest(action, {})) }, "Withdraw"),
    action.status === "unknown" && [el("button", { onclick: resolve(false) }, "It did not"), el("button.primary", { onclick: resolve(true) }, "It happened")],
  ].filter(Boolean);
  return { args: argumentList(action.args), footer: buttons.length && el("footer", {}, buttons) };
}

addEventListener("action-link", (event) => {
  if (!event.detail.submitted_at) return;
  event.preventDefault();
  openRequest(event.detail.id);
});

// The approval card, and the card for an unknown outcome.

import { api, segment } from "./api.js";
import { argumentList, toolLabel, visible } from "./calls.js";
import { $, el, fill, moment, sync } from "./dom.js";
import { editableArguments } from "./editor.js";
import { icon } from "./icons.js";
import { refresh } from "./refresh.js";
import { approversOf, decideRequest } from "./requests.js";
import { fromSlot } from "./slots.js";
import { state, watch } from "./state.js";
import { decide } from "./thread.js";

const DOUBLE_CLICK_MS = 700;

const cardBox = $("cards");

function cardView({ action, repeats, message_id }) {
  const pending = action.status === "pending";
  const title = pending ? "Approval needed" : "Did this happen?";
  const header = el(
    "header",
    {},
    icon(pending ? "lock" : "alert"),
    el("h3", {}, title),
    el("span.tool", { title: action.tool }, toolLabel(action.tool)),
    action.dry_run && el("span.badge.write", { title: "Approving records the action and runs nothing" }, "Dry run"),
  );
  const body = pending ? approval(action, repeats) : resolution(action, message_id);
  return el("section.action", { "aria-label": `${title}: ${action.tool}`, tabindex: -1 }, header, body);
}

/**
 * Runs `work`, and shows a failure on the card. The next card slides under the pointer as this one goes,
 * so every card is off for as long as a second click or tap may follow.
 */
function guarded(fieldset, error, work) {
  return async (click) => {
    if (click.detail > 1) return;
    cardBox.disabled = true;
    const pause = new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS));
    error.textContent = "";
    await (async () => work())().catch((failure) => (error.textContent = failure.message));
    if (!fieldset.isConnected) $("message").focus();
    await pause;
    cardBox.disabled = false;
  };
}

function repeatWarning({ status, finished_at, created_at }) {
  const outcome = status === "done" ? "was already done" : "may already have happened";
  return el("p.notice", {}, `This is a repeat. The same call ${outcome}: ${moment(finished_at ?? created_at)}.`);
}

function approval(action, repeats) {
  const [fieldset, error] = [el("fieldset.stack"), el("p.error", { role: "alert" })];
  const own = fromSlot("cardEditors", action).find(Boolean);
  const args = own ?? editableArguments(action);
  const reason = el("input", { "aria-label": "Reason for rejecting", placeholder: "Reason, if you reject" });
  const answer = (decision) => guarded(fieldset, error, () => (action.submitted_at ? decideRequest : decide)(action, decision()));
  const goesOn = !action.submitted_at && action.approvers.length > 0;
  const note = el("input", { "aria-label": "Note for the approvers", placeholder: "A note for the approvers, if you like", maxlength: 2000 });
  const effect = action.submitted_at
    ? "If the rules ask for it, it then goes to its approvers again."
    : goesOn
      ? `It then waits for approval by ${approversOf(action)}. They see this card, and nothing of the conversation.`
      : "Approving runs exactly this, once.";
  return fill(
    fieldset,
    repeats && repeatWarning(repeats),
    action.held_because && el("p.notice", {}, own ? action.held_because.split("\n")[0] : action.held_because),
    action.submitted_at && el("p.notice", {}, `${visible(action.edited_by)} changed the arguments. Confirm them, or withdraw the request.`),
    args.view,
    goesOn && note,
    error,
    el(
      "footer",
      {},
      args.button,
      reason,
      el("button", { onclick: answer(() => ({ approve: false, reason: reason.value })) }, action.submitted_at ? "Withdraw" : "Reject"),
      el("button.primary", { onclick: answer(() => ({ approve: true, args: args.edits(), note: note.value })) }, action.submitted_at ? "Confirm" : goesOn ? "Submit" : "Approve"),
    ),
    el("p.fine", {}, action.dry_run && !goesOn ? "Dry run: approving records this and runs nothing." : effect),
  );
}

function resolution(action, messageId) {
  const [fieldset, error] = [el("fieldset.stack"), el("p.error", { role: "alert" })];
  const answer = (happened) =>
    guarded(fieldset, error, async () => {
      await api("POST", `actions/${segment(action.id)}/resolve`, { happened });
      await refresh();
    });
  return fill(
    fieldset,
    el("p", {}, "It was started, and its outcome is unknown. Keepwell never runs it again by itself. Check, then say."),
    argumentList(action.args),
    el("div.passage", {}, argumentList({ started: moment(action.decided_at ?? action.created_at), cause: action.result, ...(messageId ? { "Message-ID": messageId } : { reference: action.id }) })),
    error,
    el("footer", {}, el("button", { onclick: answer(false) }, "It did not"), el("button.primary", { onclick: answer(true) }, "It happened")),
  );
}

let revealed;

watch(["cards", "chosen"], ({ cards, chosen }) => {
  // A card is built once, so that a redraw keeps what the user has typed into it.
  const entry = (card) => {
    const { id, status, revision, args } = card.action;
    return [id, [status, revision, args], () => cardView(card), (node) => node.setAttribute("aria-current", id === chosen.action)];
  };
  sync(cardBox, cards.map(entry));
  const wanted = cardBox.querySelector("[aria-current=true]") ?? cardBox.firstChild;
  if (!wanted || wanted === revealed) return;
  revealed = wanted;
  // A card may be taller than the view, and is read from its top.
  requestAnimationFrame(() => {
    wanted.scrollIntoView();
    if (state.chosen.action) wanted.focus({ preventScroll: true });
  });
});

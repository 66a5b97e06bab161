// The approval card, the card for an unknown outcome, and the inbox that lists both.

import { api, segment } from "./api.js";
import { argumentList, asText, gist, shortFirst } from "./calls.js";
import { closeDialog, showDialog } from "./dialog.js";
import { $, el, fill, plural, when } from "./dom.js";
import { icon } from "./icons.js";
import { parseJson } from "./json.js";
import { loadPanels } from "./load.js";
import { decide, openThread } from "./run.js";
import { state, watch } from "./state.js";

const DOUBLE_CLICK_MS = 700;

export const cardBox = el("fieldset.stack.cards");
export const needsUser = (action) => action.status === "pending" || action.status === "unknown";

export function actionCard(action) {
  const pending = action.status === "pending";
  const title = pending ? "Approval needed" : "Did this happen?";
  const header = el(
    "header",
    {},
    icon(pending ? "lock" : "alert"),
    el("h3", {}, title),
    el("code", {}, action.tool),
    action.dry_run && el("span.badge.write", { title: "Approving records the action and runs nothing" }, "Dry run"),
  );
  return el("section.action", { "aria-label": `${title}: ${action.tool}`, tabindex: -1 }, header, (pending ? approval : resolution)(action));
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

function approval(action) {
  const [fieldset, error] = [el("fieldset.stack"), el("p.error", { role: "alert" })];
  const args = el("div", {}, argumentList(action.args));
  const reason = el("input", { "aria-label": "Reason for rejecting", placeholder: "Reason, if you reject" });
  let readEdits = () => undefined;
  const edit = el("button.quiet", {}, icon("edit"), "Edit");
  edit.onclick = () => {
    readEdits = editor(args, action.args);
    edit.remove();
  };
  const answer = (payload) => guarded(fieldset, error, () => decide(action, payload()));
  return fill(
    fieldset,
    action.held_because && el("p.notice", {}, action.held_because),
    args,
    error,
    el(
      "footer",
      {},
      edit,
      reason,
      el("button", { onclick: answer(() => ({ approved: false, reason: reason.value.trim() || undefined })) }, "Reject"),
      el("button.primary", { onclick: answer(() => ({ approved: true, editedArgs: readEdits() })) }, "Approve"),
    ),
    el("p.fine", {}, action.dry_run ? "Dry run: approving records this and runs nothing." : "Approving runs exactly this, once."),
  );
}

/** Text is edited as text and anything else as JSON. Gives a function that reads the result. */
function editor(container, args) {
  const fields = shortFirst(args).map(([name, value]) => {
    const text = asText(value);
    const input = el("textarea", { rows: Math.min(8, text.split("\n").length) }, text);
    return { name, value, input, shown: input.value };
  });
  fill(container, el("div.stack", {}, fields.map(({ name, input }) => el("label.field", {}, name, input))));
  fields[0]?.input.focus();
  const read = ({ name, value, input, shown }) => {
    if (input.value === shown) return value;
    try {
      return typeof value === "string" ? input.value : parseJson(input.value);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      throw new Error(`${name} must be JSON, as it was: ${JSON.stringify(value)}`);
    }
  };
  const changed = () => fields.some(({ input, shown }) => input.value !== shown);
  return () => (changed() ? Object.fromEntries(fields.map((field) => [field.name, read(field)])) : undefined);
}

function resolution(action) {
  const [fieldset, error] = [el("fieldset.stack"), el("p.error", { role: "alert" })];
  const answer = (happened) =>
    guarded(fieldset, error, async () => {
      await api("POST", `actions/${segment(action.id)}/resolve`, { happened });
      await loadPanels();
    });
  return fill(
    fieldset,
    el("p", {}, "It was started, and its outcome is unknown. Keepwell never runs it again by itself. Check, then say."),
    argumentList(action.args),
    error,
    el("footer", {}, el("button", { onclick: answer(false) }, "It did not"), el("button.primary", { onclick: answer(true) }, "It happened")),
  );
}

function inboxRow(action) {
  const onclick = () => (closeDialog(), openThread(action.thread, action.id));
  const label = action.status === "pending" ? "Needs approval" : "Outcome unknown";
  const head = el("span.row", {}, el("code", {}, action.tool), el("span.badge.write", {}, label), when(action.created_at));
  return el("li", {}, el("button", { onclick }, head, el("span.gist", {}, gist(action.args))));
}

$("inbox").onclick = () => {
  const empty = el("p.empty", {}, icon("inbox"), "Nothing is waiting. Actions that need your approval, or whose outcome is unknown, appear here.");
  showDialog("Inbox", state.inbox.length ? el("ul.inbox", {}, state.inbox.map(inboxRow)) : empty);
};

watch(["inbox", "me"], ({ inbox }) => {
  $("inbox-count").textContent = inbox.length || "";
  $("inbox").setAttribute("aria-label", `Inbox: ${plural(inbox.length, "action")} waiting`);
});

// Tool calls in the conversation, and their arguments.

import { el } from "./dom.js";
import { icon } from "./icons.js";
import { hasMembers } from "./json.js";

const HELD = { dry_run: "dry run", rejected: "rejected", expired: "expired", submitted: "submitted", unknown: "outcome unknown" };
const OUTCOMES = {
  submitted: ["waits", "history", "waiting for an approver"],
  approved: ["waits", "history", "running"],
  running: ["waits", "history", "running"],
  done: ["good", "check", "done"],
  dry_run: ["plain", "check", "dry run, nothing was done"],
  rejected: ["plain", "close", "rejected"],
  expired: ["plain", "close", "expired, nothing was done"],
  failed: ["bad", "alert", "not done"],
  unknown: ["waits", "alert", "outcome unknown"],
};
// Deeper values are shown as JSON: more columns would leave them no room.
const NESTED_LISTS = 3;
// Calls whose details the user opened or closed, which a redraw must not undo.
const toggled = new Map();

// Controls, and all that Unicode draws as nothing. A joiner or selector that shapes an emoji or a word is left alone.
const INVISIBLE = /(?<![\p{L}\p{M}\p{Extended_Pictographic}\p{Emoji_Modifier}])[\u200c\u200d]|(?<=[\0-\x7f])[\u200c\u200d]|(?<!\p{Emoji})\ufe0f|(?![\n\r\t\u200c\u200d\ufe0f])[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

/** Invisible characters could disguise an argument or carry a hidden message, so they are spelt out. */
export const visible = (text) => text.replace(INVISIBLE, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);

/** "Send message" for `send_message`. */
export const toolLabel = (name) => visible(name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase()));

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** A recipient or an amount must not be lost below a long body. */
export function shortFirst(args) {
  const isLong = ([, value]) => Number(/\n|.{120}/.test(asText(value)));
  return Object.entries(args).sort((one, other) => isLong(one) - isLong(other));
}

export const gist = (args) => visible(shortFirst(args).map(([, value]) => asText(value)).join(" · ").slice(0, 200));

export function argumentList(args, depth = 0) {
  const pair = ([name, value]) => [el("dt", {}, visible(name)), el("dd", {}, valueView(value, depth + 1))];
  return el("dl.args", {}, shortFirst(args).map(pair));
}

function valueView(value, depth) {
  if (!hasMembers(value) || depth > NESTED_LISTS) return visible(asText(value));
  if (!Array.isArray(value)) return argumentList(value, depth);
  return el("ol.items", {}, value.map((item) => el("li", {}, valueView(item, depth + 1))));
}

export function status({ call, action }, isLive) {
  if (action?.status === "pending") return ["waiting", "needs approval"];
  if (HELD[action?.status]) return ["held", HELD[action.status]];
  if (action?.resolved_by) return action.status === "done" ? ["done", "done"] : ["failed", "did not happen"];
  if (call.result === null) {
    if (["done", "failed"].includes(action?.status)) return [action.status, action.status];
    return isLive ? ["running", "running"] : ["held", "no result"];
  }
  const time = call.seconds < 1 ? `${Math.max(1, Math.round(call.seconds * 1000))} ms` : `${call.seconds.toFixed(1)} s`;
  return call.failed || action?.status === "failed" ? ["failed", `failed · ${time}`] : ["done", time];
}

/** `place` names the row, so that it stays open when its result arrives. */
export function callRow(part, place, isLive, recovers) {
  const { call, action } = part;
  const [kind, label] = status(part, isLive);
  const args = action?.args ?? call.args;
  const summary = el(
    "summary",
    { onclick: () => toggled.set(place, !view.open), "data-focus": place },
    el("span.lamp"),
    el("code", {}, call.name),
    !call.read_only && el("span.badge.write", {}, "write"),
    el("span.gist", {}, gist(args)),
    recovers && kind === "done" && el("span.badge.good", {}, icon("check"), "recovered"),
    el("span.status", {}, label),
  );
  const said = action?.resolved_by ? action.result : (call.result ?? action?.result);
  const result = said && el("dl.args.result", {}, el("dt", {}, "result"), el("dd", { tabindex: 0 }, said));
  const open = toggled.get(place) ?? kind === "failed";
  const view = el(`details.call.inspected.${kind}.${call.read_only ? "read" : "write"}`, { open }, summary, argumentList(args), result);
  return view;
}

/** What became of a write, from the ledger and whatever the model says of it. */
export function outcomeRow(action, place) {
  const [tone, sign, words] = OUTCOMES[action.status];
  const summary = el(
    "summary",
    { onclick: () => toggled.set(place, !view.open), "data-focus": `outcome ${place}` },
    icon(sign),
    el("b", {}, `${toolLabel(action.tool)}: ${words}`),
    el("span.gist", {}, gist(action.args)),
  );
  const why = action.reason ?? (action.status !== "done" && action.result);
  const view = el(`details.outcome.${tone}`, { open: toggled.get(place) }, summary, argumentList(action.args), why && el("p.fine", {}, why));
  return view;
}

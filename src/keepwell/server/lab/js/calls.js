// Tool calls in the conversation, and the rack that lights up as they fire.

import { $, el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { hasMembers } from "./json.js";
import { state, watch } from "./state.js";

const OUTCOMES = { dry_run: "dry run", rejected: "rejected", expired: "expired", unknown: "outcome unknown" };
// Deeper values are shown as JSON: more columns would leave them no room.
const NESTED_LISTS = 3;
// Calls whose details the user opened or closed, which a redraw must not undo.
const toggled = new WeakMap();

/** Direction overrides and zero-width characters could disguise an argument, so they are spelt out. */
const visible = (text) =>
  text.replace(/[\u200b\u202a-\u202e\u2060\u2066-\u2069\ufeff]/g, (char) => `\\u${char.charCodeAt(0).toString(16)}`);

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

const sameArgs = (one, other) => Object.keys(one).every((name) => asText(one[name]) === asText(other?.[name]));

/** Providers reuse call ids, so the arguments must agree as well. */
const actionOf = (call) =>
  state.actions.findLast(
    (action) => action.call_id === call.id && (sameArgs(call.args, action.args) || sameArgs(call.args, action.proposed_args)),
  );

function status(call, isLive) {
  const action = actionOf(call);
  if (action?.status === "pending") return ["waiting", "needs approval"];
  if (OUTCOMES[action?.status]) return ["held", OUTCOMES[action.status]];
  if (call.result === null) return isLive ? ["running", "running"] : ["held", "no result"];
  const time = call.seconds < 1 ? `${Math.max(1, Math.round(call.seconds * 1000))} ms` : `${call.seconds.toFixed(1)} s`;
  return call.failed ? ["failed", `failed · ${time}`] : ["done", time];
}

export function callView(part, isLive, recovers) {
  const { call } = part;
  const [kind, label] = status(call, isLive);
  const summary = el(
    "summary",
    { onclick: () => toggled.set(part, !view.open), "data-focus": `call-${call.id}` },
    el("span.lamp"),
    el("code", {}, call.name),
    !call.read_only && el("span.badge.write", {}, "write"),
    el("span.gist", {}, gist(call.args)),
    recovers && kind === "done" && el("span.badge.good", {}, icon("check"), "recovered"),
    el("span.status", {}, label),
  );
  const result = call.result !== null && el("dl.args.result", {}, el("dt", {}, "result"), el("dd", {}, call.result));
  const open = toggled.get(part) ?? kind === "failed";
  const view = el(`details.call.${kind}.${call.read_only ? "read" : "write"}`, { open }, summary, argumentList(call.args), result);
  return view;
}

watch(["me", "turns", "actions", "running"], ({ me, turns, running }) => {
  const calls = (turns.at(-1)?.parts ?? []).filter((part) => part.call).map((part) => part.call);
  const chip = (tool) => {
    const call = calls.findLast((each) => each.name === tool.name);
    const [kind, label] = call ? status(call, running) : [];
    const classes = `${tool.read_only ? "read" : "write"}.${call ? `lit.${kind}` : ""}`;
    return el(`li.${classes}`, {}, el("span.lamp"), el("code", {}, tool.name), label && el("span.status", {}, label));
  };
  fill($("rack"), me.tools.map(chip));
});

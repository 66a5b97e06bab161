// The conversation, drawn from the thread's model. Only what changed is drawn again.

import { callRow, outcomeRow, toolLabel } from "./calls.js";
import { submit } from "./composer.js";
import { $, el, plural, sync } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { copy, drawProse, sourceList } from "./prose.js";
import { fromSlot } from "./slots.js";
import { state, update, watch } from "./state.js";
import { discard, newThread, retry, showEarlier } from "./thread.js";

const NEAR_THE_END = 60;
const scroller = $("scroller");
// What each turn's element was last drawn from.
const drawn = new WeakMap();

const isAtTheEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
const said = (text, tools) => el("div.asked", {}, el("div.tools", {}, tools), el("p.said", { dir: "auto" }, text));
const working = (text) => el("p.working", { role: "status" }, el("i"), el("i"), el("i"), el(text ? "span" : "span.unseen", {}, text || "Working"));
const showMemory = () => update({ showMemory: true, view: "mind" });

function recallView(memories) {
  const summary = el("summary", {}, icon("spark"), `Recalled ${plural(memories.length, "memory", "memories")}`);
  return el("details.recall", {}, summary, el("ul", {}, memories.map(({ text }) => el("li", { dir: "auto" }, text))));
}

function savedView(memory) {
  const what = memory ? el("button.link", { onclick: showMemory, dir: "auto" }, memory.text) : "a fact that has since been changed or forgotten";
  return el("p.effect", {}, icon("layers"), el("span", {}, el("b", {}, "Saved to memory: "), what));
}

function failureView(message, ...buttons) {
  return el("div.failure", { role: "alert" }, icon("alert"), el("p", {}, message), el("footer", {}, buttons));
}

const retryButton = (onclick) => el("button", { onclick, disabled: state.running }, icon("retry"), "Retry");

/** A turn that acted is never offered again: it would ask for the same write a second time. */
function ending(turn, isLast, wasResent) {
  const actions = turn.parts.map((part) => part.action).filter(Boolean);
  const done = actions.filter(({ status }) => status === "done").map(({ tool }) => `“${toolLabel(tool)}”`);
  if (done.length) return el("p.fine", {}, `${done.join(", ")} was done, but the reply to it was not finished.`);
  if (actions.some(({ status }) => ["unknown", "running", "submitted"].includes(status))) return el("p.fine", {}, "The reply was not finished.");
  const inPlace = isLast && !actions.length && !turn.parts.some((part) => part.position !== null);
  const again = !wasResent && retryButton(() => (inPlace ? retry(turn) : submit(turn.text)));
  return turn.failure.stopped ? el("div.row", {}, el("p.fine", {}, "Stopped."), again) : failureView(turn.failure.message, again);
}

function partEntries(turn, isLive) {
  const failed = new Set();
  return turn.parts.flatMap((part, index) => {
    if (part.kind === "notice") return [[index, part, () => el("p.notice", {}, part.text)]];
    if (part.kind === "text") {
      return [[index, "text", () => el("div.prose", { dir: "auto" }), (node) => drawProse(node, part.blocks, turn.sources)]];
    }
    const { call, action } = part;
    const place = `${state.thread.id} ${turn.position} ${index}`;
    const recovers = failed.delete(call.name);
    if (call.failed) failed.add(call.name);
    return [
      [index, [part, isLive && call.result === null], () => callRow(part, place, isLive, recovers)],
      action && action.status !== "pending" && [`outcome ${index}`, action, () => outcomeRow(action, place)],
    ];
  });
}

function replyTools(turn, reply) {
  const buttons = [iconButton("copy", "Copy", () => copy(reply.text)), fromSlot("replyTools", turn, reply)];
  return el("div.tools", { role: "group", "aria-label": "This reply" }, buttons);
}

function nudge() {
  const link = el("button.link", { onclick: () => newThread() }, "Start a new thread");
  return el("p.nudge", {}, "That is now in long-term memory. ", link, " and ask about it.");
}

function drawTurn(node, turn, { isLast, isLive, wasResent, nudges }) {
  const { parts, failure, ...rest } = turn;
  const reply = parts.findLast((part) => part.position !== null);
  const last = parts.at(-1);
  const doing = last?.call && last.call.result === null ? `${toolLabel(last.call.name)}…` : "";
  sync(node, [
    turn.text !== null && ["said", turn.text, () => said(turn.text, fromSlot("messageTools", turn))],
    turn.recalled.length && ["recalled", turn.recalled, () => recallView(turn.recalled)],
    ["notes", rest, () => el("div.notes", {}, fromSlot("turnNotes", turn))],
    ...partEntries(turn, isLive),
    ...turn.saved.map((memory, index) => [`saved ${index}`, memory, () => savedView(memory)]),
    turn.forgot && ["forgot", true, () => el("p.effect", {}, icon("trash"), el("b", {}, "Forgotten."))],
    turn.sources.length && ["sources", [turn.sources, isLive], () => sourceList(turn.sources, parts.map((part) => part.blocks))],
    isLive && ["working", doing, () => working(doing)],
    !isLive && failure && ["ending", [turn, isLast, wasResent, state.running], () => ending(turn, isLast, wasResent)],
    !isLive && reply && ["tools", [reply.text, reply.rating], () => replyTools(turn, reply)],
    nudges && ["nudge", true, nudge],
  ]);
}

function turnEntry(turn, index, turns) {
  const isLast = index === turns.length - 1;
  const facts = {
    isLast,
    isLive: isLast && state.running && !state.unsent.some(({ id }) => id === state.sending),
    wasResent: Boolean(turn.failure) && turns.slice(index + 1).some(({ text }) => text === turn.text),
    nudges: isLast && !state.running && state.me.can_switch_user && turn.saved.length > 0 && turn.saved.length === state.memories?.total,
  };
  const situation = JSON.stringify([facts, state.running]);
  function patch(node) {
    if (drawn.get(node)?.turn !== turn || drawn.get(node).situation !== situation) drawTurn(node, turn, facts);
    drawn.set(node, { turn, situation });
  }
  return [`${state.thread.id} ${turn.position}`, null, () => el("article.turn", { "data-position": turn.position }), patch];
}

function unsentEntry(message) {
  const isOnItsWay = message.id === state.sending;
  function edit() {
    $("message").value = [message.text, $("message").value].filter(Boolean).join("\n");
    $("message").dispatchEvent(new Event("input"));
    $("message").focus();
    discard(message);
  }
  const failure = () => failureView(message.failure, el("button", { onclick: edit }, "Edit"), retryButton(() => submit(message.text, message.id)));
  return [message.id, [message, isOnItsWay, state.running], () => el("article.turn", {}, said(message.text), isOnItsWay ? working() : failure())];
}

let revealed;

watch(["turns", "unsent", "sending", "running", "memories"], ({ turns, unsent, sending, thread, chosen }) => {
  const follows = isAtTheEnd();
  const [first, height] = [$("turns").firstChild, scroller.scrollHeight];
  sync($("turns"), [...turns.map(turnEntry), ...unsent.map(unsentEntry)]);
  $("welcome").hidden = thread.exists || unsent.length > 0;
  $("earlier").hidden = !(turns[0]?.position > 0);
  const wanted = chosen.position !== undefined && $("turns").firstChild;
  if (wanted) {
    if (revealed !== chosen) scroller.scrollTop = 0;
    revealed = chosen;
  } else if (!$("welcome").hidden) scroller.scrollTop = 0;
  else if (first && first !== $("turns").firstChild && first.isConnected) scroller.scrollTop += scroller.scrollHeight - height;
  else if (!chosen.action && (follows || !first || unsent.some(({ id }) => id === sending))) scroller.scrollTop = scroller.scrollHeight;
  offerTheEnd();
});

let wasAtTheEnd = false;

function offerTheEnd() {
  wasAtTheEnd = state.turns.length > 0 && isAtTheEnd();
  // It would cover a card's buttons.
  $("to-end").hidden = wasAtTheEnd || !state.turns.length || state.cards.length > 0;
}

scroller.onscroll = offerTheEnd;
// A phone's keyboard, or a long draft, must not push the latest lines out of view.
new ResizeObserver(() => {
  if (wasAtTheEnd && !state.cards.length) scroller.scrollTop = scroller.scrollHeight;
  offerTheEnd();
}).observe(scroller);
$("to-end").onclick = () => {
  scroller.scrollTop = scroller.scrollHeight;
  scroller.focus();
};
$("earlier").onclick = showEarlier;

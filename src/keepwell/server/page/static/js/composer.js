// The message box, and the prompts that an empty thread offers.

import { closeDialog, form, showDialog } from "./dialog.js";
import { $, el, fill, plural } from "./dom.js";
import { keep, kept, state, watch } from "./state.js";
import { send, stop } from "./thread.js";

const PRESETS = [
  { tool: "save_memory", label: "State a preference", text: "I prefer window seats.", hint: "It lands in long-term memory." },
  { tool: "search_docs", label: "Ask the refund policy", text: "What is the refund policy?", hint: "It searches the documents and cites them." },
  { tool: "run_code", label: "Do a sum", text: "What is 17% of 2350?", hint: "It runs code in a sandbox." },
  { tool: "search_memory", label: "Ask for my preferences", text: "What are my preferences?", hint: "Press New thread first: it still knows." },
  { tool: "send_message", label: "Email the policy", text: "Email the refund policy to ana@example.com", hint: "Nothing is sent until you approve." },
];
const WELCOMES = {
  first: ["Watch an assistant remember.", "The thread is its short-term memory, and lasting facts go into long-term memory. You can see both, and make it forget."],
  known: ["A new thread. It still knows you.", "Short-term memory is empty again. Long-term memory carries over, and lights up when a reply draws on it."],
  private: ["A private thread.", "It reads no long-term memory, saves none, and is never searched later."],
  served: ["How can I help?", "It remembers what matters, forgets when you ask, and checks with you before it acts."],
};
const box = $("message");
const draftName = ({ id, exists, private: isPrivate }) => `draft ${exists ? id : isPrivate}`;
let draft;

/** Sends a message. If that would cancel an action that waits, it asks first. */
export function submit(text, id, onSend) {
  if (state.running) return;
  function go() {
    closeDialog();
    onSend?.();
    send(text, id);
  }
  const waiting = state.cards.filter(({ action }) => action.status === "pending" && !action.submitted_at).length;
  if (!waiting) return go();
  const warning = el("p", {}, `A new message cancels ${plural(waiting, "action")} waiting for your approval, with any edits that you made. Nothing will be run.`);
  showDialog("Cancel the waiting action?", form(warning, { label: "Send anyway", danger: true, submit: go }));
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  if (box.value.trim()) submit(box.value.trim(), undefined, () => keep(draft, (box.value = "")));
  if (document.activeElement === $("send")) box.focus();
};

box.oninput = () => keep(draft, box.value);
box.onkeydown = (event) => {
  // Enter also confirms a word in an input method for Chinese or Japanese.
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
};

// Stop appears beside Send rather than in its place, so the second half of a double click cannot reach it.
$("stop").onclick = () => (box.focus(), stop());
$("skip").onclick = () => box.focus();

watch(["running"], ({ running }) => {
  for (const preset of $("presets").children) preset.disabled = running;
  $("send").disabled = running;
  $("stop").hidden = !running;
});

let opened;

watch(["thread"], ({ thread }) => {
  const before = draft;
  draft = draftName(thread);
  if (thread.id !== opened) box.value = kept(draft) ?? "";
  else if (before !== draft && box.value) (keep(before, ""), keep(draft, box.value));
  opened = thread.id;
  box.placeholder = thread.private ? "Private: nothing is remembered…" : "Ask, or tell it something…";
  $("private-notice").hidden = !thread.private;
});

watch(["me"], ({ me }) => {
  const presets = me.can_switch_user ? PRESETS.filter(({ tool }) => me.tools.some(({ name }) => name === tool)) : [];
  const step = ({ label, text, hint }) =>
    el("li", {}, el("button.step", { onclick: () => submit(text) }, el("b", {}, label), el("span.quote", {}, text), el("span.hint", {}, hint)));
  const starter = (text) => el("li", {}, el("button.starter", { onclick: () => submit(text), dir: "auto" }, text));
  fill($("tour"), me.can_switch_user ? presets.map(step) : me.starters.map(starter));
  fill($("presets"), presets.map(({ label, text }) => el("button", { onclick: () => submit(text), title: text }, label)));
});

watch(["thread", "memories"], ({ thread, memories, me }) => {
  const [title, text] = WELCOMES[thread.private ? "private" : !me.can_switch_user ? "served" : memories?.total ? "known" : "first"];
  $("welcome-title").textContent = title;
  $("welcome-text").textContent = text;
  $("presets").hidden = !thread.exists || !$("presets").firstChild;
});

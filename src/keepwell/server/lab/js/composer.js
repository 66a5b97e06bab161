// The message box, the presets, and the tour on an empty thread.

import { $, el, fill } from "./dom.js";
import { send, stop } from "./run.js";
import { state, watch } from "./state.js";

const PRESETS = [
  { label: "State a preference", text: "I prefer window seats.", hint: "It lands in long-term memory." },
  { label: "Ask the refund policy", text: "What is the refund policy?", hint: "It searches the documents and cites them." },
  { label: "Do a sum", text: "What is 17% of 2350?", hint: "It runs code in a sandbox." },
  { label: "Ask for my preferences", text: "What are my preferences?", hint: "Press New thread first: it still knows." },
  { label: "Email the policy", text: "Email the refund policy to ana@example.com", hint: "Nothing is sent until you approve." },
];
const WELCOMES = {
  first: ["Watch an assistant remember.", "The thread is its short-term memory, and lasting facts go into long-term memory. You can see both, and make it forget."],
  known: ["A new thread. It still knows you.", "Short-term memory is empty again. Long-term memory carries over, and lights up when a reply draws on it."],
  private: ["A private thread.", "It reads no long-term memory, saves none, and is never searched later."],
};

const step = ({ label, text, hint }) =>
  el("li", {}, el("button", { onclick: () => send(text) }, el("b", {}, label), el("span.quote", {}, text), el("span.hint", {}, hint)));
const chip = ({ label, text }) => el("button", { onclick: () => send(text), title: text }, label);

fill($("tour"), PRESETS.map(step));
fill($("presets"), PRESETS.map(chip));

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = $("message").value.trim();
  if (!text || state.running) return;
  $("message").value = "";
  send(text);
};

$("message").onkeydown = (event) => {
  // Enter also confirms a word in an input method for Chinese or Japanese.
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
};

$("stop").onclick = stop;

watch(["running"], ({ running }) => {
  if (running && $("send") === document.activeElement) $("message").focus();
  for (const preset of $("presets").children) preset.disabled = running;
  $("send").hidden = running;
  $("stop").hidden = !running;
});

watch(["turns", "thread", "memories"], ({ turns, thread, memories }) => {
  const [title, text] = WELCOMES[thread.private ? "private" : memories.length ? "known" : "first"];
  $("welcome-title").textContent = title;
  $("welcome-text").textContent = text;
  $("presets").hidden = !turns.length;
  $("message").placeholder = thread.private ? "Private: nothing is remembered…" : "Tell it something, or ask…";
});

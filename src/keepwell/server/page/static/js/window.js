// The short-term panel: the open thread's window.

import { $, el, fill, plural } from "./dom.js";
import { icon } from "./icons.js";
import { watch } from "./state.js";

const SPEAKERS = { user: "you", assistant: "assistant", calling: "tool call", tool: "result" };

watch(["window", "cards", "inspect"], ({ window: { summary, messages }, cards }) => {
  const waits = cards.some(({ action }) => action.status === "pending");
  const line = ({ role, text }, index) => {
    const next = messages[index + 1];
    const kind = role === "assistant" && (next ? next.role === "tool" : waits) ? "calling" : role;
    return el(`div.line.${kind}`, {}, el("span.eyebrow", {}, SPEAKERS[kind]), el("p", { dir: "auto", title: text.slice(0, 1000) }, text));
  };
  const summarised = summary && el("div.line.summary", {}, el("span.eyebrow", {}, "summary of earlier messages"), el("p", {}, summary));
  const empty = !summary && !messages.length && el("p.empty", {}, icon("chat"), "Empty. It fills as you talk, and starts afresh with each thread.");
  fill($("window"), summarised, messages.map(line), empty).scrollTop = summary ? 0 : $("window").scrollHeight;
  $("short-count").textContent = messages.length || "";
  $("short-count").title = plural(messages.length, "message");
});

// The ways to forget on the page: a memory, a message, a topic, or what the model asks to. And why it said that.

import { all, segment } from "./api.js";
import { form, showDialog } from "./dialog.js";
import { $, el, when } from "./dom.js";
import { planEditor } from "./forget-plan.js";
import { iconButton } from "./icons.js";
import { remove } from "./removal.js";
import { slots } from "./slots.js";
import { state } from "./state.js";

const FORGOTTEN = "[forgotten]";
const ALSO_SEEN = "It could also read this thread, what its tools returned, and any past remarks that are listed above the reply.";

/** `target` is `{ memory }`, `{ text }` or `{ thread, position }`. `later` are memories to preview after it. */
async function preview(subject, target, later = []) {
  const plan = planEditor(target, { offersSimilar: true });
  await plan.load();
  async function submit() {
    const [next, ...rest] = [...plan.similarChosen(), ...later];
    const receipt = await remove("Forgotten", "POST", "forget", { ...target, ...plan.choice() });
    if (receipt && next) $("dialog").addEventListener("close", () => preview(next.text, { memory: next.id }, rest), { once: true });
  }
  showDialog("Forget this?", form([el("p.subject", { dir: "auto" }, subject), plan.view], { label: "Forget", danger: true, submit }));
}

/** A memory or, with no id, something that was said. */
export const previewForget = ({ id, text }) => preview(text, id ? { memory: id } : { text });

function askForTopic() {
  const input = el("input", { required: true, autofocus: true, dir: "auto", placeholder: "my interview at the bakery" });
  const content = [el("label.field", {}, "What should be forgotten?", input), el("p.fine", {}, "It need not be a saved memory. You see what would go before anything does.")];
  showDialog("Forget something you said", form(content, { label: "Preview", submit: () => previewForget({ text: input.value }) }));
}

async function showMemoriesSeen(reply) {
  const memories = await all(`threads/${segment(state.thread.id)}/messages/${reply.position}/memories`);
  const row = (memory) =>
    el(
      "li.row",
      {},
      el("div.grow", {}, el("p", { dir: "auto" }, memory.text), el("p.fine", {}, "Saved ", when(memory.created_at))),
      iconButton("trash", "Forget", () => previewForget(memory), { "aria-label": `Forget: ${memory.text}` }),
    );
  const lead = memories.length ? "It could see these memories when it wrote this reply:" : "It saw none of the memories that are held now.";
  showDialog("Why did it say that?", el("div.stack", {}, el("p", {}, lead), el("ul.stack", {}, memories.map(row)), el("p.fine", {}, ALSO_SEEN)));
}

function forgetButton(label, { text, position }) {
  return text !== FORGOTTEN && iconButton("trash", label, () => preview(text, { thread: state.thread.id, position }));
}

/** The card of `forget_memory` is the preview too. What is unticked becomes its argument `keep`. */
function cardEditor({ tool, args }) {
  if (tool !== "forget_memory") return;
  const start = { depth: args.depth ?? "statements", keep: args.keep ?? [] };
  const plan = planEditor({ memory: args.id_or_key.replace(/^[[ ]+|[\] ]+$/g, "") }, { ...start, otherwise: { text: args.id_or_key } });
  plan.load().catch(plan.fail);
  const edits = () => (JSON.stringify(plan.choice()) === JSON.stringify(start) ? undefined : { ...args, ...plan.choice() });
  return { view: [el("p.subject", { dir: "auto" }, args.id_or_key), plan.view], edits };
}

slots.messageTools.push((turn) => forgetButton("Forget this message", turn));
slots.replyTools.push((turn, reply) => [iconButton("spark", "Why did it say that?", () => showMemoriesSeen(reply)), forgetButton("Forget this reply", reply)]);
slots.cardEditors.push(cardEditor);
$("memory-tools").append(el("button.quiet", { onclick: askForTopic }, "Forget something…"));

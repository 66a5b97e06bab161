// The user's own earlier sentences that a turn was given. They are not saved, so they stand apart from memories.

import { api } from "./api.js";
import { toast } from "./dialog.js";
import { el, plural, when } from "./dom.js";
import { previewForget } from "./forget.js";
import { icon } from "./icons.js";
import { refresh } from "./refresh.js";
import { slots } from "./slots.js";
import { state } from "./state.js";
import { openThread } from "./thread.js";

async function save(mention) {
  const memory = await api("POST", "memories/mentions", mention);
  toast(memory.replaced_at ? "You have said otherwise since, so it is kept in that memory’s history." : "Saved to memory.");
  await refresh();
}

function row(mention) {
  const link = (label, onclick) => [" · ", el("button.link", { onclick }, label)];
  const tools = [
    link("Source", () => openThread(mention.thread, { position: mention.position })),
    link("Save", () => save(mention)),
    link("Forget", () => previewForget({ text: mention.text })),
  ];
  return el("li", {}, el("q", { dir: "auto" }, mention.text), el("p.fine", { role: "group", "aria-label": mention.text }, when(mention.at), tools));
}

// A turn's notes are drawn again when it changes, and a list that was open stays open.
const opened = new Set();

slots.turnNotes.push(({ mentions, position }) => {
  const place = `${state.thread.id} ${position}`;
  const ontoggle = ({ target }) => (target.open ? opened.add(place) : opened.delete(place));
  const summary = el("summary", {}, icon("chat"), `Recalled ${plural(mentions.length, "thing")} you said before`);
  return mentions.length && el("details.recall.mentions", { open: opened.has(place), ontoggle }, summary, el("ul", {}, mentions.map(row)));
});

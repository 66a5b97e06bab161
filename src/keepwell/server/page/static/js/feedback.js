// Thumbs up or down on a reply.

import { api, segment } from "./api.js";
import { closeDialog, form, showDialog, toast } from "./dialog.js";
import { el } from "./dom.js";
import { iconButton } from "./icons.js";
import { refresh } from "./refresh.js";
import { slots } from "./slots.js";
import { state } from "./state.js";

const LABELS = { up: "Good reply", down: "Bad reply" };
const SHARING = "This shares your message, this reply and your comment, under your name, with the administrators. They see nothing else of the thread.";

async function rate(part, rating) {
  const path = `threads/${segment(state.thread.id)}/messages/${part.position}/feedback`;
  if (part.rating === rating) {
    await api("DELETE", path);
    toast("Your feedback is withdrawn, and that exchange is no longer shared.");
    return refresh();
  }
  const comment = el("textarea", { rows: 3, maxlength: 2000, autofocus: true });
  async function submit() {
    await api("PUT", path, { rating, comment: comment.value });
    closeDialog();
    await refresh();
  }
  showDialog(LABELS[rating], form([el("label.field", {}, "Comment (optional)", comment), el("p.fine", {}, SHARING)], { label: "Share", submit }));
}

slots.replyTools.push((turn, part) =>
  Object.entries(LABELS).map(([rating, label]) =>
    iconButton(rating, label, () => rate(part, rating), { "aria-pressed": String(part.rating === rating), "data-focus": rating + part.position }),
  ),
);

// The page's one dialog, and its one place for errors that belong to no card.

import { $, el, fill } from "./dom.js";
import { icon } from "./icons.js";

export const closeDialog = () => $("dialog").close();

export function showDialog(title, ...content) {
  const close = el("button.quiet", { "aria-label": "Close", onclick: closeDialog }, icon("close"));
  fill($("dialog"), el("header", {}, el("h2", { id: "dialog-title" }, title), close), content);
  if (!$("dialog").open) $("dialog").showModal();
  ($("dialog").querySelector("[autofocus]") ?? close).focus();
}

/** A form that stays open, with the reason, if `submit` fails. */
export function form(content, { label, danger, submit }) {
  const error = el("p.error", { role: "alert" });
  const confirm = el(danger ? "button.danger" : "button.primary", {}, label);
  const cancel = el("button", { type: "button", onclick: closeDialog }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    await submit().catch((failure) => (error.textContent = failure.message));
    confirm.disabled = false;
  }
  return el("form.stack", { onsubmit }, content, error, el("footer", {}, cancel, confirm));
}

let toastTimer;

export function toast(message) {
  $("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), 6000);
}

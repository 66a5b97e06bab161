// The page's one dialog, and its one place for errors that belong to no card.

import { ApiError } from "./api.js";
import { el, fill } from "./dom.js";
import { icon } from "./icons.js";

const dialog = el("dialog", { id: "dialog", "aria-labelledby": "dialog-title" });
const toaster = el("p", { id: "toast", role: "alert" });
document.body.append(dialog, toaster);

dialog.onmousedown = ({ target, clientX: x, clientY: y }) => {
  const box = dialog.getBoundingClientRect();
  if (target === dialog && (x < box.left || x > box.right || y < box.top || y > box.bottom)) dialog.close();
};
// It may have shown something that is then forgotten.
dialog.onclose = () => dialog.open || fillDialog();

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError) event.preventDefault();
  if (event.reason.code !== "unauthorized") toast(event.reason.message);
});

export const closeDialog = () => dialog.close();
// Back leads to another thread, which the dialog is not about.
addEventListener("popstate", closeDialog);

function fillDialog(...content) {
  if (dialog.contains(toaster)) document.body.append(toaster);
  fill(dialog, content);
}

export function showDialog(title, ...content) {
  const close = el("button.quiet", { "aria-label": "Close", onclick: closeDialog }, icon("close"));
  fillDialog(el("header", {}, el("h2", { id: "dialog-title" }, title), close), content);
  if (!dialog.open) dialog.showModal();
  (dialog.querySelector("[autofocus]") ?? close).focus();
}

/** A form that stays open, with the reason, if `submit` fails. */
export function form(content, { label, danger, submit }) {
  const error = el("p.error", { role: "alert" });
  const confirm = el(danger ? "button.danger" : "button.primary", {}, label);
  const cancel = el("button", { type: "button", onclick: closeDialog }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    await (async () => submit())().catch((failure) => (error.textContent = failure.message));
    confirm.disabled = false;
  }
  return el("form.stack", { onsubmit }, content, error, el("footer", {}, cancel, confirm));
}

let toastTimer;

export function toast(message) {
  // All that is outside an open dialog lies under it, and is hidden from screen readers.
  if (dialog.open) dialog.append(toaster);
  toaster.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toaster.textContent = ""), 6000);
}

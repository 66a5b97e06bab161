// What a forget, a deletion or an erase will remove, and then what it did.

import { closeDialog, showDialog } from "./dialog.js";
import { el } from "./dom.js";
import { icon } from "./icons.js";

export function places(receipt) {
  const held = Object.entries(receipt.removed).filter(([, count]) => count);
  if (!held.length) return el("p.muted", {}, "Nothing was held.");
  const row = ([place, count]) => el("div", {}, el("dt", {}, place.replaceAll("_", " ")), el("dd", {}, String(count)));
  return el("dl.places", {}, held.map(row));
}

export function showReceipt(title, receipt, onclose) {
  const outcome = receipt.complete ? "Removed from these places:" : "Removed from these places. The rest follows shortly:";
  const done = el("button.primary", { autofocus: true, onclick: closeDialog }, "Done");
  showDialog(title, el("div.stack", {}, el("p.receipt", {}, icon("check"), outcome), places(receipt), el("footer", {}, done)));
  if (onclose) done.closest("dialog").addEventListener("close", onclose, { once: true });
}

// What a forget, a deletion or an erase did, what it still owes, and what it could not reach.

import { closeDialog, showDialog } from "./dialog.js";
import { el } from "./dom.js";
import { icon } from "./icons.js";

const PLACES = { history: "earlier wordings", checkpoints: "short-term memory" };

function places(receipt) {
  const held = Object.entries(receipt.removed).filter(([, count]) => count);
  if (!held.length) return el("p.muted", {}, "Nothing was held.");
  const row = ([place, count]) => el("div", {}, el("dt", {}, PLACES[place] ?? place.replaceAll("_", " ")), el("dd", {}, String(count)));
  return el("dl.places", {}, held.map(row));
}

function listed(title, reasons) {
  const lines = Object.values(reasons).map((text) => el("li", {}, text));
  return lines.length && el("section.limits", {}, el("h3", {}, title), el("ul", {}, lines));
}

export const limits = (receipt) => [listed("Still to be done", receipt.owed), listed("Out of reach", receipt.out_of_reach)];

export function showReceipt(title, receipt, onclose) {
  const outcome = receipt.complete ? "Removed from these places:" : "Removed from these places, but not finished:";
  const done = el("button.primary", { autofocus: true, onclick: closeDialog }, "Done");
  const heading = el("p.receipt", {}, icon(receipt.complete ? "check" : "history"), outcome);
  showDialog(title, el("div.stack", {}, heading, places(receipt), limits(receipt), el("footer", {}, done)));
  if (onclose) done.closest("dialog").addEventListener("close", onclose, { once: true });
}

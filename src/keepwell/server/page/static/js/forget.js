// Forgetting: a preview of what would go, and then a receipt.

import { api, segment } from "./api.js";
import { form, showDialog } from "./dialog.js";
import { el } from "./dom.js";
import { places, showReceipt } from "./receipts.js";
import { refresh } from "./refresh.js";

const path = (memory) => `memories/${segment(memory.id)}`;

export async function previewForget(memory) {
  const preview = await api("DELETE", `${path(memory)}?preview=true`);
  async function submit() {
    const receipt = await api("DELETE", path(memory));
    await refresh();
    showReceipt("Forgotten", receipt);
  }
  const sentences = preview.sentences.map((sentence) => el("li", {}, el("del", {}, sentence)));
  const content = [
    el("p.subject", {}, memory.text),
    el("p.muted", {}, "This cannot be undone. It will be removed from:"),
    places(preview),
    sentences.length && [el("p.muted", {}, "These sentences will go:"), el("ul.sentences", {}, sentences)],
  ];
  showDialog("Forget this?", form(content, { label: "Forget", danger: true, submit }));
}

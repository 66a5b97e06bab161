// Brings the user's history in from another assistant's export.

import { frames } from "./api.js";
import { closeDialog, form, showDialog } from "./dialog.js";
import { el } from "./dom.js";
import { refresh } from "./refresh.js";
import { slots } from "./slots.js";

const count = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;

function showReport({ threads, messages, memories, skipped }) {
  const reasons = Object.entries(skipped).map(([what, number]) => el("li", {}, `${what} (${number.toLocaleString()})`));
  showDialog(
    "Imported",
    el("p", {}, `${count(messages, "message")} in ${count(threads, "thread")}, and ${count(memories, "memory", "memories")}.`),
    reasons.length > 0 && [el("h3", {}, "Skipped"), el("ul", {}, reasons)],
    el("footer", {}, el("button.primary", { onclick: closeDialog, autofocus: true }, "Done")),
  );
}

function chooseFile() {
  const file = el("input", { type: "file", required: true, autofocus: true });
  const memories = el("input", { type: "checkbox", checked: true });
  const restore = el("input", { type: "checkbox" });
  const bar = el("progress", { hidden: true, "aria-label": "Import" });
  const status = el("p.muted", { role: "status" });

  async function submit() {
    const [chosen] = file.files;
    const query = new URLSearchParams({ name: chosen.name, memories: memories.checked, restore_forgotten: restore.checked });
    const stop = new AbortController();
    file.closest("dialog").addEventListener("close", () => stop.abort(), { once: true });
    bar.removeAttribute("value");
    bar.hidden = false;
    status.textContent = "Sending and checking the file. Closing this stops the import, and keeps what is done.";
    try {
      for await (const { step, done, total, report, error } of frames(`me/import?${query}`, chosen, stop.signal)) {
        if (error) throw new Error(error);
        if (report) showReport(report);
        else Object.assign(bar, { max: total, value: done }).ariaValueText = `${done} of ${total} ${step}`;
      }
    } finally {
      bar.hidden = true;
      status.textContent = "";
      refresh();
    }
  }

  const content = [
    el("p", {}, "Choose an export of ChatGPT, Claude, Open WebUI, mem0 or Keepwell, as you downloaded it. Nothing is added twice."),
    el("label.stack", {}, "File", file),
    el("label.row", {}, memories, "Also what it remembered about me"),
    el("label.row", {}, restore, "Also what I have deleted or forgotten here"),
    bar,
    status,
  ];
  showDialog("Import your history", form(content, { label: "Import", submit }));
}

slots.account.push(() =>
  el(
    "section.setting",
    {},
    el("h3", {}, "Your history"),
    el("p.muted", {}, "Bring conversations and memories from another assistant."),
    el("div.row", {}, el("button", { onclick: chooseFile }, "Import…")),
  ),
);

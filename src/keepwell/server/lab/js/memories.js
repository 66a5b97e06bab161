// The long-term panel, and all that can be done to a memory.

import { all, api, segment } from "./api.js";
import { closeDialog, form, showDialog } from "./dialog.js";
import { $, el, fill, when } from "./dom.js";
import { icon } from "./icons.js";
import { loadEverything, loadMemories } from "./load.js";
import { places, showReceipt } from "./receipts.js";
import { openThread } from "./run.js";
import { state, watch } from "./state.js";

const ORIGINS = {
  thread: "From a thread",
  extraction: "Noticed in a thread",
  import: "Imported",
  api: "Added directly",
  store: "Saved by an agent",
};
const SHOWN = 200;
const path = (memory) => `memories/${segment(memory.id)}`;

function origin({ source, created_at }) {
  const label = ORIGINS[source.kind];
  const onclick = () => (closeDialog(), openThread(source.thread));
  return el("p.fine", {}, source.thread ? el("button.link", { onclick }, label) : label, " · ", when(created_at));
}

function write(title, text, note, save) {
  const input = el("textarea", { rows: 3, required: true, autofocus: true }, text);
  async function submit() {
    await save(input.value);
    closeDialog();
    await loadMemories();
  }
  showDialog(title, form([el("label.field", {}, "Fact", input), el("p.fine", {}, note)], { label: "Save", submit }));
}

function edit(memory) {
  write("Edit memory", memory.text, "The old wording stays in its history.", (text) => api("PATCH", path(memory), { text }));
}

async function pin(memory) {
  await api("PATCH", path(memory), { pinned: !memory.pinned });
  await loadMemories();
}

async function showHistory(memory) {
  const older = await all(`${path(memory)}/history`);
  const version = (each) =>
    el("li", {}, el("span.eyebrow", {}, each === memory ? "current" : "replaced"), el("p", {}, each.text), origin(each));
  const note = !older.length && el("p.fine", {}, "It has not changed since it was saved.");
  showDialog("History", el("div.stack", {}, el("ol.versions", {}, [memory, ...older].map(version)), note));
}

async function previewForget(memory) {
  const preview = await api("DELETE", `${path(memory)}?preview=true`);
  async function submit() {
    const receipt = await api("DELETE", path(memory));
    await loadEverything();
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

function card(memory) {
  const [recalled, saved] = [state.recalled.has(memory.id), state.saved.has(memory.id)];
  const tool = (name, label, act) =>
    el(`button.quiet.${name}`, { "aria-label": label, title: label, "data-focus": name + memory.id, onclick: () => act(memory) }, icon(name));
  const badges = [
    recalled && el("span.badge.glow", {}, icon("spark"), "Recalled"),
    saved && !recalled && el("span.badge.good", {}, "Just saved"),
    memory.pinned && el("span.badge", { title: "Given to the model in every turn" }, "Pinned"),
    memory.key && el("code.badge", {}, memory.key),
    memory.expires_at && el("span.badge", {}, "Until ", when(memory.expires_at)),
  ];
  const tools = [
    tool("pin", memory.pinned ? "Unpin" : "Pin", pin),
    tool("edit", "Edit", edit),
    tool("history", "History", showHistory),
    tool("trash", "Forget", previewForget),
  ];
  return el(
    `li.memory.${recalled ? "recalled" : saved ? "saved" : ""}.${memory.pinned ? "pinned" : ""}`,
    {},
    el("div.badges", {}, badges),
    el("p.fact", { dir: "auto" }, memory.text),
    origin(memory),
    el("div.tools", { role: "group", "aria-label": memory.text }, tools),
  );
}

function draw() {
  const { memories, recalled, saved } = state;
  const filter = $("memory-filter");
  filter.hidden = memories.length < 8 && !filter.value;
  const wanted = filter.value.trim().toLowerCase();
  const rank = (memory) => (saved.has(memory.id) ? 0 : recalled.has(memory.id) ? 1 : 2);
  const found = memories
    .filter((memory) => `${memory.key ?? ""} ${memory.text}`.toLowerCase().includes(wanted))
    .sort((one, other) => rank(one) - rank(other) || new Date(other.created_at) - new Date(one.created_at));
  const nothing = wanted ? "No memory has those words." : "Nothing yet. Tell it a lasting fact, such as a preference or an allergy.";
  fill(
    $("memories"),
    found.slice(0, SHOWN).map(card),
    found.length > SHOWN && el("li.fine", {}, `${found.length - SHOWN} more. Filter to find them.`),
    !found.length && el("li.empty", {}, icon("layers"), nothing),
  );
  $("long-count").textContent = $("tab-count").textContent = memories.length || "";
}

$("memory-filter").oninput = draw;
$("add-memory").onclick = () =>
  write("Add a memory", "", "One lasting fact, such as “Prefers metric units”.", (text) => api("POST", "memories", { text }));
watch(["memories", "recalled", "saved"], draw);

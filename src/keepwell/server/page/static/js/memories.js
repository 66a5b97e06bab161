// "What it knows about me", and all that can be done to a memory.

import { all, api, segment } from "./api.js";
import { closeDialog, form, showDialog } from "./dialog.js";
import { $, el, sync, when } from "./dom.js";
import { previewForget } from "./forget.js";
import { icon, iconButton } from "./icons.js";
import { loader, refresh } from "./refresh.js";
import { state, watch } from "./state.js";
import { openThread } from "./thread.js";

const ORIGINS = {
  thread: "From a thread",
  extraction: "Noticed in a thread",
  import: "Imported",
  api: "Added directly",
  store: "Saved by an agent",
};
const TYPING_MS = 200;
const path = (memory) => `memories/${segment(memory.id)}`;

function origin({ source, said_at }) {
  const label = ORIGINS[source.kind] ?? "Saved";
  const onclick = () => (closeDialog(), openThread(source.thread, { position: source.position ?? undefined }));
  return el("p.fine", {}, source.thread ? el("button.link", { onclick }, label) : label, " · ", when(said_at));
}

function write(title, text, note, save) {
  const input = el("textarea", { rows: 3, required: true, autofocus: true }, text);
  async function submit() {
    await save(input.value);
    closeDialog();
    await refresh();
  }
  showDialog(title, form([el("label.field", {}, "Fact", input), el("p.fine", {}, note)], { label: "Save", submit }));
}

function edit(memory) {
  write("Edit memory", memory.text, "The old wording stays in its history.", (text) => api("PATCH", path(memory), { text }));
}

async function pin(memory) {
  await api("PATCH", path(memory), { pinned: !memory.pinned });
  await refresh();
}

async function showHistory(memory) {
  const older = await all(`${path(memory)}/history`);
  const version = (each) =>
    el("li", {}, el("span.eyebrow", {}, each === memory ? "current" : "replaced"), el("p", {}, each.text), origin(each));
  const note = !older.length && el("p.fine", {}, "It has not changed since it was saved.");
  showDialog("History", el("div.stack", {}, el("ol.versions", {}, [memory, ...older].map(version)), note));
}

function card(memory, recalled, saved) {
  const tool = (name, label, act) => iconButton(name, label, () => act(memory), { "data-focus": name + memory.id });
  const badges = [
    recalled && el("span.badge.glow", {}, icon("spark"), "Recalled"),
    saved && !recalled && el("span.badge.good", {}, "Just saved"),
    memory.pinned && el("span.badge", { title: "Given to the model in every turn" }, "Pinned"),
    memory.key && el("code.badge", {}, memory.key),
    memory.about && el("span.badge", {}, `About your ${memory.about}`),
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

const filter = $("memory-filter");
let typing;

const loadMemories = loader(async () => {
  if (state.showMemory || state.view === "mind") return { memories: await api("GET", `page/memories?q=${segment(filter.value)}`) };
});

function draw({ memories, turns }) {
  if (!memories) return;
  const [recalled, saved] = [turns.at(-1)?.recalled ?? [], (turns.at(-1)?.saved ?? []).filter(Boolean)];
  const among = (list, memory) => list.some(({ id }) => id === memory.id);
  // What the latest turn used comes first, even if it is too old to be among those listed.
  const listed = new Map([...(filter.value ? [] : [...saved, ...recalled]), ...memories.items].map((memory) => [memory.id, memory]));
  const entry = (memory) => {
    const data = [memory, among(recalled, memory), among(saved, memory)];
    return [memory.id, data, () => card(...data)];
  };
  const more = memories.found - memories.items.length;
  const nothing = filter.value ? "No memory has those words." : "Nothing yet. Tell it a lasting fact, such as a preference or an allergy.";
  sync($("memories"), [
    ...[...listed.values()].map(entry),
    more && ["more", more, () => el("li.fine", {}, `${more} more. Filter to find them.`)],
    !listed.size && ["nothing", nothing, () => el("li.empty", {}, icon("layers"), nothing)],
  ]);
  filter.hidden = memories.total < 8 && !filter.value;
  $("long-count").textContent = memories.total || "";
}

filter.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(loadMemories, TYPING_MS);
};
$("add-memory").onclick = () =>
  write("Add a memory", "", "One lasting fact, such as “Prefers metric units”.", (text) => api("POST", "memories", { text }));
watch(["memories", "turns"], draw);
watch(["showMemory", "view"], () => state.thread.id && loadMemories());

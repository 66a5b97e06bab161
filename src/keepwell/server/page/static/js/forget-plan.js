// The plan of a forget: its depth, and all that it would take, by thread, each with a tick box.

import { all, api } from "./api.js";
import { toolLabel } from "./calls.js";
import { el, fill, newId } from "./dom.js";
import { limits } from "./receipts.js";
import { state } from "./state.js";

const DEPTHS = {
  memory: ["Only the memory", "Conversations stay as they are, and it is not learned or recalled from them again."],
  statements: ["Also what states it", "The sentences that say it or reword it go too. A loose hint may stay."],
  derived: ["Also all that it shaped", "Everything that the assistant wrote while it could see this goes too, whatever it was about."],
};
const SPEAKERS = { user: "You", assistant: "Assistant" };
const NOTHING = "Nothing that is held states this. Try other words.";

function describe({ kind, role, rule, text }) {
  if (kind === "action") return ["Waiting action", `${toolLabel(text)} would be cancelled`];
  if (kind === "turn") return ["Whole reply", text || "Its tool calls"];
  if (kind === "memory") return [{ history: "Earlier wording", "same fact": "The same fact", derived: "Saved while it could see this" }[rule] ?? "Memory", text];
  return [SPEAKERS[role] ?? "Elsewhere, such as a tool’s text", text];
}

const tickBox = (label, text, attributes) =>
  el("li", {}, el("label", {}, el("input", { type: "checkbox", ...attributes }), el("span", {}, el("span.eyebrow", {}, label), el("span.text", { dir: "auto" }, text))));
const group = (title, rows) => el("fieldset", {}, el("legend", { dir: "auto" }, title), el("ul.sentences", {}, rows));

async function titlesFor(items) {
  const isListed = ({ thread }) => !thread || state.threads.some(({ id }) => id === thread);
  return new Map((items.every(isListed) ? state.threads : await all("threads")).map(({ id, title }) => [id, title]));
}

/** `otherwise` is the target if no memory has that name. `choice()` gives the depth, and the items to keep. */
export function planEditor(target, { depth = "statements", keep = [], otherwise, offersSimilar } = {}) {
  const [list, note, error] = [el("div.plan"), el("p.fine"), el("p.error", { role: "alert" })];
  const [kept, chosen, name] = [new Set(keep), new Set(), newId()];
  // What a kept turn holds is listed only while that turn is kept.
  const revealed = new Map();
  let [whole, titles, newest] = [null, null, 0];
  const fail = (failure) => (error.textContent = failure.message);
  const toggle = (set, id) => set.delete(id) || set.add(id);

  async function ask(spared) {
    try {
      return await api("POST", "forget", { ...target, depth, keep: spared, preview: true });
    } catch (failure) {
      if (!otherwise || target === otherwise || !["not_found", "invalid_input"].includes(failure.code)) throw failure;
      target = otherwise;
      return ask(spared);
    }
  }

  /** Keeping one item can spare its copies, so the server is asked again. The ticks are always its plan. */
  async function load() {
    const mine = ++newest;
    list.setAttribute("aria-busy", true);
    const everything = whole ?? (await ask([]));
    const planned = kept.size ? await ask([...kept]) : everything;
    const found = whole ? titles : await titlesFor(everything.items);
    if (mine !== newest) return;
    [whole, titles, error.textContent] = [everything, found, ""];
    list.removeAttribute("aria-busy");
    draw(planned);
  }

  function tick(item) {
    kept.delete(item.text) || toggle(kept, item.id);
    if (!kept.has(item.id) && !revealed.has(item.id)) revealed.forEach(({ id, thread }) => thread === item.thread && kept.delete(id));
    load().catch(fail);
  }

  function draw(planned) {
    const going = new Set(planned.items.map(({ id }) => id));
    const groups = new Map();
    const held = [...revealed.values()].filter(({ id }) => kept.has(id));
    for (const item of new Map([...whole.items, ...planned.items, ...held].map((each) => [each.id, each])).values()) {
      if (!whole.items.some(({ id }) => id === item.id)) revealed.set(item.id, item);
      const onchange = () => tick(item);
      const follows = !going.has(item.id) && !kept.has(item.id) && !kept.has(item.text);
      const key = item.kind === "memory" ? "" : `in ${item.thread ?? ""}`;
      const title = !key ? "Memories" : item.thread ? `In “${titles.get(item.thread) || item.thread}”` : "Outside any thread";
      if (!groups.has(key)) groups.set(key, [title, []]);
      groups.get(key)[1].push(tickBox(...describe(item), { checked: going.has(item.id), disabled: follows, onchange, "data-focus": item.id }));
    }
    const offer = ({ id, text }) => tickBox("Forget this next", text, { checked: chosen.has(id), onchange: () => toggle(chosen, id) });
    const stay = "These memories stay, and may give it away";
    fill(
      list,
      el("p.muted", {}, groups.size ? "What is ticked goes, and cannot be brought back. Untick anything to keep it." : depth === "memory" ? "No saved memory holds this." : NOTHING),
      [...groups.values()].map((each) => group(...each)),
      whole.similar.length && group(stay, whole.similar.map(offersSimilar ? offer : ({ text }) => el("li", { dir: "auto" }, text))),
      limits(planned),
    );
  }

  function chooseDepth(value) {
    [depth, whole, note.textContent] = [value, null, DEPTHS[value][1]];
    kept.clear();
    revealed.clear();
    // The ticks of another depth must not be taken for this one's.
    fill(list, el("p.muted", { role: "status" }, "Looking…"));
    load().catch(fail);
  }

  const radio = ([value, [label]]) => el("label", {}, el("input", { type: "radio", name, checked: value === depth, onchange: () => chooseDepth(value) }), label);
  note.textContent = DEPTHS[depth]?.[1];
  return {
    view: el("div.stack", {}, el("div", {}, el("fieldset.choices", { "aria-label": "How much to forget" }, Object.entries(DEPTHS).map(radio)), note), list, error),
    load,
    fail,
    similarChosen: () => whole?.similar.filter(({ id }) => chosen.has(id)) ?? [],
    choice() {
      if (!whole) throw new Error("Wait until the preview is shown.");
      return { depth, keep: [...kept] };
    },
  };
}

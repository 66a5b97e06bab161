// What surrounds the chat: the title, the panels that are open, and a phone's tabs.

import { $, announce, el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { state, update, watch } from "./state.js";

const isLab = () => state.me.can_switch_user;

for (const node of document.querySelectorAll("[data-icon]")) node.prepend(icon(node.dataset.icon));
for (const tab of $("tabs").children) tab.onclick = () => update({ view: tab.dataset.view });

for (const [id, panel] of [["inspect", "inspect"], ["show-memory", "showMemory"]]) {
  $(id).onclick = () => {
    update({ [panel]: !state[panel] });
    sessionStorage[panel] = state[panel];
  };
  watch(["me"], () => update({ [panel]: JSON.parse(sessionStorage[panel] ?? isLab()) }));
  watch([panel], () => {
    $(id).setAttribute("aria-pressed", state[panel]);
    $("app").classList.toggle(id, state[panel]);
  });
}

watch(["view"], ({ view }) => {
  $("app").dataset.view = view;
  for (const tab of $("tabs").children) tab.setAttribute("aria-pressed", tab.dataset.view === view);
});

watch(["me"], ({ me }) => {
  fill($("title"), me.title, isLab() && el("span.wide", {}, " Memory Lab"));
  if (isLab()) $("long-title").textContent = "Long-term";
  fill($("model"), "Model: ", me.model);
  const [notice, ...remedy] = (me.model_notice ?? "").split(/(?<=\.) /);
  fill($("model-notice"), el("summary", {}, notice), el("p", {}, remedy.join(" "))).hidden = !notice;
});

// Until its thread is known, the page takes no message.
watch(["thread"], ({ thread, me }) => {
  const wasHidden = $("app").hidden;
  $("app").hidden = false;
  $("app").classList.toggle("private", thread.private);
  $("thread-title").textContent = thread.title || "New thread";
  // The browser's history keeps a page's title, and no forget reaches it.
  document.title = isLab() ? `${me.title} Memory Lab` : me.title;
  if (wasHidden && matchMedia("(pointer: fine)").matches) $("message").focus();
});

// The last reply that was read out may since have been forgotten.
watch(["turns"], () => announce(""));
watch(["offline"], ({ offline }) => ($("offline").hidden = !offline));

// Memories that may repeat or contradict each other. Nothing changes until the user chooses.

import { api, segment } from "./api.js";
import { closeDialog, showDialog, toast } from "./dialog.js";
import { $, el, fill, plural, when } from "./dom.js";
import { icon } from "./icons.js";
import { loader, refresh } from "./refresh.js";
import { state, watch } from "./state.js";

const QUESTIONS = { repeat: "Do these say the same?", conflict: "Which is true now?" };
const opener = el("button.quiet", { id: "review", hidden: true, onclick: offerNext });
$("memories").before(opener);

const loadPairs = loader(async () => {
  if (state.showMemory || state.view === "mind") return { pairs: (await api("GET", "memories/review?limit=100")).items };
});

function offerNext() {
  const [pair] = state.pairs;
  if (!pair) return closeDialog();
  async function keep(which) {
    // It may have been settled in another tab. Either way, the next one is due.
    await api("POST", `memories/review/${segment(pair.id)}`, { keep: which }).catch((error) => toast(error.message));
    await refresh();
    offerNext();
  }
  const choice = (which) => el("button", { onclick: () => keep(which) }, which === "both" ? "Keep both" : `Keep the ${which}`);
  const side = (which) => el("div", {}, el("p.fine", {}, `The ${which}, said `, when(pair[which].said_at)), el("p.subject", { dir: "auto" }, pair[which].text));
  const note = el("p.fine", {}, "One that you do not keep moves to the other’s history.");
  showDialog(QUESTIONS[pair.kind], el("div.stack", {}, side("older"), side("newer"), note, el("footer", {}, ["both", "older", "newer"].map(choice))));
}

watch(["pairs"], ({ pairs }) => {
  opener.hidden = !pairs.length;
  fill(opener, icon("alert"), `Review ${plural(pairs.length, "pair")} of similar memories`);
});
watch(["showMemory", "view"], () => state.thread.id && loadPairs());

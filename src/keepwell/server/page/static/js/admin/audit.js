// The audit log.

import { argumentList, toolLabel, visible } from "../calls.js";
import { el } from "../dom.js";
import { statusBadge } from "./actions.js";
import { box, moment, paged, table, twoLines, words } from "./parts.js";

function what({ event, tool, target, details }) {
  const line = twoLines(words(event), [tool && toolLabel(tool), target].filter(Boolean).join(" · "));
  return [line, details && el("details", {}, el("summary.fine", {}, "Details"), argumentList(details))];
}

const columns = (who) => [
  ["Event", what],
  ["Status", ({ status }) => status && statusBadge(status)],
  ["By", ({ actor, service }) => [el("div", {}, actor ? who(actor) : el("span.muted", {}, "The system")), service && el("div.fine", {}, `Service token ${visible(service)}`)]],
  ["Concerning", ({ subject }) => subject && who(subject)],
  ["When", ({ at }) => moment(at)],
];

function draw() {
  const list = paged("audit", (items, who) => table(columns(who), items), "No entries.");
  const onchange = ({ target }) => list.filter({ user: target.value.trim() });
  return box("Newest first", el("input", { type: "search", "aria-label": "Only the user with this id", placeholder: "A user’s id, then Enter", onchange }), list);
}

export const audit = { id: "audit", title: "Audit log", symbol: "history", summary: "Who did what, and when. Someone who has been erased is shown by a code.", draw };

// The administrators' page: one section at a time, named by the address's fragment.

import "../theme.js";
import { $, el, fill } from "../dom.js";
import { icon } from "../icons.js";
import { signedIn, signOut } from "../sign-in.js";
import { state } from "../state.js";
import { actions } from "./actions.js";
import { audit } from "./audit.js";
import { cost } from "./cost.js";
import { documents } from "./documents.js";
import { people } from "./people.js";
import { quality } from "./quality.js";

const SECTIONS = [documents, quality, cost, people, actions, audit];

function show() {
  const chosen = SECTIONS.find(({ id }) => location.hash === `#${id}`) ?? SECTIONS[0];
  const link = ({ id, title, symbol }) => el("a", { href: `#${id}`, "aria-current": id === chosen.id && "page", "data-focus": id }, icon(symbol), title);
  document.title = `${chosen.title} · Administration`;
  fill($("sections"), SECTIONS.map(link));
  fill($("section"), el("header", {}, el("h2", {}, chosen.title), el("p.muted", {}, chosen.summary)), chosen.draw());
}

await signedIn();
$("who").textContent = state.me.name ?? state.me.user;
$("sign-out").onclick = signOut;
$("sections").hidden = !state.me.admin;
$("console").hidden = false;
if (state.me.admin) {
  addEventListener("hashchange", show);
  show();
} else {
  fill($("section"), el("p.empty", {}, icon("lock"), "This page is for administrators. If you should be one, ask whoever runs this assistant."));
}

// Finding a person, and exporting, signing out or erasing them.

import { api, download, segment } from "../api.js";
import { closeDialog, form, showDialog, toast } from "../dialog.js";
import { el, plural, when } from "../dom.js";
import { remove } from "../removal.js";
import { box, field, figures, number, paged, table, twoLines } from "./parts.js";

const TYPING_MS = 200;

const address = ({ id }) => `admin/users/${segment(id)}`;
const nameOf = ({ id, name }) => name ?? id;

function confirmErase(person, list) {
  const typed = el("input", { required: true, autofocus: true, autocomplete: "off", autocapitalize: "off" });
  async function submit() {
    if (typed.value.trim().toLowerCase() !== "erase") throw new Error("Type the word erase to go on.");
    await remove(`Erased ${nameOf(person)}`, "DELETE", address(person));
    list.load();
  }
  const content = [
    el("p.subject", {}, [person.name, person.email, person.id].filter(Boolean).join("\n")),
    el("p", {}, "Every memory, thread and action of theirs goes for good, and their sign-ins end."),
    field("Type erase to confirm", typed),
  ];
  showDialog("Erase this person?", form(content, { label: "Erase", danger: true, submit }));
}

function confirmRevoke(person) {
  async function submit() {
    const { revoked } = await api("DELETE", `${address(person)}/tokens`);
    closeDialog();
    toast(`Ended ${plural(revoked, "token or sign-in", "tokens and sign-ins")}.`);
  }
  const warning = el("p", {}, `Every token and sign-in of ${nameOf(person)} ends now. To stop them signing in again, disable their company account.`);
  showDialog("Revoke their tokens?", form(warning, { label: "Revoke", danger: true, submit }));
}

async function showPerson(found, list) {
  const person = await api("GET", address(found));
  const { held, usage, tokens } = person;
  const token = ({ id, name, groups, expires_at }) =>
    el("li", {}, twoLines(name ?? id, [groups.length > 0 && `${groups.join(", ")} · `, expires_at ? ["Expires ", when(expires_at)] : "Never expires"]));
  const content = el(
    "div.stack",
    {},
    el("p.muted", {}, [...new Set([person.email, person.id])].filter(Boolean).join(" · ")),
    figures({ Threads: number(held.threads), Memories: number(held.memories), Actions: number(held.actions), "Model calls": number(usage.model_calls) }),
    tokens.length > 0 && [el("h3", {}, "Tokens"), el("ul.stack", {}, tokens.map(token))],
    el("p.fine", {}, "An export holds their conversations. The audit log records that you made it."),
    el(
      "footer",
      {},
      el("button", { onclick: () => download(`${address(person)}/export`, `export-${person.id}.json`) }, "Export"),
      el("button", { onclick: () => confirmRevoke(person) }, "Revoke tokens…"),
      el("button", { onclick: () => confirmErase(person, list) }, "Erase…"),
    ),
  );
  showDialog(nameOf(person), content);
}

function draw() {
  const columns = [
    ["Person", (person) => twoLines(el("button.link", { onclick: () => showPerson(person, list) }, nameOf(person)), person.name && person.id)],
    ["Email", (person) => person.email],
    ["Last company sign-in", (person) => person.signed_in_at && when(person.signed_in_at)],
  ];
  const list = paged("users", (items) => table(columns, items), "Nobody matches.");
  let timer;
  function oninput({ target }) {
    clearTimeout(timer);
    timer = setTimeout(() => list.filter({ q: target.value }), TYPING_MS);
  }
  return box("Everyone on whom anything is held", el("input", { type: "search", "aria-label": "Find a person", placeholder: "Name, email or id", oninput }), list);
}

export const people = { id: "people", title: "People", symbol: "user", summary: "Export or erase what is held on someone, or end their sign-ins.", draw };

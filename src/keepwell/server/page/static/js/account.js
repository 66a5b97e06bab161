// The account's dialog: the theme, the lab's user switcher, export, erase and signing out.

import { api, download } from "./api.js";
import { form, showDialog } from "./dialog.js";
import { $, el } from "./dom.js";
import { remove } from "./removal.js";
import { signOut, startAfresh } from "./sign-in.js";
import { fromSlot } from "./slots.js";
import { state, watch } from "./state.js";
import { themeChooser } from "./theme.js";

function switcher() {
  const known = [...new Set([...JSON.parse(localStorage.users ?? "[]"), state.me.user, "lena"])];
  async function switchTo(user) {
    await api("PUT", "session/user", { user });
    localStorage.users = JSON.stringify([...new Set([...known, user])].slice(-8));
    startAfresh();
  }
  const input = el("input", { required: true, "aria-label": "Another user's id", placeholder: "Any other id" });
  const others = known.filter((user) => user !== state.me.user);
  return el(
    "form.setting",
    { onsubmit: (event) => (event.preventDefault(), switchTo(input.value)) },
    el("h3", {}, "Switch user"),
    el("p.muted", {}, "Each user has their own memory, threads and actions. Only the lab can switch."),
    el("div.row", {}, others.map((user) => el("button", { type: "button", onclick: () => switchTo(user) }, user)), input, el("button", {}, "Switch")),
  );
}

function confirmErase() {
  const submit = () => remove("Erased", "DELETE", "me");
  const warning = el("p", {}, `Every memory, thread and action of ${state.me.name ?? state.me.user} goes for good.`);
  showDialog("Erase everything?", form(warning, { label: "Erase", danger: true, submit }));
}

$("account").onclick = () => {
  const data = el(
    "section.setting",
    {},
    el("h3", {}, "Your data"),
    el("p.muted", {}, "Download all that is held on you, or erase it."),
    el(
      "div.row",
      {},
      el("button", { onclick: () => download("me/export", "keepwell-export.json") }, "Export"),
      el("button", { onclick: confirmErase }, "Erase everything…"),
    ),
  );
  const { name, email, user, admin, can_switch_user } = state.me;
  showDialog(
    `Signed in as ${name ?? user}`,
    email && el("p.muted", {}, email),
    can_switch_user && switcher(),
    el("section.setting", {}, el("h3", {}, "Appearance"), themeChooser()),
    data,
    fromSlot("account"),
    el("footer", {}, admin && el("a.button", { href: "admin" }, "Administration"), el("button", { onclick: signOut }, "Sign out")),
  );
};

watch(["me"], ({ me }) => {
  $("user-name").textContent = me.name ?? me.user;
  $("account").setAttribute("aria-label", `Account: ${me.name ?? me.user}`);
});

// Signing in and out, the lab's user switcher, export and erase.

import { api, request } from "./api.js";
import { form, showDialog } from "./dialog.js";
import { $, el, fill } from "./dom.js";
import { showReceipt } from "./receipts.js";
import { state, watch } from "./state.js";

/** A fresh page holds nothing of the last user. */
function startAfresh() {
  history.replaceState(null, "", location.pathname);
  location.reload();
}

addEventListener("user-changed", startAfresh);

addEventListener("signed-out", () => {
  if (state.me) return location.reload();
  $("door").hidden = false;
  $("token").focus();
  if (location.hash === "#spent-link") {
    $("sign-in-error").textContent = "That link was already used, or has expired. Restart keepwell lab for a new one.";
  }
});

$("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  const token = $("token").value.replace(/[^\x21-\x7e]/g, "");
  try {
    await api("POST", "session", undefined, { headers: { Authorization: `Bearer ${token}` } });
    location.reload();
  } catch (error) {
    $("sign-in-error").textContent = error.message;
  }
};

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
  const submit = async () => showReceipt("Erased", await api("DELETE", "me"), startAfresh);
  const warning = el("p", {}, `Every memory, thread and action of ${state.me.user} goes for good.`);
  showDialog("Erase everything?", form(warning, { label: "Erase", danger: true, submit }));
}

/** A plain link could not say whose data it expects. */
async function download() {
  const href = URL.createObjectURL(await (await request("GET", "me/export")).blob());
  el("a", { href, download: "keepwell-export.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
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
      el("button", { onclick: download }, "Export"),
      el("button", { onclick: confirmErase }, "Erase everything…"),
    ),
  );
  const signOut = el("button", { onclick: () => api("DELETE", "session").then(startAfresh) }, "Sign out");
  showDialog(`Signed in as ${state.me.user}`, state.me.can_switch_user && switcher(), data, el("footer", {}, signOut));
};

watch(["me"], ({ me }) => {
  $("user-name").textContent = me.user;
  $("account").setAttribute("aria-label", `Account: ${me.user}`);
  fill($("model"), el("span.wide", {}, "Model: "), me.model);
  const [notice, ...remedy] = (me.model_notice ?? "").split(/(?<=\.) /);
  fill($("model-notice"), el("summary", {}, notice), el("p", {}, remedy.join(" "))).hidden = !notice;
  $("model-notice").open = matchMedia("(min-width: 941px)").matches;
});

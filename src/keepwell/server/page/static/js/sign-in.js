// Signing in and out.

import { api } from "./api.js";
import { closeDialog, toast } from "./dialog.js";
import { $, el } from "./dom.js";
import { state, update } from "./state.js";

const RETRY_MS = 2000;
const FAILURES = {
  took_too_long: "That sign-in took too long, or began in another browser. Try again.",
  access_denied: "Your company’s sign-in did not let you in. If it should, ask your IT team for access.",
  too_many_groups: "You are in more groups than your company’s sign-in can list. Tell whoever runs this assistant.",
  identity_provider_error: "Your company’s sign-in failed. Try again, and if it keeps failing, tell whoever runs this assistant.",
};
const OTHER_FAILURE = "You could not be signed in. Tell whoever runs this assistant.";
let door;

/** A fresh page holds nothing of the last user. */
export function startAfresh() {
  sessionStorage.clear();
  history.replaceState(null, "", location.pathname);
  location.reload();
}

export const signOut = () => api("DELETE", "session").then(startAfresh);

/** Resolves once `state.me` is known. Until then the page shows the sign-in screen, or keeps trying. */
export async function signedIn() {
  for (;;) {
    try {
      update({ me: await api("GET", "me") });
      return (sessionStorage.signedIn = true);
    } catch (error) {
      if (error.code === "unauthorized") return new Promise(() => {});
      toast(error.message);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

function reason() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("spent-link")) return "That link was already used, or has expired. Restart keepwell lab for a new one.";
  if (given.has("sign-in-failed")) return Object.hasOwn(FAILURES, given.get("sign-in-failed")) ? FAILURES[given.get("sign-in-failed")] : OTHER_FAILURE;
  return sessionStorage.signedIn && "Your sign-in has expired. Sign in again to go on where you were.";
}

function tokenForm(error, isOnlyWay) {
  const input = el("input", { id: "token", type: "password", autocomplete: "off", required: true });
  async function onsubmit(event) {
    event.preventDefault();
    const headers = { Authorization: `Bearer ${input.value.replace(/[^\x21-\x7e]/g, "")}` };
    await api("POST", "session", undefined, { headers }).then(
      () => location.reload(),
      (failure) => (error.textContent = failure.message),
    );
  }
  return el("form.stack", { onsubmit }, el("label.field", {}, "Token", input), el(isOnlyWay ? "button.primary" : "button", {}, isOnlyWay ? "Sign in" : "Use this token"));
}

async function showDoor() {
  const { title, oidc } = await (await fetch("sign-in/options")).json();
  const error = el("p.error", { id: "sign-in-error", role: "alert" }, reason());
  if (/^#(spent-link|sign-in-failed)/.test(location.hash)) history.replaceState(null, "", location.pathname);
  const back = new URLSearchParams({ page: location.pathname.split("/").pop(), next: location.hash.slice(1) });
  const ways = oidc
    ? [
        el("a.button.primary", { href: `oidc/start?${back}` }, "Sign in with your company account"),
        el("details", {}, el("summary.fine", {}, "Use a token instead"), tokenForm(error, false)),
      ]
    : [el("p.muted", {}, "Paste the token that you were given, or follow your sign-in link."), tokenForm(error, true)];
  const logo = el("img", { src: "static/icon.svg", alt: "", width: 44, height: 44 });
  document.title = title;
  closeDialog();
  document.body.prepend(el("main", { id: "door" }, el("div", { id: "sign-in" }, logo, el("h1", {}, `Sign in to ${title}`), error, ways)));
  $("door").querySelector("a, input").focus();
}

addEventListener("user-changed", startAfresh);
// A reload drops what was on the screen. The address and the draft stay. An erase shows its receipt first.
addEventListener("signed-out", () => (state.me ? sessionStorage.removal || location.reload() : (door ??= showDoor())));

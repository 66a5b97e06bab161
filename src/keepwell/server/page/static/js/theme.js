// Light or dark. It follows the system until the user chooses.

import { el } from "./dom.js";

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";

export function themeChooser() {
  const choice = ([value, label]) => {
    const onchange = () => (root.dataset.theme = localStorage.theme = value);
    return el("label", {}, el("input", { type: "radio", name: "theme", checked: root.dataset.theme === value, onchange }), label);
  };
  const choices = [["", "System"], ["light", "Light"], ["dark", "Dark"]];
  return el("div.choices", { role: "radiogroup", "aria-label": "Theme" }, choices.map(choice));
}

// All of the page is built from elements and text nodes. No string is ever parsed as HTML.

export const $ = (id) => document.getElementById(id);

/** `el("button.primary", { onclick }, "Save")`. Children that are null, false or "" are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

/** Replaces a node's children. Focus returns to the element with the same `data-focus`. */
export function fill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.focus;
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (focused) node.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus();
  return node;
}

export const plural = (count, word, many = `${word}s`) => `${count} ${count === 1 ? word : many}`;

export function when(iso) {
  const moment = new Date(iso);
  const today = moment.toDateString() === new Date().toDateString();
  const text = moment.toLocaleString([], today ? { timeStyle: "short" } : { dateStyle: "medium" });
  return el("time", { datetime: iso, title: moment.toLocaleString() }, text);
}

/** `crypto.randomUUID` is missing on plain HTTP beyond localhost. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function announce(text) {
  $("announcer").textContent = text;
}

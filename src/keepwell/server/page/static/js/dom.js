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
  if (focused) refocus(node, focused);
  return node;
}

const drawn = new WeakMap();

/**
 * Makes a node's children those of `entries`, each `[key, data, build, patch]`, and touches only what changed.
 * A child is built again when its data differs. `patch`, if given, is called with it every time.
 */
export function sync(parent, entries) {
  const [before, after] = [drawn.get(parent) ?? new Map(), new Map()];
  const focused = parent.contains(document.activeElement) && document.activeElement;
  for (const [key, data, build, patch] of entries.filter(Boolean)) {
    const [old, json] = [before.get(key), JSON.stringify(data)];
    after.set(key, old && old.json === json ? old : { json, node: build() });
    patch?.(after.get(key).node);
  }
  for (const [key, old] of before) if (after.get(key) !== old) old.node.remove();
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, after);
  if (focused?.dataset?.focus && focused !== document.activeElement) refocus(parent, focused.dataset.focus);
  return parent;
}

const refocus = (node, name) => node.querySelector(`[data-focus="${CSS.escape(name)}"]`)?.focus({ preventScroll: true });

export const plural = (count, word, many = `${word}s`) => `${count} ${count === 1 ? word : many}`;

export const moment = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function when(iso) {
  const at = new Date(iso);
  const today = at.toDateString() === new Date().toDateString();
  const text = at.toLocaleString([], today ? { timeStyle: "short" } : { dateStyle: "medium" });
  return el("time", { datetime: iso, title: at.toLocaleString() }, text);
}

/** `crypto.randomUUID` is missing on plain HTTP beyond localhost. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function announce(text) {
  $("announcer").textContent = text;
}

// Markdown that the server has parsed, and the citations in it.

import { api } from "./api.js";
import { showDialog, toast } from "./dialog.js";
import { el, sync } from "./dom.js";
import { icon, iconButton } from "./icons.js";

export async function copy(text) {
  // Browsers offer no clipboard on plain HTTP beyond localhost.
  if (!navigator.clipboard) return showDialog("Copy", el("textarea", { readonly: true, autofocus: true, "aria-label": "Text to copy", onfocus: ({ target }) => target.select() }, text));
  await navigator.clipboard.writeText(text);
  toast("Copied.");
}

const hasCitation = (tree) => JSON.stringify(tree).includes('["cite"');

function citations(written, sources) {
  const numbers = written.match(/\d+/g);
  if (!numbers.every((number) => sources[number - 1])) return written;
  const cite = (number) => {
    const source = sources[number - 1];
    return el("button.cite", { onclick: () => showPassage(source), "aria-label": `Source ${number}: ${source.title}` }, number);
  };
  return el("span.cites", {}, numbers.map(cite));
}

function nodeOf(tree, sources) {
  if (typeof tree === "string") return tree;
  const [tag, attributes, ...children] = tree;
  if (tag === "cite") return citations(children[0], sources);
  const inner = children.map((child) => nodeOf(child, sources));
  if (tag === "a") return el("a", { ...attributes, target: "_blank", rel: "noopener noreferrer" }, inner);
  if (tag === "pre") return el("div.code", {}, el("pre", { tabindex: 0, dir: "ltr" }, inner), iconButton("copy", "Copy the code", () => copy(children[0])));
  if (tag === "table") return el("div.table", { tabindex: 0 }, el("table", {}, inner));
  return el(tag, attributes, inner);
}

/** Draws only the blocks that changed, so a selection in the others survives while text streams. */
export function drawProse(node, blocks, sources = []) {
  const texts = sources.map((source) => source.text);
  return sync(node, blocks.map((block, index) => [index, [block, hasCitation(block) && texts], () => nodeOf(block, sources)]));
}

async function showPassage(source) {
  const place = [source.section, source.page && `page ${source.page}`].filter(Boolean).join(", ");
  const passage = drawProse(el("div.prose.passage", { dir: "auto" }), await api("POST", "page/markdown", { text: source.text }));
  const link = source.url && el("a.button", { href: source.url, target: "_blank", rel: "noopener noreferrer" }, icon("link"), "Open the document");
  showDialog(source.title, el("div.stack", {}, place && el("p.eyebrow", {}, place), passage, el("footer", {}, el("p.fine.grow", {}, source.location), link)));
}

/** A search finds passages that a reply may not rest on. Unless it cites one, they are not called its sources. */
export function sourceList(sources, blocks) {
  const button = (source, index) =>
    el(
      "button",
      { onclick: () => showPassage(source), title: source.title },
      el("b", {}, String(index + 1)),
      el("span", {}, source.section ? `${source.title} › ${source.section}` : source.title),
    );
  const caption = !hasCitation(blocks) && el("p.fine", {}, "Passages that it looked at:");
  return el("div.sources", { role: "group", "aria-label": "Sources" }, caption, sources.map(button));
}

// The Markdown that models write, as elements. HTML in it stays text, and an image is only ever a link.

import { el } from "./dom.js";

const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*_[\]()#|<>!.~-])/,
    /(?<ticks>`{1,3})(?<code>[^`]{1,2000})\k<ticks>/,
    /\*\*(?<strong>\S.{0,500}?)\*\*(?!\*)/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_](?:[^*_\n]{0,500}[^\s*_])?)\k<mark>(?!\w)/,
    /(?<image>!?)\[(?<label>[^[\]\n]{0,500})\]\((?<url>(?:[^\s()]|\([^\s()]{0,100}\)){1,2000})\)/,
    /\[(?<number>\d{1,3})\]/,
    /(?<bare>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)"'])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
const FENCE = /^\s{0,8}(`{3,}|~{3,})/;
const ITEM = /^(\s{0,20})(?:[-*+]|(\d{1,9})[.)]) +(.*)/;
const HEADING = /^#{1,6} +(.*)/;
const RULE = /^(-{3,}|\*{3,})$/;
const TABLE_RULE = /^[\s|:-]+$/;
const MAX_DEPTH = 6;

/** `cite(number)` gives the element for a citation such as [1], or nothing to leave it as text. */
export function markdown(text, cite = () => null) {
  return blocks(text.split("\n"), cite, 0);
}

function blocks(lines, cite, depth) {
  if (depth > MAX_DEPTH) return [lines.join("\n")];
  const nodes = [];
  let at = 0;
  const take = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const startsTable = () => lines[at].includes("|") && lines[at + 1]?.includes("|") && TABLE_RULE.test(lines[at + 1]);
  while (at < lines.length) {
    const line = lines[at];
    let found;
    if (!line.trim()) {
      at++;
    } else if ((found = line.match(FENCE))) {
      at++;
      nodes.push(el("pre", {}, take((next) => !next.trimStart().startsWith(found[1])).join("\n")));
      at++;
    } else if ((found = line.match(HEADING))) {
      nodes.push(el("h3", {}, inline(found[1], cite)));
      at++;
    } else if (RULE.test(line)) {
      nodes.push(el("hr"));
      at++;
    } else if (line.startsWith(">")) {
      const quoted = take((next) => next.startsWith(">")).map((next) => next.replace(/^> ?/, ""));
      nodes.push(el("blockquote", {}, blocks(quoted, cite, depth + 1)));
    } else if (ITEM.test(line)) {
      nodes.push(list(take((next) => ITEM.test(next) || /^\s+\S/.test(next)), cite, depth));
    } else if (startsTable()) {
      nodes.push(table(take((next) => next.includes("|")), cite));
    } else {
      const opensBlock = (next) => [FENCE, ITEM, HEADING, RULE, /^>/].some((pattern) => pattern.test(next));
      nodes.push(el("p", {}, inline(take((next) => next.trim() && !opensBlock(next) && !startsTable()).join("\n"), cite)));
    }
  }
  return nodes;
}

function list(lines, cite, depth) {
  const [, indent, start] = lines[0].match(ITEM);
  const items = [];
  for (const line of lines) {
    const item = line.match(ITEM);
    if (item && item[1].length <= indent.length) items.push([item[3]]);
    else items.at(-1).push(line);
  }
  return el(start ? "ol" : "ul", { start }, items.map((item) => el("li", {}, blocks(item, cite, depth + 1))));
}

function table([head, , ...rows], cite) {
  const cells = (line) => line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
  const row = (line, tag) => el("tr", {}, cells(line).map((cell) => el(tag, {}, inline(cell.trim(), cite))));
  return el("table", {}, row(head, "th"), rows.map((line) => row(line, "td")));
}

function inline(text, cite) {
  const nodes = [];
  let at = 0;
  for (const found of text.matchAll(INLINE)) {
    nodes.push(text.slice(at, found.index), span(found.groups, cite) ?? found[0]);
    at = found.index + found[0].length;
  }
  return [...nodes, text.slice(at)];
}

function span({ escaped, code, strong, em, image, label, url, number, bare }, cite) {
  if (escaped) return escaped;
  if (code) return el("code", {}, code);
  if (strong) return el("strong", {}, inline(strong, cite));
  if (em) return el("em", {}, inline(em, cite));
  if (number) return cite(Number(number));
  return link(url ?? bare, image ? `Image: ${label || url}` : label || url || bare);
}

function link(href, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return null;
  return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}

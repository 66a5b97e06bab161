// What the sections are built from.

import { api } from "../api.js";
import { visible } from "../calls.js";
import { el, fill } from "../dom.js";

const PAGE = 50;

export const number = (value) => value.toLocaleString();
export const day = (iso) => new Date(iso).toLocaleDateString([], { day: "numeric", month: "short", timeZone: "UTC" });
export const moment = (iso) => el("time", { datetime: iso }, new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));
export const words = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
export const field = (label, control) => el("label.field", {}, label, control);
export const twoLines = (first, second) => el("div", {}, el("div.lead", { dir: "auto" }, first), second && el("div.fine", {}, second));
export const box = (title, controls, ...content) => el("section.box", {}, el("header", {}, el("h3", {}, title), controls), content);
export const nothing = (text) => el("p.empty", {}, text);

export function figures(pairs) {
  return el("dl.figures", {}, Object.entries(pairs).map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))));
}

export function chooser(label, options, onchange, chosen) {
  const option = ([value, text]) => el("option", { value, selected: value === chosen }, text);
  return el("select", { "aria-label": label, onchange: ({ target }) => onchange(target.value) }, options.map(option));
}

/** Each column is `[heading, cell, class]`. On a phone each row becomes a card, whose cells carry their heading. */
export function table(columns, rows) {
  const heading = ([text, , kind = ""]) => el(`th.${kind}`, { scope: "col" }, kind === "controls" ? el("span.unseen", {}, text) : text);
  const row = (item) => el("tr", {}, columns.map(([text, cell, kind = ""]) => el(`td.${kind}`, { "data-label": text }, cell(item))));
  return el("table.list", {}, el("thead", {}, el("tr", {}, columns.map(heading))), el("tbody", {}, rows.map(row)));
}

/** A node that shows what `build` resolves to. `load(changes)` builds it again, and only the latest answer is drawn. */
export function loading(build, query = {}) {
  const node = el("div.stack", {}, nothing("Loading…"));
  let latest = 0;
  node.load = async (changes = {}) => {
    const mine = ++latest;
    const retry = el("button", { onclick: () => node.load() }, "Try again");
    const failed = (error) => el("div.row.error", { role: "alert" }, el("span.grow", {}, error.message), retry);
    const content = await build(Object.assign(query, changes)).catch(failed);
    if (mine === latest) fill(node, content);
  };
  node.load();
  return node;
}

export function get(path, query) {
  return api("GET", `admin/${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);
}

/** A list from a route, a page at a time. `draw` is also given a function from a user's id to their name. */
export function paged(path, draw, empty) {
  const node = loading(async (query) => {
    const [{ items, next_offset: next }, names] = await Promise.all([get(path, { ...query, limit: PAGE }), get("names", {})]);
    const who = (id) => el("span", { title: id }, visible(Object.hasOwn(names, id) ? names[id] : id));
    const offset = query.offset ?? 0;
    const turn = (label, to) => el("button", { "data-focus": label, onclick: () => node.load({ offset: to }) }, label);
    return [items.length ? draw(items, who) : nothing(empty), el("footer", {}, offset > 0 && turn("Previous", offset - PAGE), next && turn("Next", next))];
  });
  node.filter = (changes) => node.load({ ...changes, offset: 0 });
  return node;
}

export function periodChooser(report) {
  const periods = [7, 30, 90, 365].map((days) => [days, `Last ${days} days`]);
  return chooser("Period", periods, (days) => report.load({ days }), 30);
}

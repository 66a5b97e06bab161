// Uploading, changing and removing documents, and trying a search.

import { all, api, segment } from "../api.js";
import { closeDialog, form, showDialog, toast } from "../dialog.js";
import { el, fill, plural, when } from "../dom.js";
import { icon, iconButton } from "../icons.js";
import { box, field, loading, nothing, number, table, twoLines } from "./parts.js";

const PATH = "admin/documents";
const MOST_SHOWN = 200;
const RETRY_MS = 3000;

// One on each line, because a directory's group names can hold commas.
const groupsInput = (groups = []) => el("textarea", { rows: 1, placeholder: "Everyone" }, groups.join("\n"));
const groupsOf = (input) => input.value.split("\n").map((name) => name.trim()).filter(Boolean);
const urlInput = (value) => el("input", { type: "url", value, placeholder: "https://" });

async function upload(file, { groups = [], url, replaces }) {
  const body = new FormData();
  body.append("file", file);
  for (const group of groups) body.append("groups", group);
  if (url) body.append("url", url);
  if (replaces) body.append("replaces", replaces);
  // A folder of small files can pass the limit on requests in a minute.
  for (;;) {
    try {
      return await api("POST", PATH, body);
    } catch (error) {
      if (error.code !== "rate_limited") throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

function uploader(list) {
  const [files, groups, url] = [el("input", { type: "file", multiple: true, required: true }), groupsInput(), urlInput()];
  const [submit, outcomes] = [el("button.primary", {}, icon("plus"), "Upload"), el("div.stack", { role: "status" })];
  const warn = (event) => event.preventDefault();
  async function onsubmit(event) {
    event.preventDefault();
    const [chosen, fields] = [[...files.files], { groups: groupsOf(groups), url: url.value }];
    const progress = el("progress", { max: chosen.length, value: 0, "aria-label": "Files done" });
    const lines = chosen.map((file) => [el("span.lead", {}, file.name), el("span.muted", {}, "Waiting")]);
    fill(outcomes, progress, el("ul.uploads", {}, lines.map((line) => el("li", {}, line))));
    submit.disabled = true;
    addEventListener("beforeunload", warn);
    for (const [index, file] of chosen.entries()) {
      const say = (className, textContent) => Object.assign(lines[index][1], { className, textContent });
      say("muted working", "Reading…");
      await upload(file, fields).then(
        (added) => say("added", [`Added for ${added.groups.join(", ") || "everyone"}: ${plural(added.passages, "passage")}.`, ...added.warnings].join(" ")),
        (error) => say("refused", error.message),
      );
      progress.value = index + 1;
    }
    removeEventListener("beforeunload", warn);
    submit.disabled = false;
    files.value = url.value = "";
    list.load();
  }
  const hint = el("p.fine.grow", {}, "A file replaces an upload of the same name, and keeps its groups unless you give others.");
  const fields = el("div.fields", {}, field("Groups that may read them, one on each line", groups), field("Source URL, for citations", url));
  return box("Add documents", null, el("form.stack", { onsubmit }, field("Files", files), fields, el("footer", {}, hint, submit)), outcomes);
}

function change(list, title, content, options, work) {
  async function submit() {
    const done = await work();
    closeDialog();
    toast(done);
    list.load();
  }
  showDialog(title, form(content, { ...options, submit }));
}

function controls(list, { id, title, location, groups, url, uploaded }) {
  const [address, subject] = [`${PATH}/${segment(id)}`, () => el("p.subject", {}, location)];
  const fromFolder = () => !uploaded && el("p.muted", {}, "It is from a folder on the server, and comes back if that folder is added again.");
  function edit() {
    const [readers, link] = [groupsInput(groups), urlInput(url)];
    const content = [subject(), field("Groups that may read it, one on each line", readers), field("Source URL, for citations", link)];
    change(list, "Edit the document", content, { label: "Save" }, () => api("PATCH", address, { groups: groupsOf(readers), url: link.value }).then(() => "Saved."));
  }
  function replace() {
    const file = el("input", { type: "file", required: true, autofocus: true });
    const content = [subject(), field("New file", file), el("p.muted", {}, "It keeps the groups and the source URL."), fromFolder()];
    change(list, "Replace the document", content, { label: "Replace" }, () => upload(file.files[0], { replaces: id }).then(() => "Replaced."));
  }
  function remove() {
    const content = [subject(), el("p", {}, "The assistant will no longer answer from it."), fromFolder()];
    change(list, "Remove the document?", content, { label: "Remove", danger: true }, () => api("DELETE", address).then(() => "Removed."));
  }
  return el("div.tools", {}, iconButton("edit", `Edit ${title}`, edit), iconButton("retry", `Replace ${title}`, replace), iconButton("trash", `Remove ${title}`, remove));
}

function library() {
  const name = ({ title, location, url, warnings }) => [
    twoLines(url ? el("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, title) : title, location),
    warnings.map((warning) => el("p.fine.warning", {}, warning)),
  ];
  const readers = ({ groups }) => (groups.length ? el("div.badges", {}, groups.map((group) => el("span.badge.write", {}, group))) : "Everyone");
  const columns = [
    ["Document", name],
    ["Readers", readers],
    ["Passages", (each) => number(each.passages), "numeric"],
    ["Added", (each) => when(each.added_at)],
    ["Changes", (each) => controls(list, each), "controls"],
  ];
  const filter = el("input", { type: "search", "aria-label": "Filter the documents", placeholder: "Filter" });
  const list = loading(async () => {
    const [stored, rows] = [await all(PATH), el("div.stack")];
    stored.sort((one, other) => other.added_at.localeCompare(one.added_at));
    filter.oninput = () => {
      const found = stored.filter((each) => [each.title, each.location, ...each.groups].join("\n").toLowerCase().includes(filter.value.toLowerCase()));
      const rest = found.length > MOST_SHOWN && el("p.fine", {}, `These are the newest ${MOST_SHOWN} of ${number(found.length)}. Filter to find the others.`);
      fill(rows, found.length ? table(columns, found.slice(0, MOST_SHOWN)) : nothing(stored.length ? "No document matches." : "No documents yet."), rest);
    };
    filter.oninput();
    return rows;
  });
  return [list, box("Library", filter, list)];
}

function trialSearch() {
  const [question, groups, results] = [el("input", { required: true }), groupsInput(), el("div.stack", { "aria-live": "polite" })];
  groups.placeholder = "No group";
  const passage = ({ title, section, location, page, text }) =>
    el("li", {}, twoLines(section ? `${title} › ${section}` : title, page ? `${location}, page ${page}` : location), el("p.quoted", { dir: "auto" }, text));
  async function onsubmit(event) {
    event.preventDefault();
    const query = new URLSearchParams([["q", question.value], ...groupsOf(groups).map((group) => ["group", group])]);
    const { items } = await api("GET", `${PATH}/search?${query}`);
    fill(results, items.length ? el("ol.entries", {}, items.map(passage)) : nothing("The documents that this person may read do not cover that."));
  }
  const fields = el("div.fields", {}, field("Question", question), field("As a member of these groups, one on each line", groups));
  return box("Try a search", null, el("form.stack", { onsubmit }, fields, el("footer", {}, el("button", {}, "Search"))), results);
}

function draw() {
  const [list, listed] = library();
  return [uploader(list), listed, trialSearch()];
}

export const documents = { id: "documents", title: "Documents", symbol: "layers", summary: "What the assistant answers from, and who may read it.", draw };

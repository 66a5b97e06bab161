// An action's arguments, which can be edited before it is approved.

import { argumentList, asText, shortFirst, visible } from "./calls.js";
import { el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { parseJson } from "./json.js";
import { state } from "./state.js";

const takesText = (schema = {}) => [schema, ...(schema.anyOf ?? [])].some(({ type }) => [type].flat().includes("string"));

/** Text is edited as text, and anything else as JSON. An argument that was left out starts empty. */
function field(name, value, schema) {
  const isText = value === undefined || value === null ? takesText(schema) : typeof value === "string";
  const text = value === undefined || (isText && value === null) ? "" : asText(value);
  const input = el("textarea", { rows: Math.min(8, text.split("\n").length), dir: "auto", placeholder: value === undefined && "Not given" }, text);
  const shown = input.value;
  // A text box cannot show them, and they would run unseen.
  const hidden = visible(text) !== text && el("span.notice", {}, `It has invisible characters: ${visible(text)}`);
  function read() {
    if (input.value === shown) return value;
    if (isText) return input.value;
    try {
      return input.value.trim() ? parseJson(input.value) : undefined;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      throw new Error(`${name} must be JSON, such as 12, true, "text" or ["a", "b"].`);
    }
  }
  return { name, input, read, changed: () => input.value !== shown, view: el("label.field", {}, visible(name), input, hidden) };
}

/** Gives the `view`, the `button` that starts and cancels an edit, and `edits()`: the new arguments, if any changed. */
export function editableArguments({ tool, args }) {
  const schemas = state.me.tools.find(({ name }) => name === tool)?.arguments ?? {};
  const [view, button] = [el("div.stack"), el("button.quiet", { type: "button" })];
  let fields = null;
  function show() {
    fields = null;
    fill(view, argumentList(args));
    fill(button, icon("edit"), "Edit");
  }
  function edit() {
    const omitted = Object.keys(schemas).filter((name) => !Object.hasOwn(args, name));
    fields = [...shortFirst(args), ...omitted.map((name) => [name])].map(([name, value]) => field(name, value, schemas[name]));
    fill(view, fields.map((each) => each.view));
    fill(button, icon("close"), "Cancel the edit");
    fields[0]?.input.focus();
  }
  button.onclick = () => (fields ? show() : edit());
  show();
  const changed = () => fields?.some((each) => each.changed());
  const edits = () => (changed() ? Object.fromEntries(fields.map(({ name, read }) => [name, read()])) : undefined);
  return { view, button, changed, edits };
}

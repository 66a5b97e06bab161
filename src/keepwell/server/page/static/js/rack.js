// The rack of tools, which lights up as they fire.

import { status } from "./calls.js";
import { $, el, sync } from "./dom.js";
import { watch } from "./state.js";

watch(["me", "turns", "running"], ({ me, turns, running }) => {
  const chip = (tool) => {
    const part = turns.at(-1)?.parts.findLast((each) => each.call?.name === tool.name);
    const [kind, label] = part ? status(part, running) : [];
    const classes = `${tool.read_only ? "read" : "write"}.${part ? `lit.${kind}` : ""}`;
    const build = () => el(`li.${classes}`, {}, el("span.lamp"), el("code", {}, tool.name), label && el("span.status", {}, label));
    return [tool.name, [kind, label], build];
  };
  sync($("rack"), me.tools.map(chip));
});

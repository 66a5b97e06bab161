// Stacked bars, one for each day.

import { el } from "../dom.js";
import { day } from "./parts.js";

/** Each of `series` is `[name, colour, value of a row]`, from the bottom up. A row has its `day`. */
export function chart(title, rows, series, format) {
  const total = (row) => series.reduce((sum, [, , value]) => sum + value(row), 0);
  const busiest = rows.reduce((best, row) => (total(row) > total(best) ? row : best));
  const top = total(busiest);
  const describe = (row) => `${day(row.day)}: ${series.map(([name, , value]) => `${name} ${format(value(row))}`).join(", ")}`;
  function bar(row) {
    const parts = series.map(([, colour, value]) => {
      const part = el(`i.${colour}`);
      // The content security policy allows no style attribute.
      part.style.height = `${top && (100 * value(row)) / top}%`;
      return part;
    });
    return el("div", { title: describe(row) }, parts);
  }
  const key = ([name, colour]) => el("span", {}, el(`i.${colour}`), name);
  return el(
    "figure.chart",
    {},
    el("figcaption", {}, el("span.grow", {}, title), series.length > 1 && series.map(key)),
    el("div.axis", { "aria-hidden": "true" }, el("span", {}, top > 0 && format(top)), el("span", {}, format(0))),
    el(`div.bars.${rows.length > 60 ? "dense" : ""}`, { role: "img", "aria-label": `${title}. The highest is ${describe(busiest)}.` }, rows.map(bar)),
    el("div.dates", { "aria-hidden": "true" }, [rows[0], rows[rows.length >> 1], rows.at(-1)].map((row) => el("span", {}, day(row.day)))),
  );
}

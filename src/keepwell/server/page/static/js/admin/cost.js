// Tokens and money, by day, user and model.

import { el, fill } from "../dom.js";
import { chart } from "./chart.js";
import { box, chooser, day, figures, get, loading, nothing, number, periodChooser, table, twoLines } from "./parts.js";

const TOKENS = [
  ["Cached input", "blue", (row) => row.cached_tokens],
  ["Other input", "green", (row) => row.input_tokens - row.cached_tokens],
  ["Output", "gold", (row) => row.output_tokens],
];
const compact = (value) => value.toLocaleString([], { notation: "compact", maximumSignificantDigits: 3 });
// Tokens from before models were told apart have no model.
const modelName = (name) => name || "Not recorded";

function breakdown(report, money, query) {
  const ways = {
    users: ["User", ({ key }) => (Object.hasOwn(report.names, key) ? twoLines(report.names[key], key) : twoLines(key))],
    models: ["Model", ({ key }) => twoLines(modelName(key))],
    days: ["Day", ({ key }) => twoLines(day(key))],
  };
  const counts = [["Calls", "model_calls"], ["Input", "input_tokens"], ["Of it, cached", "cached_tokens"], ["Output", "output_tokens"]];
  const columns = [...counts.map(([heading, name]) => [heading, (row) => number(row[name]), "numeric"]), ["Cost", (row) => money(row.cost), "numeric"]];
  const node = el("div");
  function show(by) {
    query.by = by;
    const rows = by === "days" ? report.days.filter((row) => row.model_calls).reverse() : report[by];
    fill(node, rows.length ? table([ways[by], ...columns], rows) : nothing("Nothing was spent in this period."));
  }
  show(query.by ?? "users");
  return [chooser("Break down by", [["users", "By user"], ["models", "By model"], ["days", "By day"]], show, query.by), node];
}

async function summary(query) {
  const report = await get("usage", { days: query.days });
  const { total, unpriced, currency } = report;
  const money = (amount) => amount?.toLocaleString([], { style: "currency", currency }) ?? "No price";
  const days = report.days.map((row) => ({ ...row, day: row.key }));
  return [
    figures({ Cost: money(total.cost), "Input tokens": compact(total.input_tokens), "Of them, cached": compact(total.cached_tokens), "Output tokens": compact(total.output_tokens) }),
    unpriced.length > 0 && el("p.notice", {}, `The cost leaves out models that have no price in the settings: ${unpriced.map(modelName).join(", ")}.`),
    el("div.fields", {}, total.cost > 0 && chart("Cost each day", days, [["Cost", "green", (row) => row.cost ?? 0]], money), chart("Tokens each day", days, TOKENS, compact)),
    breakdown(report, money, query),
  ];
}

function draw() {
  const report = loading(summary);
  return box("Spending", periodChooser(report), report);
}

export const cost = { id: "cost", title: "Cost", symbol: "chart", summary: "An estimate from the prices in the settings. Days are in UTC.", draw };

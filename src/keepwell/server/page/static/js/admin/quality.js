// Users' ratings, and the questions that the documents did not cover.

import { api, download, segment } from "../api.js";
import { el, fill } from "../dom.js";
import { icon } from "../icons.js";
import { drawProse, sourceList } from "../prose.js";
import { chart } from "./chart.js";
import { box, chooser, figures, get, loading, moment, number, paged, periodChooser } from "./parts.js";

const A_MINIMUM = "The true number is higher: a question counts as covered if its search found any passage, even one that does not answer it.";

async function coverage(query) {
  const { items } = await get("coverage", query);
  const [searched, uncovered] = ["searched", "uncovered"].map((count) => items.reduce((sum, row) => sum + row[count], 0));
  const share = searched ? (uncovered / searched).toLocaleString([], { style: "percent" }) : "–";
  const series = [["Not covered", "orange", (row) => row.uncovered], ["Covered", "green", (row) => row.searched - row.uncovered]];
  return [figures({ Questions: number(searched), "Not covered": number(uncovered), "Share not covered": share }), chart("Questions each day", items, series, number), el("p.fine", {}, A_MINIMUM)];
}

function rating({ id, rating, user_id, at, comment, question, reply, sources }, who) {
  const answer = el("div.stack");
  async function ontoggle() {
    if (answer.firstChild) return;
    const blocks = await api("POST", "page/markdown", { text: reply });
    fill(answer, drawProse(el("div.prose", { dir: "auto" }), blocks, sources), sources.length > 0 && sourceList(sources, blocks));
  }
  const verdict = rating === "up" ? el("span.badge.good", {}, icon("up"), "Helpful") : el("span.badge.write", {}, icon("down"), "Not helpful");
  const save = el("button.quiet", { onclick: () => download(`admin/feedback/${segment(id)}/case`, `feedback-${id}.yaml`) }, "Download as an eval case");
  return el(
    "li",
    {},
    el("div.byline", {}, verdict, el("span.fine.grow", {}, who(user_id), " · ", moment(at)), save),
    el("p.lead", { dir: "auto" }, question),
    comment && el("p.quoted", { dir: "auto" }, comment),
    el("details", { ontoggle }, el("summary", {}, "The reply"), answer),
  );
}

function draw() {
  const report = loading(coverage);
  const ratings = paged("feedback", (items, who) => el("ul.entries", {}, items.map((item) => rating(item, who))), "No ratings yet.");
  const kinds = chooser("Rating", [["", "All ratings"], ["down", "Not helpful"], ["up", "Helpful"]], (rating) => ratings.filter({ rating }));
  return [box("Questions put to the documents", periodChooser(report), report), box("Feedback", kinds, ratings)];
}

export const quality = { id: "quality", title: "Quality", symbol: "spark", summary: "You see an exchange only if its user shared it by rating the reply.", draw };

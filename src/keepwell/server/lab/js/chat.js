// The conversation.

import { actionCard, cardBox, needsUser } from "./actions.js";
import { callView } from "./calls.js";
import { showDialog } from "./dialog.js";
import { $, el, fill, plural } from "./dom.js";
import { icon } from "./icons.js";
import { markdown } from "./markdown.js";
import { newThread, retry, send } from "./run.js";
import { state, watch } from "./state.js";

const views = new WeakMap();
// A card is built once, so that a redraw keeps what the user has typed into it.
let cards = new Map();

function showPassage(source) {
  const place = [source.section, source.page && `page ${source.page}`].filter(Boolean).join(", ");
  showDialog(
    source.title,
    el("div.stack", {}, place && el("p.eyebrow", {}, place), el("div.prose.passage", {}, markdown(source.text)), el("p.fine", {}, source.source.split(/[\\/]/).at(-1))),
  );
}

function sourceList(sources) {
  const button = (source, index) =>
    el(
      "button",
      { onclick: () => showPassage(source), title: source.title },
      el("b", {}, String(index + 1)),
      el("span", {}, source.section ? `${source.title} › ${source.section}` : source.title),
    );
  return el("div.sources", { role: "group", "aria-label": "Sources" }, sources.map(button));
}

function ending(turn, isLast) {
  const again = (label, onclick) => isLast && el("button", { onclick }, icon("retry"), label);
  if (turn.error) {
    return el("div.failure", { role: "alert" }, icon("alert"), el("p", {}, turn.error.message), turn.error.canRetry && again("Retry", retry));
  }
  if (turn.stopped) return el("p.fine", {}, "Stopped.");
  const unanswered = isLast && !turn.parts.some((part) => part.text) && !state.actions.some(needsUser);
  if (unanswered) return el("div.row", {}, el("p.fine", {}, "This message got no reply."), again("Send again", () => send(turn.text)));
  const isFirstFact = isLast && state.saved.size > 0 && state.memories.length === state.saved.size;
  const link = el("button.link", { onclick: () => newThread() }, "Start a new thread");
  return isFirstFact && el("p.nudge", {}, "That is now in long-term memory. ", link, " and ask about it.");
}

function turnView(turn, isLast) {
  const isLive = isLast && state.running;
  const cite = (number) => {
    const source = turn.sources[number - 1];
    const attributes = { onclick: () => showPassage(source), "aria-label": `Source ${number}: ${source?.title}` };
    return source && el("button.cite", attributes, String(number));
  };
  const failed = new Set();
  const partView = (part) => {
    if (!part.call) return el("div.prose", { dir: "auto" }, markdown(part.text, cite));
    const recovers = failed.delete(part.call.name);
    if (part.call.failed) failed.add(part.call.name);
    return callView(part, isLive, recovers);
  };
  return [
    turn.text !== null && el("p.said", { dir: "auto" }, turn.text),
    turn.recalled && el("p.recall", {}, icon("spark"), `Recalled ${plural(turn.recalled, "memory", "memories")}`),
    turn.parts.map(partView),
    turn.sources.length && sourceList(turn.sources),
    turn.notices.map((notice) => el("p.notice", {}, notice)),
    isLive ? el("p.working", { "aria-label": "Working" }, el("i"), el("i"), el("i")) : ending(turn, isLast),
  ];
}

const chosenCard = () => cardBox.querySelector("[aria-current=true]");

/** A card may be taller than the view, and is read from its top. */
function revealCard() {
  (chosenCard() ?? cardBox.firstChild)?.scrollIntoView();
  chosenCard()?.focus({ preventScroll: true });
}

function drawCards() {
  const before = cards;
  const entry = (action) => [action.id + action.status, before.get(action.id + action.status) ?? actionCard(action)];
  cards = new Map(state.actions.filter(needsUser).map(entry));
  for (const action of state.actions.filter(needsUser)) {
    cards.get(action.id + action.status).setAttribute("aria-current", action.id === state.chosen);
  }
  if ([...before.keys()].join() === [...cards.keys()].join()) return;
  fill(cardBox, [...cards.values()]);
  requestAnimationFrame(revealCard);
}

function draw(onlyLast) {
  const { turns } = state;
  const scroller = $("scroller");
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  const articles = turns.map((turn, index) => {
    const isLast = index === turns.length - 1;
    const isKnown = views.has(turn);
    if (!isKnown) views.set(turn, el("article.turn"));
    return isKnown && onlyLast && !isLast ? views.get(turn) : fill(views.get(turn), turnView(turn, isLast));
  });
  const moved = $("turns").childElementCount !== articles.length + 1 || $("turns").firstChild !== (articles[0] ?? cardBox);
  if (moved) fill($("turns"), articles, cardBox);
  drawCards();
  $("welcome").hidden = turns.length > 0 || state.thread.exists;
  if (chosenCard()) return moved && revealCard();
  if (turns.length && (atEnd || moved)) scroller.scrollTop = scroller.scrollHeight;
}

watch(["turns"], () => draw(true));
watch(["actions", "running"], () => draw(false));

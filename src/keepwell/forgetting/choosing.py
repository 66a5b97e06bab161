"""Chooses the sentences to take out of one thread: from its transcript, and from any other text."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from keepwell.forgetting.matching.rules import Matcher
from keepwell.forgetting.matching.spans import CLAUSE_BREAK, Span, cut, readable, statements, without_clauses
from keepwell.forgetting.plan import NO_THREAD, Cut, Plan, ThreadPlan
from keepwell.storage.edits import FORGOTTEN, Scrub
from keepwell.storage.rows import MessageRow

# Gives the name of the rule by which a sentence goes.
Rule = Callable[[str], str | None]
# An excerpt that is cut off is known for a copy by at least this many characters.
_SHORTEST_FRAGMENT = 12
_STOPS = ".!。"


def chosen(matcher: Matcher, text: str, rule: Rule) -> Iterator[tuple[Span, str]]:
    for span, label in statements(text):
        sentence = text[slice(*span)]
        if name := rule(sentence) or (label and rule(f"{label}: {sentence}")):
            yield from ((part, name) for part in without_clauses(text, span, matcher.spared_clauses))


def cuts_in(matcher: Matcher, row: MessageRow, rule: Rule, made: Iterable[Cut] = ()) -> list[Cut]:
    """Less those that overlap a cut already `made`."""
    taken = [(each.start, each.start + len(each.text)) for each in made if each.position == row.position]
    return [
        Cut(row.position, start, row.text[start:end], name)
        for (start, end), name in chosen(matcher, row.text, rule)
        if not any(start < last and first < end for first, last in taken)
    ]


def flat(text: str) -> str:
    return " ".join(readable(text).split())


def copy_rule(copies: list[str]) -> Rule:
    # A model that passes a sentence to a tool often drops its capital and its full stop.
    endings = tuple(f" {bare}" for copy in copies if (bare := copy.casefold().rstrip(_STOPS)))

    def rule(sentence: str) -> str | None:
        text = flat(sentence) if copies else ""
        if f" {text}".casefold().rstrip(_STOPS).endswith(endings):
            return "copy"
        # Search quotes a long message in part, after its speaker's name.
        parts = [text, text.partition(": ")[2]] if "…" in text else []
        fragments = [part.strip("…") for part in parts if len(part) > _SHORTEST_FRAGMENT]
        is_copy = any(copy in text or any(each in copy for each in fragments) for copy in copies)
        return "copy" if is_copy else None

    return rule


class ThreadScrub:
    """Carries out a plan in one thread. `taken` gathers what it finds outside the transcript."""

    def __init__(self, plan: Plan, matcher: Matcher, key: str, rows: list[MessageRow]) -> None:
        self.taken: dict[str, str] = {}
        self._matcher = matcher
        self._rows = rows
        self._part = part = plan.threads.get(key) or ThreadPlan()
        self._is_copy = copy_rule(plan.copies)
        self._cuts: dict[int, list[Cut]] = {}
        self._exposed_from: int | None = None
        # What was said since the plan was made could still draw on the threads that were not yet scrubbed.
        later = [row for row in rows if row.position >= part.length]
        late_cuts = [each for row in later for each in cuts_in(matcher, row, self._rule_for(row.role))]
        for each in (*part.cuts, *late_cuts):
            self._cuts.setdefault(each.position, []).append(each)
        self._chosen = {each.text: "copy" for cuts in self._cuts.values() for each in cuts} | part.elsewhere
        since = part.length if later or key == NO_THREAD else None
        self._exposed_from = _least(part.exposed_from, since)
        self.scrub = Scrub(
            self._scrubbed,
            derived_from=self._exposed_from if plan.depth == "derived" else None,
            kept=frozenset(part.kept_turns),
            stated_from=_least(part.stated_from, *self._cuts),
            cut=self._cut,
        )

    def _rule_for(self, role: str | None) -> Rule:
        def rule(sentence: str) -> str | None:
            found = self._is_copy(sentence) or self._matcher.anywhere(sentence, role)
            may_be_a_models = role == "assistant" or (role is None and self._exposed_from is not None)
            return found or (self._matcher.tailored(sentence) if may_be_a_models else None)

        return rule

    def _cut(self, position: int, text: str) -> str:
        return cut(text, [span for each in self._cuts.get(position, ()) for span in _located(text, each)])

    def _scrubbed(self, text: str) -> str:
        if not text or text in self._staying_messages:
            return text
        judge, spans = self._rule_for(None), []

        def rule(sentence: str) -> str | None:
            if sentence in self._staying_sentences:
                return None
            return self._chosen.get(sentence) or judge(sentence)

        for span, name in chosen(self._matcher, text, rule):
            if (piece := text[slice(*span)]) not in self._part.kept:
                self.taken.setdefault(piece, name)
                spans.append(span)
        return cut(text, spans)

    @cached_property
    def _staying_messages(self) -> set[str]:
        """The window repeats the transcript, where more is known, so it follows the transcript's verdict."""
        return {self._cut(row.position, row.text) for row in self._rows}

    @cached_property
    def _staying_sentences(self) -> set[str]:
        return {text[slice(*span)] for text in self._staying_messages for span, _ in statements(text)}


def _located(text: str, planned: Cut) -> list[Span]:
    if text.startswith(planned.text, planned.start):
        return [(planned.start, planned.start + len(planned.text))]
    # It is a copy that is laid out differently, or another forget has been here since.
    parts = [planned.text]
    if planned.text not in text and FORGOTTEN in text:
        clauses = (planned.text[slice(*span)] for span, _ in statements(planned.text))
        parts = [part for clause in clauses for part in CLAUSE_BREAK.split(clause)[::2] if part.strip()]
    return [found.span() for part in parts for found in re.finditer(rf"(?<!\w){re.escape(part)}(?!\w)", text)]


def _least(*positions: int | None) -> int | None:
    return min((each for each in positions if each is not None), default=None)

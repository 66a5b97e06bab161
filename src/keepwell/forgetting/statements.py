"""Finds the sentences that state a fact, and takes them out of a text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from keepwell.forgetting.facts import Fact
from keepwell.language.text import fold, sentence_spans, sentences, terms
from keepwell.language.vocabulary import normalize_wording
from keepwell.storage.edits import FORGOTTEN
from keepwell.text import clean_json

_LIST_MARK = re.compile(r"(?:(?:[-*+•>]|#{1,6}|\[[ xX]\])\s+|\|\s*)*")
_CLAUSE_BREAK = re.compile(r"(\s?\|\s?|[,;]\s(?:(?:and|but)\s)?|\s(?:and|but)\s|[，；、])")
_OWN_SUBJECT = re.compile(r"(?:\w+: )?(?:i|my|we|our|you|your)\b", re.IGNORECASE)
_REFERS_BACK = re.compile(
    r"\b(?:it|its|that|this|they|them|these|those|there|one|he|she|him|her|his|so|too|because|which)\b",
    re.IGNORECASE,
)
# A line break in the middle of a sentence, as in an email or a pasted document.
_SOFT_BREAK = re.compile(r"(?<=[^\n]{50}[a-z,])\n(?=[a-z]+[ .,])")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nt]")
_MEMORIES_A_TERM = 200
_MEMORIES_TRIED = 12

Span = tuple[int, int]


class FactMatcher:
    """`facts` are the versions of what is to be forgotten; `keep` are the user's other memories."""

    def __init__(self, facts: list[str], keep: list[str]) -> None:
        self._given = facts
        self._facts = [fact for memory in dict.fromkeys(facts) for fact in _facts_in(memory)]
        self._clues = {clue for fact in self._facts for clue in fact.clues}
        self._keep = keep
        self._kept_facts: dict[str, list[Fact]] = {}

    def including(self, facts: list[str]) -> "FactMatcher":
        return FactMatcher([*self._given, *facts], self._keep)

    def is_kept(self, text: str) -> bool:
        """Whether it states one of the memories that stay."""
        text = _readable(text)
        return any(other.fit(text) >= 0 and other.is_stated_in(text) for other in self._nearest(text))

    def sentences(self, text: str) -> list[str]:
        """What `scrub` would take out."""
        removed: list[str] = []
        self._scrub(text, removed)
        return removed

    def scrub(self, text: str) -> str:
        return self._scrub(text, [])

    def _scrub(self, text: str, removed: list[str]) -> str:
        # What is left can join up into a new sentence, so go on until nothing changes.
        while self._has_clue(text):
            count = len(removed)
            scrubbed = self._scrub_json(text, removed) or self._scrub_prose(text, removed)
            if len(removed) == count or scrubbed == text:
                break
            text = scrubbed
        return text

    def _has_clue(self, text: str) -> bool:
        folded = fold(_readable(text))
        return any(clue in folded for clue in self._clues)

    def _scrub_json(self, text: str, removed: list[str]) -> str | None:
        """A tool's JSON stays JSON, and keeps its other fields. None for any other text."""
        if not text.lstrip().startswith(("{", "[")):
            return None
        try:
            value = self._scrub_value(
                clean_json(json.loads(text, object_pairs_hook=_without_repeats)), removed
            )
            return json.dumps(value, ensure_ascii="\\u" in text)
        except (ValueError, RecursionError):
            return None

    def _scrub_value(self, value: Any, removed: list[str], label: str = "") -> Any:
        if isinstance(value, dict):
            return dict(self._scrub_field(name, each, removed) for name, each in value.items())
        if isinstance(value, list):
            return [self._scrub_value(each, removed, label) for each in value]
        text = value if isinstance(value, str) else json.dumps(value)
        if (scrubbed := self._scrub(text, removed)) != text:
            return scrubbed
        if FORGOTTEN not in text and len(text) < 60 and self._states(f"{label}: {text}"):
            removed.append(text)
            return FORGOTTEN
        return value

    def _scrub_field(self, name: str, value: Any, removed: list[str]) -> tuple[str, Any]:
        if self._scrub(name, removed) != name:
            return FORGOTTEN, FORGOTTEN
        return name, self._scrub_value(value, removed, name)

    def _scrub_prose(self, text: str, removed: list[str]) -> str:
        pieces, done = [], 0
        for start, end in self._spans(text):
            removed.append(text[start:end])
            pieces += [text[done:start], FORGOTTEN]
            done = end
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str) -> Iterator[Span]:
        for start, end in sentence_spans(_SOFT_BREAK.sub(" ", text)):
            mark = _LIST_MARK.match(text, start, end)
            start = mark.end() if mark and mark.end() < end else start
            sentence = text[start:end]
            if self._has_clue(sentence):
                yield from (
                    (start + first, start + last) for first, last in self._clauses_to_remove(sentence)
                )

    def _clauses_to_remove(self, sentence: str) -> list[Span]:
        """Nothing, the whole sentence, or all of it but the clauses that safely stand alone."""
        edges = [
            0,
            *(edge for found in _CLAUSE_BREAK.finditer(sentence) for edge in found.span()),
            len(sentence),
        ]
        clauses = [span for span in list(pairwise(edges))[::2] if sentence[slice(*span)].strip()]
        if not any(fact.is_stated_in(_readable(sentence)) for fact in self._facts):
            return []
        stating = [self._states(sentence[start:end]) for start, end in clauses]
        if not any(stating) and not self._states(sentence):
            return []
        spans: list[Span] = []
        joins = False
        for (start, end), states in zip(clauses, stating, strict=True):
            clause = sentence[start:end]
            if clause.strip(" .") == FORGOTTEN or (
                any(stating) and not states and self._stands_alone(clause)
            ):
                joins = False
            elif joins and "|" not in sentence[spans[-1][1] : start]:
                spans[-1] = (spans[-1][0], end)
            else:
                spans.append((start, end))
                joins = True
        return spans

    def _states(self, text: str) -> bool:
        text = _readable(text)
        return any(fact.is_stated_in(text) and not self._is_about_another(text, fact) for fact in self._facts)

    def _is_about_another(self, text: str, fact: Fact) -> bool:
        """Whether a memory that stays accounts for all that points to the fact, and fits the text better."""
        evidence, fit = fact.evidence(text), fact.fit(text)
        return any(
            evidence <= other.evidence(text) and other.fit(text) > fit for other in self._nearest(text)
        )

    def _stands_alone(self, clause: str) -> bool:
        if self.is_kept(clause):
            return True
        text = _readable(clause)
        unrelated = not any(fact.evidence(text) for fact in self._facts)
        return unrelated and bool(_OWN_SUBJECT.match(text)) and not _REFERS_BACK.search(text)

    def _nearest(self, text: str) -> Iterator[Fact]:
        """The memories that stay and share most with the text. A user can have too many to try them all."""
        scores: defaultdict[str, float] = defaultdict(float)
        for term in dict.fromkeys(terms(text)):
            holders = self._keep_by_term.get(term, [])
            for memory in holders[:_MEMORIES_A_TERM]:
                scores[memory] += 1 / len(holders)
        for memory in sorted(scores, key=lambda each: (-scores[each], len(each)))[:_MEMORIES_TRIED]:
            if memory not in self._kept_facts:
                self._kept_facts[memory] = _facts_in(memory)
            yield from self._kept_facts[memory]

    @cached_property
    def _keep_by_term(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for memory in self._keep:
            for term in set(terms(memory)):
                index[term].append(memory)
        return index


def _facts_in(memory: str) -> list[Fact]:
    """One for each sentence. A stray "Yes." or "1." among them is no fact."""
    parts = sentences(_readable(memory))
    wordy = [part for part in parts if any(len(term) > 3 or not term.isascii() for term in terms(part))]
    return [Fact(part) for part in (parts if wordy == parts or not wordy else [*wordy, " ".join(parts)])]


def _readable(text: str) -> str:
    """The text with the escapes of JSON and of addresses undone, and without our own marker."""
    if "\\" in text:
        text = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)
    if "%" in text:
        text = unquote(text)
    return normalize_wording(text.replace(FORGOTTEN, " "))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A parser keeps one value of a key that is given twice, so such text must be read as prose."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return fields

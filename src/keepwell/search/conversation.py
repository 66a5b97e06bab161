"""Ranks messages. What answers a question often shares no word with it, but the lines around it do."""

import re
from collections.abc import Sequence

import numpy as np

from keepwell.language.dates import asks_time
from keepwell.language.speech import depends_on_the_asker, takes_a_stance
from keepwell.language.text import terms, words
from keepwell.search.matches import Matches, Postings, Rows, Scores, blend, bm25

Periods = Sequence[tuple[float, float]]

# The search page explains each. `python -m benchmarks.locomo_signals` shows what each is worth.
WEIGHTS = {
    "match": 4.5,
    "nearby": 4.5,
    "question_before": 1.5,
    "best_in_thread": 4.0,
    "length": 3.0,
    "named_speaker": 3.0,
    "named_date": 5.0,
    "tells_time": 2.5,
}
_KEYWORD_WEIGHT = 0.4
_NEARBY_KEYWORD_WEIGHT = 0.65
# LoCoMo asks nothing in the first person, so `python -m benchmarks.mentions` measures this one.
_OWN_SENTENCE = 8.0
_SENTENCE_KEYWORD_WEIGHT = 0.1
_WITHOUT_STANCE = 0.5
_NEARBY = (-2, -1, 1, 2)
# In terms. Past this, a longer message is no more likely to hold a fact.
_FULL_LENGTH = 30
# People tell of a day in the days after it.
_TOLD_LATER_SECONDS = 3 * 86_400
_SAYING = "say|said|tell|told|ask|asked|mention|mentioned|write|wrote|talk|talked|discuss|discussed"
_ROLES = {
    "user": re.compile(rf"\b(?:i|user) (?:{_SAYING})\b", re.IGNORECASE),
    "assistant": re.compile(
        rf"(?<!can )\b(?:you|assistant) (?:{_SAYING}|suggest\w*|recommend\w*)\b", re.IGNORECASE
    ),
}
_ABOUT_TALKING = frozenset(
    terms(f"{_SAYING} user assistant conversation chat message earlier remind everything")
)


def rank(
    matches: Matches, question: str, periods: Periods, limit: int, sentences: Matches | None = None
) -> Rows:
    """The best messages first. Without an embedder, only those with a keyword nearby or of the date."""
    found = signals(matches, question, periods)
    scores = sum((WEIGHTS[name] * values for name, values in found.items()), np.zeros(len(matches)))
    scores += _OWN_SENTENCE * _own_sentence(matches, sentences, question)
    related = found["named_date"] == 1
    # "What did I say today?" has no subject but its date.
    if not (periods and _ABOUT_TALKING.issuperset(terms(question))):
        related |= (found["nearby"] > 0) | (matches.cosine is not None)
    return matches.best(np.where(related, scores, -np.inf), min(limit, int(related.sum())))


def signals(matches: Matches, question: str, periods: Periods) -> dict[str, Scores]:
    """Each from 0 to 1, for every message."""
    columns, around = matches.columns, _Neighbours(matches)
    match = matches.fused(_KEYWORD_WEIGHT)
    best_in_thread = np.zeros(columns["thread"].max() + 1)
    np.maximum.at(best_in_thread, columns["thread"], match)
    return {
        "match": match,
        "nearby": _nearby(matches, around),
        "question_before": around.values(match * columns["asks"], -1),
        "best_in_thread": best_in_thread[columns["thread"]],
        "length": np.log1p(np.minimum(matches.lengths, _FULL_LENGTH)) / np.log1p(_FULL_LENGTH),
        "named_speaker": _named_speaker(matches, question),
        "named_date": _named_date(columns["at"], periods),
        "tells_time": columns["tells_time"] * asks_time(question),
    }


def _own_sentence(matches: Matches, sentences: Matches | None, question: str) -> Scores:
    """A taste that is told in passing is one sentence, which the rest of its message drowns."""
    best = np.zeros(len(matches))
    about_the_user = depends_on_the_asker(question) or takes_a_stance(question)
    # A question that names who spoke, or when, is after a message and not a taste.
    if (
        sentences is None
        or not about_the_user
        or asks_time(question)
        or _named_speaker(matches, question).any()
    ):
        return best
    scores = sentences.fused(_SENTENCE_KEYWORD_WEIGHT) * np.where(
        sentences.columns["stance"], 1, _WITHOUT_STANCE
    )
    order = np.argsort(matches.numbers)
    rows = order[
        np.searchsorted(matches.numbers[order], sentences.columns["message"]).clip(max=len(order) - 1)
    ]
    present = matches.numbers[rows] == sentences.columns["message"]
    np.maximum.at(best, rows[present], scores[present])
    return best


class _Neighbours:
    def __init__(self, matches: Matches) -> None:
        thread, position = matches.columns["thread"], matches.columns["position"]
        # Threads are laid end to end, with a gap that no step crosses.
        place = thread * (position.max() + 2 * max(_NEARBY)) + position
        order = np.argsort(place)
        self._rows = {}
        for step in _NEARBY:
            rows = order[np.searchsorted(place[order], place + step).clip(max=len(place) - 1)]
            self._rows[step] = np.where(place[rows] == place + step, rows, len(place))

    def values(self, values: Scores, step: int) -> Scores:
        """For each message, the value of the one `step` places on in its thread, or zero."""
        return np.append(values, 0)[self._rows[step]]

    def total(self, values: Scores) -> Scores:
        return sum((self.values(values, step) for step in _NEARBY), values)


def _nearby(matches: Matches, around: _Neighbours) -> Scores:
    """The match of each message and its neighbours, as if they were one text."""

    def widened(postings: Postings) -> Postings:
        own = np.zeros(len(matches))
        own[postings.rows] = postings.counts
        counts = around.total(own)
        rows = np.flatnonzero(counts)
        return Postings(rows, counts[rows])

    present = (postings for postings in matches.postings.values() if len(postings.rows))
    keyword = bm25(map(widened, present), around.total(matches.lengths))
    cosine = matches.cosine
    if cosine is not None:
        cosine = around.total(cosine) / around.total(np.ones(len(matches)))
    return blend(cosine, keyword, _NEARBY_KEYWORD_WEIGHT)


def _named_speaker(matches: Matches, question: str) -> Scores:
    first_names = {name: terms(" ".join(words(name)[:1])) for name in list(matches.labels["speaker"])}
    asked = set(terms(question))
    if names := [name for name, first in first_names.items() if first and asked.issuperset(first)]:
        return matches.among("speaker", names).astype(float)
    roles = [role for role, pattern in _ROLES.items() if pattern.search(question)]
    return matches.among("role", roles).astype(float)


def _named_date(at: Scores, periods: Periods) -> Scores:
    closeness = np.zeros(len(at))
    for start, end in periods:
        later = 0.5 * np.exp(-np.maximum(at - end, 0) / _TOLD_LATER_SECONDS)
        closeness = np.maximum(closeness, np.where(at < end, at >= start, later))
    return closeness

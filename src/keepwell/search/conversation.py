"""Scores messages. What answers a question often shares no word with it, but the lines around it do."""

from collections.abc import Sequence

import numpy as np

from keepwell.search.dates import asks_time
from keepwell.search.matches import Matches, Postings, Rows, Scores, bm25, scaled
from keepwell.search.text import words

WEIGHTS = {
    "meaning": 1.0,
    "keywords": 0.3,
    "keywords_nearby": 0.8,
    "question_before": 0.4,
    "best_in_thread": 0.5,
    "length": 0.5,
    "named_speaker": 0.6,
    "named_date": 1.0,
    "tells_time": 0.4,
}
_KEYWORD_WEIGHT = 0.4
# Two messages either side.
_NEARBY = (-2, -1, 1, 2)
_FULL_LENGTH = 30
# People tell of a day in the days after it.
_TOLD_LATER_SECONDS = 3 * 86_400


def rank(matches: Matches, question: str, periods: Sequence[tuple[float, float]], limit: int) -> Rows:
    """The best messages first. Without an embedder, only those with a keyword nearby or the date."""
    found = signals(matches, question, periods)
    scores = sum((WEIGHTS[name] * values for name, values in found.items()), np.zeros(len(matches)))
    if matches.cosine is not None:
        return matches.best(scores, limit)
    related = (found["keywords_nearby"] > 0) | (found["named_date"] == 1)
    return matches.best(np.where(related, scores, -np.inf), min(limit, int(related.sum())))


def signals(matches: Matches, question: str, periods: Sequence[tuple[float, float]]) -> dict[str, Scores]:
    """Each from 0 to 1, for every message."""
    columns, around = matches.columns, _Neighbours(matches)
    match = matches.fused(_KEYWORD_WEIGHT)
    best_in_thread = np.zeros(columns["thread"].max() + 1)
    np.maximum.at(best_in_thread, columns["thread"], match)
    return {
        "meaning": scaled(matches.keyword if matches.cosine is None else matches.cosine),
        "keywords": scaled(matches.keyword),
        "keywords_nearby": scaled(_nearby_keywords(matches, around)),
        "question_before": around.values(match * columns["asks"], -1),
        "best_in_thread": best_in_thread[columns["thread"]],
        "length": np.log1p(np.minimum(matches.lengths, _FULL_LENGTH)) / np.log1p(_FULL_LENGTH),
        "named_speaker": _named_speaker(matches, question),
        "named_date": _named_date(columns["at"], periods),
        "tells_time": columns["tells_time"] * asks_time(question),
    }


class _Neighbours:
    def __init__(self, matches: Matches) -> None:
        thread, position = matches.columns["thread"], matches.columns["position"]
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


def _nearby_keywords(matches: Matches, around: _Neighbours) -> Scores:
    """BM25 as if each message were one text with its neighbours."""

    def widened(postings: Postings) -> Postings:
        counts = np.zeros(len(matches))
        counts[postings.rows] = postings.counts
        counts = around.total(counts)
        rows = np.flatnonzero(counts)
        return Postings(rows, counts[rows])

    present = (postings for postings in matches.postings.values() if len(postings.rows))
    return bm25(map(widened, present), around.total(matches.lengths))


def _named_speaker(matches: Matches, question: str) -> Scores:
    asked = set(words(question))
    named = [name for name in list(matches.labels["speaker"]) if asked.intersection(words(name)[:1])]
    return matches.among("speaker", named).astype(float)


def _named_date(at: Scores, periods: Sequence[tuple[float, float]]) -> Scores:
    closeness = np.zeros(len(at))
    for start, end in periods:
        later = 0.5 * np.exp(-np.maximum(at - end, 0) / _TOLD_LATER_SECONDS)
        closeness = np.maximum(closeness, np.where(at < end, at >= start, later))
    return closeness

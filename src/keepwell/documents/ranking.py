"""Orders passages for a question."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from keepwell.documents.relevance import Relevance, holds_every_word
from keepwell.documents.repository import SHARED, DocumentRepository
from keepwell.documents.reranker import Reranker
from keepwell.documents.splitting import SECTION_SEPARATOR
from keepwell.records import Passage
from keepwell.search.matches import Matches, Rows, Scores
from keepwell.settings import SearchSettings
from keepwell.storage.indexes import Indexes

# Each is against meaning, which runs from 0 for the farthest passage to 1 for the nearest.
_COVERAGE_WEIGHT = 0.45
_EXACT_WEIGHT = 0.6
_LENGTH_WEIGHT = 0.06
_SECTION_SHARE = 0.4
_CANDIDATES = 50
_RERANKED = 20


class PassageSearch:
    def __init__(self, repository: DocumentRepository, indexes: Indexes, settings: SearchSettings) -> None:
        self._repository = repository
        self._indexes = indexes
        self._fusion = settings.fusion
        self._relevance = Relevance(indexes.embedder)
        self._reranker = Reranker(settings.reranker) if settings.reranker else None

    def best(self, query: str, limit: int, groups: Sequence[str]) -> list[Passage]:
        matches = self._indexes.match("passages", SHARED, query)
        # Read after the match, so that it covers a document that was added meanwhile.
        if matches and (unreadable := self._repository.unreadable(groups)):
            matches = matches.only(~matches.among("document", unreadable))
        if not matches:
            return []
        rows, scores = self._candidates(matches, query, max(limit, _CANDIDATES))
        by_number = dict(zip(matches.numbers[rows].tolist(), scores.tolist(), strict=True))
        contenders = _contenders(scores, max(limit, _RERANKED) if self._reranker else limit)
        found = self._repository.passages(list(by_number)[:contenders], groups)
        if len(set(found.values())) < contenders:
            found = self._repository.passages(list(by_number), groups)
        # A passage that its document repeats word for word is one result, with the best of its scores.
        distinct: dict[Passage, float] = {}
        for number in filter(found.__contains__, by_number):
            distinct.setdefault(found[number], by_number[number])
        ranked = _with_sections(distinct)
        if self._reranker and len(ranked) > 1:
            ranked[:_RERANKED] = self._reranker.ordered(query, ranked[:_RERANKED])
        return ranked[:limit]

    def _candidates(self, matches: Matches, query: str, limit: int) -> tuple[Rows, Scores]:
        if self._fusion == "scores" and self._indexes.embedder:
            others = _beside_meaning(matches)
            np.putmask(others, ~self._relevance.of(matches, query), -np.inf)
            return matches.best_with_meaning(others, limit, from_zero=False)
        scores = matches.fused(0.5, self._fusion)
        rows = matches.best(np.where(self._relevance.of(matches, query), scores, -np.inf), limit)
        return rows, scores[rows]


def _beside_meaning(matches: Matches) -> Scores:
    # Coverage, not BM25: a question in other words shares a word or two with the wrong passages.
    total: Scores = _COVERAGE_WEIGHT * matches.coverage
    # A code or a name that few passages hold means little to the embedder and everything to the asker.
    exact = np.flatnonzero(holds_every_word(matches))
    total[exact] += _EXACT_WEIGHT / max(1, len(exact))
    # Cosine favours scraps, which seldom hold an answer.
    total += _LENGTH_WEIGHT * np.log(matches.lengths + 5)
    return total


def _contenders(scores: Scores, limit: int) -> int:
    """How many of these falling scores their sections could lift among the best, if none is a repeat."""
    if len(scores) <= limit:
        return len(scores)
    lifted = (1 - _SECTION_SHARE) * scores + _SECTION_SHARE * scores[0]
    return max(limit, int(np.count_nonzero(lifted >= scores[limit - 1])))


def _with_sections(scores: Mapping[Passage, float]) -> list[Passage]:
    """A passage gains from the best one in or under its section: the rule often stands above its details."""
    best: dict[tuple[str, ...], float] = defaultdict(float)
    for passage, score in scores.items():
        place = _section_path(passage)
        for depth in range(1, len(place) + 1):
            best[place[:depth]] = max(best[place[:depth]], score)
    return sorted(
        scores,
        key=lambda each: (1 - _SECTION_SHARE) * scores[each] + _SECTION_SHARE * best[_section_path(each)],
        reverse=True,
    )


def _section_path(passage: Passage) -> tuple[str, ...]:
    return (passage.source, *(passage.section.split(SECTION_SEPARATOR) if passage.section else ()))

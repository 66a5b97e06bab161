"""Orders passages for a question."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from keepwell.documents.relevance import Relevance, holds_every_word
from keepwell.documents.repository import SHARED, DocumentRepository
from keepwell.documents.reranker import Reranker
from keepwell.documents.splitting import SECTION_SEPARATOR
from keepwell.records import Passage
from keepwell.search.matches import Matches, Scores, scaled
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
        readable = self._repository.readable(groups)
        matches = self._indexes.match("passages", SHARED, query) if readable else None
        matches = matches and matches.only(matches.among("document", readable))
        if not matches:
            return []
        relevant = self._relevance.of(matches, query)
        scores = _scores(matches) if self._fusion == "scores" else matches.fused(0.5, "rrf")
        rows = matches.best(np.where(relevant, scores, -np.inf), max(limit, _CANDIDATES))
        by_number = {int(matches.numbers[row]): float(scores[row]) for row in rows if relevant[row]}
        found = self._repository.passages(list(by_number), groups)
        # A passage that its document repeats word for word is one result.
        ranked = _with_sections({found[n]: score for n, score in by_number.items() if n in found})
        if self._reranker and len(ranked) > 1:
            ranked[:_RERANKED] = self._reranker.ordered(query, ranked[:_RERANKED])
        return ranked[:limit]


def _scores(matches: Matches) -> Scores:
    if matches.cosine is None:
        return scaled(matches.keyword)
    meaning = scaled(matches.cosine - matches.cosine.min())
    # Coverage, not BM25: a question in other words shares a word or two with the wrong passages.
    words = _COVERAGE_WEIGHT * matches.coverage
    # A code or a name that few passages hold means little to the embedder and everything to the asker.
    exact = holds_every_word(matches)
    rare = _EXACT_WEIGHT * exact / max(1, exact.sum())
    # Cosine favours scraps, which seldom hold an answer.
    substance = _LENGTH_WEIGHT * np.log(matches.lengths + 5)
    total: Scores = meaning + words + rare + substance
    return total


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

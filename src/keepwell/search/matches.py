"""How the rows of a scope match one query: cosine, BM25, and their fusion."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Scores: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.integer[Any]]

# The usual constants of BM25 and of reciprocal rank fusion.
_K1, _B = 1.2, 0.75
_RRF_K = 60


class Postings(NamedTuple):
    """The rows that hold a term, and how often each does."""

    rows: Rows
    counts: NDArray[Any]


class Matches:
    """Every array has one entry a row. Keyword statistics come from these rows and no others."""

    def __init__(
        self,
        columns: Mapping[str, NDArray[Any]],
        labels: Mapping[str, Mapping[str, int]],
        postings: Mapping[str, Postings],
        vectors: NDArray[np.float32] | None = None,
        kept: tuple[Mask, ...] = (),
    ) -> None:
        # The vectors are too many to copy at each filter, so the filters are noted instead.
        self._vectors, self._kept = vectors, kept
        self.columns = columns
        # For a column of text, the code that stands for each value.
        self.labels = labels
        # One entry for each term of the query.
        self.postings = postings
        self.numbers: NDArray[np.int64] = columns["number"]
        self.lengths: Scores = columns["length"]
        # None without an embedder.
        self.cosine: Scores | None = columns.get("cosine")

    def __len__(self) -> int:
        return len(self.numbers)

    def among(self, column: str, values: Iterable[str]) -> Mask:
        codes = self.labels[column]
        return np.isin(self.columns[column], [codes[value] for value in values if value in codes])

    def only(self, keep: Mask) -> "Matches":
        """Filter before ranking: the rest leave no trace in any score. The result may be empty."""
        if keep.all():
            return self
        moved_to = np.cumsum(keep, dtype=np.int32) - 1
        postings = {}
        for term, (rows, counts) in self.postings.items():
            kept = keep.take(rows)
            postings[term] = Postings(moved_to.take(rows[kept]), counts[kept])
        columns = {name: values[keep] for name, values in self.columns.items()}
        return Matches(columns, self.labels, postings, self._vectors, (*self._kept, keep))

    def vectors(self, rows: Rows) -> NDArray[np.float32]:
        assert self._vectors is not None
        for keep in reversed(self._kept):
            rows = np.flatnonzero(keep)[rows]
        return self._vectors[rows]

    def cosines(self, vector: NDArray[np.float32]) -> Scores:
        """Of every row, to another vector than the query's."""
        assert self._vectors is not None
        found: Scores = np.vecdot(self._vectors[: len(self._kept[0] if self._kept else self)], vector)
        for keep in self._kept:
            found = found[keep]
        return found

    @cached_property
    def keyword(self) -> Scores:
        return bm25(self.postings.values(), self.lengths)

    @property
    def term_counts(self) -> Scores:
        """How many of the query's terms each row holds."""
        held = np.zeros(len(self))
        for rows, _ in self.postings.values():
            held[rows] += 1
        return held

    @cached_property
    def coverage(self) -> Scores:
        """The share of the query's terms that each row holds, with a rare term counting for more."""
        held, total = np.zeros(len(self), dtype=np.float32), 0.0
        for rows, _ in self.postings.values():
            weight = rarity(len(rows), len(self))
            held[rows] += weight
            total += weight
        return held / (total or 1.0)

    def fused(self, keyword_weight: float, method: Literal["scores", "rrf"] = "scores") -> Scores:
        """Meaning and keywords as one score. Without an embedder, keywords alone."""
        if method == "rrf" and self.cosine is not None:
            return _reciprocal_ranks(self.cosine) + _reciprocal_ranks(self.keyword) * (self.keyword > 0)
        return blend(self.cosine, self.keyword, keyword_weight)

    def best(self, scores: Scores, limit: int) -> Rows:
        """The rows with the highest scores, best first. Of equals, the one written last wins."""
        if 0 < limit < len(self):
            cut = np.partition(scores, -limit)[-limit]
            above, level = np.flatnonzero(scores > cut), np.flatnonzero(scores == cut)
            # Without an embedder most rows tie at zero, and sorting them all would be slow.
            wanted = limit - len(above)
            rows = np.concatenate([above, level[np.argpartition(self.numbers[level], -wanted)[-wanted:]]])
        else:
            rows = np.arange(len(self))
        return rows[np.lexsort((-self.numbers[rows], -scores[rows]))][: max(limit, 0)]


def rarity(holding: int, total: int) -> float:
    """A term's inverse document frequency, in the form that is never negative."""
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


def bm25(postings: Iterable[Postings], lengths: Scores) -> Scores:
    scores = np.zeros(len(lengths), dtype=np.float32)
    average = float(lengths.sum()) / max(len(lengths), 1) or 1.0
    damping = (_K1 * (1 - _B) + _K1 * _B / average * lengths).astype(np.float32, copy=False)
    for rows, counts in postings:
        # In place, since a common term in a large scope makes these arrays long.
        gain = counts.astype(np.float32)
        gain /= gain + damping.take(rows)
        gain *= rarity(len(rows), len(lengths)) * (_K1 + 1)
        np.add.at(scores, rows, gain)
    return scores


def blend(cosine: Scores | None, keyword: Scores, keyword_weight: float) -> Scores:
    if cosine is None:
        return scaled(keyword)
    return (1 - keyword_weight) * scaled(cosine) + keyword_weight * scaled(keyword)


def scaled(scores: Scores) -> Scores:
    """From 0 to 1. Zero is the floor unless scores go below it, so that near equals stay near equals."""
    low, high = float(scores.min(initial=0)), float(scores.max(initial=0))
    return (scores - low) / ((high - low) or 1.0)


def _reciprocal_ranks(scores: Scores) -> Scores:
    better = len(scores) - np.searchsorted(np.sort(scores), scores, side="right")
    return 1 / (_RRF_K + 1.0 + better)

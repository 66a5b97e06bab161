"""How the rows of a scope match one query: cosine, BM25, and their fusion."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepwell.search.embedding import Vectors
from keepwell.search.vectors import Matrix

Scores: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.integer[Any]]

# The usual constants of BM25 and of reciprocal rank fusion.
_K1, _B = 1.2, 0.75
_RRF_K = 60
# A row is rescored if this many times the rounding error would lift it among the best, up to a limit.
_ERRORS, _MOST_SPARE = 4, 200
_BLOCKS = 128


class Postings(NamedTuple):
    """The rows that hold a term, and how often each does."""

    rows: Rows
    counts: NDArray[Any]


class Meaning(NamedTuple):
    """A query's vector and those of all rows, which are too many to copy at each filter."""

    vectors: Matrix
    query: Vectors
    # It waits for the scan, so work on keywords is best done before.
    cosines: Callable[[], Scores]
    # For quantised vectors: how far off a cosine may be, and the exact vectors by their rows' numbers.
    error: float
    stored: Callable[[list[int]], Mapping[int, Vectors]] | None


class Matches:
    """Every array has one entry a row. Keyword statistics come from these rows and no others."""

    def __init__(
        self,
        columns: Mapping[str, NDArray[Any]],
        labels: Mapping[str, Mapping[str, int]],
        postings: Mapping[str, Postings],
        meaning: Meaning | None = None,
        kept: tuple[Mask, ...] = (),
    ) -> None:
        self._meaning, self._kept = meaning, kept
        self._cosine: Scores | None = None
        self.columns = columns
        # For a column of text, the code that stands for each value.
        self.labels = labels
        # One entry for each term of the query.
        self.postings = postings
        self.numbers: NDArray[np.int64] = columns["number"]
        self.lengths: Scores = columns["length"]

    def __len__(self) -> int:
        return len(self.numbers)

    def among(self, column: str, values: Iterable[str]) -> Mask:
        codes = self.labels[column]
        wanted = np.zeros(len(codes), dtype=bool)
        wanted[[code for code in map(codes.get, values) if code is not None and code < len(wanted)]] = True
        return wanted.take(self.columns[column])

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
        return Matches(columns, self.labels, postings, self._meaning, (*self._kept, keep))

    def vectors(self, rows: Rows) -> NDArray[np.float32]:
        assert self._meaning
        for keep in reversed(self._kept):
            rows = np.flatnonzero(keep)[rows]
        return self._meaning.vectors.rows(rows)

    @property
    def cosine(self) -> Scores | None:
        """None without an embedder."""
        if self._meaning and self._cosine is None:
            self._cosine = self._filtered(self._meaning.cosines())
        return self._cosine

    def cosines(self, vector: NDArray[np.float32]) -> Scores:
        """Of every row, to another vector than the query's."""
        assert self._meaning
        return self._filtered(self._meaning.vectors.scan(vector)())

    def _filtered(self, scores: Scores) -> Scores:
        for keep in self._kept:
            scores = scores[keep]
        return scores

    @cached_property
    def keyword(self) -> Scores:
        return bm25(self.postings.values(), self.lengths)

    @property
    def term_counts(self) -> Scores:
        """How many of the query's terms each row holds."""
        held = np.zeros(len(self), dtype=np.float32)
        for rows, _ in self.postings.values():
            np.add.at(held, rows, np.float32(1))
        return held

    @cached_property
    def coverage(self) -> Scores:
        """The share of the query's terms that each row holds, with a rare term counting for more."""
        held, total = np.zeros(len(self), dtype=np.float32), 0.0
        for rows, _ in self.postings.values():
            weight = rarity(len(rows), len(self))
            np.add.at(held, rows, np.float32(weight))
            total += weight
        held /= total or 1.0
        return held

    def fused(self, keyword_weight: float, method: Literal["scores", "rrf"] = "scores") -> Scores:
        """Meaning and keywords as one score. Without an embedder, keywords alone."""
        if method == "rrf" and self.cosine is not None:
            return _reciprocal_ranks(self.cosine) + _reciprocal_ranks(self.keyword) * (self.keyword > 0)
        return blend(self.cosine, self.keyword, keyword_weight)

    def best(self, scores: Scores, limit: int) -> Rows:
        """The rows with the highest scores, best first. Of equals, the one written last wins."""
        rows = _leaders(scores, limit)
        return self._ordered(rows, scores[rows], limit)[0]

    def best_fused(self, keyword_weight: float, limit: int) -> Rows:
        """`best` by `fused`, with exact cosines."""
        if not (self._meaning and self._meaning.stored and len(self)):
            return self.best(self.fused(keyword_weight), limit)
        share = keyword_weight / (1 - keyword_weight) / (float(self.keyword.max()) or 1.0)
        return self.best_with_meaning(share * self.keyword, limit, from_zero=True)[0]

    def best_with_meaning(self, others: Scores, limit: int, from_zero: bool) -> tuple[Rows, Scores]:
        """The best rows, and their scores: `others` plus the exact cosine, scaled from 0 to 1.

        With `from_zero`, that scale is the one of `scaled`. Otherwise the farthest row is at 0.
        """
        assert self._meaning and self.cosine is not None
        ends = np.array([self.cosine.argmin(), self.cosine.argmax()])
        span = _range(self.cosine[ends], from_zero)[1]
        rough = self.cosine / span
        rough += others
        slack = _ERRORS * self._meaning.error / span if self._meaning.stored else 0
        rows = _leaders(rough, limit, slack)
        rows = self._ordered(rows, rough[rows], limit + _MOST_SPARE)[0]
        cosine = self._exact(np.concatenate([rows, ends]))
        low, span = _range(cosine, from_zero)
        return self._ordered(rows, (cosine[: len(rows)] - low) / span + others[rows], limit)

    def _exact(self, rows: Rows) -> Scores:
        assert self._meaning and self.cosine is not None
        cosine = self.cosine[rows]
        if self._meaning.stored:
            numbers = self.numbers[rows].tolist()
            stored = self._meaning.stored(numbers)
            # A row that was deleted meanwhile keeps its rough value.
            if held := [at for at, number in enumerate(numbers) if number in stored]:
                cosine[held] = np.vecdot(np.array([stored[numbers[at]] for at in held]), self._meaning.query)
        return cosine

    def _ordered(self, rows: Rows, scores: Scores, limit: int) -> tuple[Rows, Scores]:
        limit = max(limit, 0)
        if 0 < 4 * limit < len(rows):
            # Without an embedder most rows tie at zero, and sorting them all would be slow.
            cut = np.partition(scores, -limit)[-limit]
            above, level = np.flatnonzero(scores > cut), np.flatnonzero(scores == cut)
            wanted = limit - len(above)
            latest = level[np.argpartition(self.numbers[rows[level]], -wanted)[-wanted:]]
            chosen = np.concatenate([above, latest])
            rows, scores = rows[chosen], scores[chosen]
        order = np.lexsort((-self.numbers[rows], -scores))[:limit]
        return rows[order], scores[order]


def _leaders(scores: Scores, limit: int, slack: float = 0) -> Rows:
    """The rows that score at least as much as the best `limit` do, less `slack`. None that scores -inf."""
    floor = float(np.finfo(scores.dtype).min)
    if 0 < limit * _BLOCKS * 2 <= len(scores):
        # The best of each of several groups give a floor, far more quickly than a partition of all.
        peaks = scores[: len(scores) // _BLOCKS * _BLOCKS].reshape(_BLOCKS, -1).max(axis=0)
        floor = max(floor, float(np.partition(peaks, -limit)[-limit]) - slack)
    rows = np.flatnonzero(scores >= floor)
    if 0 < limit < len(rows):
        found = scores[rows]
        rows = rows[found >= np.partition(found, -limit)[-limit] - slack]
    return rows


def _range(cosine: Scores, from_zero: bool) -> tuple[float, float]:
    """Its low end and its width."""
    low, high = float(cosine.min()), float(cosine.max())
    if from_zero:
        low, high = min(low, 0), max(high, 0)
    return low, (high - low) or 1.0


def rarity(holding: int, total: int) -> float:
    """A term's inverse document frequency, in the form that is never negative."""
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


def bm25(postings: Iterable[Postings], lengths: Scores) -> Scores:
    scores = np.zeros(len(lengths), dtype=np.float32)
    average = float(lengths.sum()) / max(len(lengths), 1) or 1.0
    damping = np.multiply(lengths, _K1 * _B / average, dtype=np.float32)
    damping += _K1 * (1 - _B)
    for rows, counts in (each for each in postings if len(each.rows)):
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

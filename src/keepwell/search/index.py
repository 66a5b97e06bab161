"""The vectors and keyword postings of one scope. Rows are appended and marked dead, never moved."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell.language.text import END, SKIPPED, numbered_terms
from keepwell.search.embedding import Vectors
from keepwell.search.matches import Matches, Meaning, Postings
from keepwell.search.vectors import QUANTIZE_FROM, Matrix, quantize, rounding_error

# Python's own cost of an index, and of one key with its value in a dict.
_INDEX_BYTES = 2_000
_KEY_BYTES = 220
# One integer, and the room that an array keeps to grow into.
_POSTING_BYTES = 4.25
# A posting is a row, and in these low bits how often the term is in it. BM25 cannot tell 63 from more.
_COUNT_BITS = 6
_MOST_COUNTED = 2**_COUNT_BITS - 1
# Texts are split into terms this many characters at a time.
_POSTED_AT_ONCE = 6_000_000
_NOT_COLUMNS = ("alive", "vector", "step")
_NOWHERE = Postings(np.empty(0, np.intp), np.empty(0, np.uint32))


class Index:
    """Not thread-safe. What `snapshot` returns stays valid while the index changes."""

    def __init__(self, expected_rows: int = 0) -> None:
        self._expected = expected_rows
        self._size = 0
        self._dead = 0
        self._arrays: dict[str, NDArray[Any]] = {}
        self._postings: dict[str, array[int]] = {}
        self._posting_count = 0
        self._unposted: list[str] = []
        self._unposted_size = 0
        self._largest_number = -1
        self._largest_step = 0.0
        self._labels: dict[str, dict[str, int]] = {}

    @property
    def nbytes(self) -> int:
        self._post()
        keys = len(self._postings) + sum(map(len, self._labels.values()))
        arrays = sum(values.nbytes for values in self._arrays.values())
        return _INDEX_BYTES + arrays + keys * _KEY_BYTES + round(self._posting_count * _POSTING_BYTES)

    @property
    def is_mostly_dead(self) -> bool:
        return self._dead > 32 and 2 * self._dead > self._size

    def add(
        self,
        numbers: Sequence[int],
        texts: Sequence[str],
        vectors: NDArray[np.floating[Any]] | None,
        columns: Mapping[str, Sequence[Any]],
    ) -> None:
        """Add rows, replacing any with the same numbers. A column holds numbers, or labels as text."""
        if min(numbers) <= self._largest_number:
            self.remove(numbers)
        self._largest_number = max(self._largest_number, max(numbers))
        self._append("number", np.array(numbers, dtype=np.int64))
        self._append("alive", np.ones(len(numbers), dtype=bool))
        self._append("length", np.zeros(len(numbers), dtype=np.float32))
        if vectors is not None:
            self._append_vectors(vectors.astype(np.float32, copy=False))
        for name, values in columns.items():
            if isinstance(values[0], str):
                codes = self._labels.setdefault(name, {})
                coded = [codes.setdefault(label, len(codes)) for label in values]
                self._append(name, np.array(coded, dtype=np.int32))
            else:
                self._append(name, np.array(values, dtype=np.float64))
        self._size += len(numbers)
        self._unposted += texts
        self._unposted_size += sum(map(len, texts))
        if self._unposted_size > _POSTED_AT_ONCE:
            self._post()

    def remove(self, numbers: Sequence[int]) -> None:
        if self._size and numbers:
            self._mark_dead(np.isin(self._view("number"), numbers))

    def keep_only(self, numbers: Sequence[int]) -> None:
        if self._size:
            self._mark_dead(~np.isin(self._view("number"), numbers))

    def snapshot(
        self,
        query_terms: Iterable[str],
        query_vector: NDArray[np.float32] | None,
        stored: Callable[[list[int]], Mapping[int, Vectors]] | None = None,
    ) -> Matches | None:
        """How every live row matches a query, or None if there is no such row.

        `stored` gives exact vectors by their rows' numbers.
        """
        if self._size == self._dead:
            return None
        self._post()
        meaning = None
        if query_vector is not None:
            matrix = Matrix(self._view("vector"), self._view("step") if "step" in self._arrays else None)
            scan, error = cache(matrix.scan(query_vector)), rounding_error(query_vector, self._largest_step)
            meaning = Meaning(matrix, query_vector, scan, error, None if matrix.steps is None else stored)
        postings = {term: self._unpacked(term) for term in query_terms}
        columns = {name: self._view(name) for name in self._arrays if name not in _NOT_COLUMNS}
        matches = Matches(columns, self._labels, postings, meaning)
        return matches.only(self._view("alive")) if self._dead else matches

    def _unpacked(self, term: str) -> Postings:
        if term not in self._postings:
            return _NOWHERE
        packed = np.frombuffer(self._postings[term], dtype=np.uint32)
        return Postings((packed >> _COUNT_BITS).astype(np.intp), packed & _MOST_COUNTED)

    def _view(self, name: str) -> NDArray[Any]:
        return self._arrays[name][: self._size]

    def _mark_dead(self, rows: NDArray[np.bool_]) -> None:
        alive = self._view("alive")
        alive[rows] = False
        self._dead = self._size - int(np.count_nonzero(alive))

    def _post(self) -> None:
        """Fill in the postings and lengths of the latest rows."""
        if not self._unposted:
            return
        first = self._size - len(self._unposted)
        names, numbers = numbered_terms(self._unposted)
        found = np.fromiter(numbers, np.int32, len(numbers))
        rows, is_term = np.cumsum(found == END, dtype=np.int32), found > SKIPPED
        rows = rows[is_term]
        keys = np.left_shift(found[is_term], 32, dtype=np.int64)
        keys |= rows + first
        pairs, counts = np.unique(keys, return_counts=True)
        packed = ((pairs << _COUNT_BITS) | np.minimum(counts, _MOST_COUNTED)).astype(np.uint32).tobytes()
        starts = 4 * np.searchsorted(pairs >> 32, np.arange(len(names) + 1))
        for term, (start, stop) in zip(names, pairwise(starts.tolist()), strict=True):
            if (postings := self._postings.get(term)) is None:
                postings = self._postings[term] = array("I")
            postings.frombytes(packed[start:stop])
        self._posting_count += len(pairs)
        self._view("length")[first:] = np.bincount(rows, minlength=len(self._unposted))
        self._unposted, self._unposted_size = [], 0

    def _append_vectors(self, vectors: Vectors) -> None:
        if "step" not in self._arrays:
            if max(self._size + len(vectors), self._expected) < QUANTIZE_FROM:
                return self._append("vector", vectors)
            if self._size:
                self._arrays["vector"], self._arrays["step"] = quantize(self._view("vector"))
                self._largest_step = float(self._view("step").max())
        codes, steps = quantize(vectors)
        self._largest_step = max(self._largest_step, float(steps.max()))
        self._append("vector", codes)
        return self._append("step", steps)

    def _append(self, name: str, values: NDArray[Any]) -> None:
        end = self._size + len(values)
        held = self._arrays.get(name)
        if held is None or end > len(held):
            # The spare room lets most saves append in place.
            room = max(end, self._expected)
            grown = np.empty((room + min(room // 8, 1_000) + 4, *values.shape[1:]), values.dtype)
            if held is not None:
                grown[: self._size] = held[: self._size]
            held = self._arrays[name] = grown
        held[self._size : end] = values

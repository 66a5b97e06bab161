"""The vectors and keyword postings of one scope. Rows are appended and marked dead, never moved."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell.language.text import terms
from keepwell.search.matches import Matches, Postings

# Python's own cost of an index, and of one key with its value in a dict.
_INDEX_BYTES = 2_000
_KEY_BYTES = 220
# Two integers, and the room that an array keeps to grow into.
_POSTING_BYTES = 9
# `matmul` wakes the BLAS threads, which then spin, and on a busy machine cost more than they save.
_ROWS_WORTH_THREADS = 25_000


class Index:
    """Not thread-safe. What `snapshot` returns stays valid while the index changes."""

    def __init__(self) -> None:
        self._size = 0
        self._dead = 0
        self._arrays: dict[str, NDArray[Any]] = {}
        # For each term: a row, how often the term is in it, the next row, and so on.
        self._postings: dict[str, array[int]] = {}
        self._posting_count = 0
        self._labels: dict[str, dict[str, int]] = {}

    @property
    def nbytes(self) -> int:
        keys = len(self._postings) + sum(map(len, self._labels.values()))
        arrays = sum(values.nbytes for values in self._arrays.values())
        return _INDEX_BYTES + arrays + keys * _KEY_BYTES + self._posting_count * _POSTING_BYTES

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
        self.remove(numbers)
        lengths = [self._post(row, text) for row, text in enumerate(texts, self._size)]
        self._append("number", np.array(numbers, dtype=np.int64))
        self._append("alive", np.ones(len(numbers), dtype=bool))
        self._append("length", np.array(lengths, dtype=np.float32))
        if vectors is not None:
            self._append("vector", vectors, np.float32)
        for name, values in columns.items():
            if isinstance(values[0], str):
                codes = self._labels.setdefault(name, {})
                self._append(name, np.array([codes.setdefault(label, len(codes)) for label in values]))
            else:
                self._append(name, np.array(values, dtype=np.float64))
        self._size += len(numbers)

    def remove(self, numbers: Sequence[int]) -> None:
        if self._size and numbers:
            self._mark_dead(np.isin(self._view("number"), numbers))

    def keep_only(self, numbers: Sequence[int]) -> None:
        if self._size:
            self._mark_dead(~np.isin(self._view("number"), numbers))

    def snapshot(
        self, query_terms: Iterable[str], query_vector: NDArray[np.float32] | None
    ) -> Matches | None:
        """How every live row matches a query, or None if there is no such row."""
        if self._size == self._dead:
            return None
        postings = {}
        for term in query_terms:
            pairs = np.array(self._postings.get(term, ()), dtype=np.int32)
            postings[term] = Postings(pairs[::2], pairs[1::2])
        columns = {name: self._view(name) for name in self._arrays if name not in ("alive", "vector")}
        if query_vector is not None:
            product = np.matmul if self._size >= _ROWS_WORTH_THREADS else np.vecdot
            columns["cosine"] = product(self._view("vector"), query_vector)
        matches = Matches(columns, self._labels, postings, self._arrays.get("vector"))
        return matches.only(self._view("alive")) if self._dead else matches

    def _view(self, name: str) -> NDArray[Any]:
        return self._arrays[name][: self._size]

    def _mark_dead(self, rows: NDArray[np.bool_]) -> None:
        alive = self._view("alive")
        alive[rows] = False
        self._dead = self._size - int(np.count_nonzero(alive))

    def _post(self, row: int, text: str) -> int:
        found = terms(text)
        counts = Counter(found)
        for term, count in counts.items():
            if (postings := self._postings.get(term)) is None:
                postings = self._postings[term] = array("i")
            postings.append(row)
            postings.append(count)
        self._posting_count += len(counts)
        return len(found)

    def _append(self, name: str, values: NDArray[Any], dtype: Any = None) -> None:
        end = self._size + len(values)
        held = self._arrays.get(name)
        if held is None or end > len(held):
            # The spare room lets most saves append in place.
            grown = np.empty((end + end // 8 + 4, *values.shape[1:]), dtype or values.dtype)
            if held is not None:
                grown[: self._size] = held[: self._size]
            held = self._arrays[name] = grown
        held[self._size : end] = values

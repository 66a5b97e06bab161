"""The vectors of an index: exact while they are few, and one byte a number once they are many."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numkong
import numpy as np
from numpy.typing import NDArray

from keepwell import workers
from keepwell.search.embedding import Vectors

# From here on, a scan of bytes and a second look at the best rows is quicker than an exact scan.
QUANTIZE_FROM = 5_000
_ROWS_A_THREAD = 25_000
# More would only wait for memory.
_THREADS = min(os.cpu_count() or 1, 4)
_PIECES = 5


class Matrix(NamedTuple):
    values: NDArray[Any]
    # If the values are bytes: what one unit stands for in each row.
    steps: NDArray[np.float32] | None

    def rows(self, rows: NDArray[np.integer[Any]]) -> Vectors:
        found: Vectors = self.values[rows]
        return found if self.steps is None else found * self.steps[rows, None]

    def scan(self, query: Vectors) -> Callable[[], Vectors]:
        """Starts on the cosines with the other cores. What it gives does the rest, and returns them all."""
        if (steps := self.steps) is None:
            # Not `matmul`: it wakes the BLAS threads, which then spin.
            return partial(np.vecdot, self.values, query)
        codes, [step] = quantize(query[None])
        found = np.empty(len(steps), np.float32)
        threads = max(1, min(_THREADS, len(found) // _ROWS_A_THREAD))
        # The caller's share is in pieces, for the others to take if it is late.
        shares = [*range(threads - 1), *np.linspace(threads - 1, threads, _PIECES + 1 if threads > 1 else 2)]
        left = deque(slice(*ends) for ends in pairwise(int(len(found) * it / threads) for it in shares))

        def work(take: Callable[[], slice]) -> None:
            with suppress(IndexError):
                while rows := take():
                    numkong.cdist(codes, self.values[rows], "dot", out=found[None, rows])
                    found[rows] *= steps[rows] * step

        helpers = [workers.start(partial(work, left.popleft)) for _ in range(threads - 1)]

        def finish() -> Vectors:
            work(left.pop)
            for helper in helpers:
                helper.result()
            return found

        return finish


def rounding_error(query: Vectors, largest_step: float) -> float:
    """The standard deviation of a cosine made from bytes. Each side rounds by up to half of its step."""
    return float(np.hypot(np.abs(query).max() / 127, largest_step)) / 12**0.5


def quantize(vectors: Vectors) -> tuple[NDArray[np.int8], Vectors]:
    steps = (np.maximum(vectors.max(axis=1), -vectors.min(axis=1)) / 127).clip(min=1e-12)
    # This cast rounds, where numpy's would cut.
    return np.asarray(numkong.astype(vectors * (1 / steps[:, None]), "int8")), steps


def widen(vectors: NDArray[np.float16]) -> Vectors:
    """Ten times as quick as numpy's cast."""
    return np.asarray(numkong.astype(vectors, "float32"))

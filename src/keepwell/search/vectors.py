"""The vectors of an index: exact while they are few, and one byte a number once they are many."""

import os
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


class Matrix(NamedTuple):
    values: NDArray[Any]
    # If the values are bytes: what one unit stands for in each row.
    steps: NDArray[np.float32] | None

    def rows(self, rows: NDArray[np.integer[Any]]) -> Vectors:
        found: Vectors = self.values[rows]
        return found if self.steps is None else found * self.steps[rows, None]

    def cosines(self, query: Vectors) -> Vectors:
        if self.steps is None:
            # Not `matmul`: it wakes the BLAS threads, which then spin.
            found: Vectors = np.vecdot(self.values, query)
            return found
        codes, [step] = quantize(query[None])
        found = np.empty(len(self.values), np.float32)

        def scan(start: int, stop: int) -> None:
            numkong.cdist(codes, self.values[start:stop], "dot", out=found[None, start:stop])

        parts = max(1, min(_THREADS, len(found) // _ROWS_A_THREAD))
        own, *others = pairwise(len(found) * part // parts for part in range(parts + 1))
        helpers = [workers.start(partial(scan, *span)) for span in others]
        scan(*own)
        for helper in helpers:
            helper.result()
        found *= self.steps
        found *= step
        return found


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

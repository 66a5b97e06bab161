import math
import tracemalloc

import numpy as np
import pytest

from keepwell.language.text import terms
from keepwell.search.index import Index


def match(texts, query, cosines=None):
    index = Index()
    vectors = None if cosines is None else np.array([[cosine] for cosine in cosines])
    index.add(range(len(texts)), texts, vectors, {"parity": [str(row % 2) for row in range(len(texts))]})
    return index.snapshot(terms(query), None if cosines is None else np.ones(1, dtype=np.float32))


def test_keyword_scores_are_bm25():
    matches = match(["fern fern pot", "pot"], "fern")
    expected = math.log(2) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 3 / 2))
    assert matches.keyword.tolist() == pytest.approx([expected, 0])


def test_rows_that_are_filtered_out_leave_no_trace_in_scores():
    texts = ["fern pot", "fern fern fern secret", "clay pot", "fern"]
    everything = match(texts, "fern pot secret", [0.2, 0.9, 0.1, 0.8])
    filtered = everything.only(everything.among("parity", ["0", "unknown"]))
    alone = match(texts[::2], "fern pot secret", [0.2, 0.1])
    assert filtered.numbers.tolist() == [0, 2]
    assert filtered.fused(0.4).tolist() == alone.fused(0.4).tolist()
    assert filtered.coverage.tolist() == alone.coverage.tolist()


def test_score_fusion_sees_margins_and_rank_fusion_does_not():
    matches = match(["fern", "fern pot", "pot", "clay"], "fern", [0.1, 0.2, 0.9, 0.15])
    assert matches.best(matches.fused(0.3, "scores"), 1).tolist() == [2]
    assert matches.best(matches.fused(0.3, "rrf"), 1).tolist() == [1]


@pytest.mark.parametrize("limit", range(7))
def test_of_equal_scores_the_newest_is_first(limit):
    matches = match(["pot", "fern", "clay", "moss", "soil"], "fern")
    assert matches.best(matches.keyword, limit).tolist() == [1, 4, 3, 2, 0][:limit]


def test_a_snapshot_is_not_changed_by_later_writes():
    index = Index()
    index.add([1], ["fern"], None, {})
    before = index.snapshot(["fern"], None)
    index.add([1, 2], ["moss", "fern"], None, {})
    assert (before.numbers.tolist(), before.coverage.tolist()) == ([1], [1])


def test_an_index_takes_no_more_memory_than_it_says():
    texts = [f"word{row} word{row // 2} shared text" for row in range(2000)]
    vectors = np.ones((len(texts), 16))
    terms(" ".join(texts))  # The cache of stems belongs to no index.
    tracemalloc.start()
    try:
        index = Index()
        index.add(range(len(texts)), texts, vectors, {})
        used = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert used <= index.nbytes <= 2 * used

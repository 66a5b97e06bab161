import math
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.language.text import terms
from keepwell.search.embedding import unit
from keepwell.search.index import Index

PIECES = [
    *" ,'’—…_\n\u00a0·é",
    "the",
    "IT",
    "NASA",
    "won",
    "t",
    "thé",
    "bought",
    "Ferns",
    "42",
    "東京",
    "won’t",
]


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
        index.snapshot([], None)
        used = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert used <= index.nbytes <= 2 * used


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=1, max_size=4))
@settings(max_examples=400)
def test_an_index_holds_exactly_the_terms_of_each_text(texts):
    index, expected = Index(), [Counter(terms(text)) for text in texts]
    index.add(range(len(texts)), texts, None, {})
    matches = index.snapshot({term for counts in expected for term in counts}, None)
    found = [Counter() for _ in texts]
    for term, (rows, counts) in matches.postings.items():
        for row, count in zip(rows, counts, strict=True):
            found[row][term] = count
    assert found == expected and matches.lengths.tolist() == [counts.total() for counts in expected]


@pytest.mark.parametrize("size", [5, 3000])
@pytest.mark.parametrize("values", [3, 10**6], ids=["ties", "distinct"])
def test_the_best_rows_are_those_of_a_full_sort(size, values):
    scores = np.random.default_rng(0).integers(values, size=size).astype(float)
    expected = sorted(range(size), key=lambda row: (-scores[row], -row))[:7]
    assert match([""] * size, "").best(scores, 7).tolist() == expected


def test_rescoring_gives_the_exact_order_where_bytes_alone_do_not(monkeypatch):
    random, size = np.random.default_rng(0), 50_000
    # Crowded into a narrow cone, as some models' vectors are.
    vectors = unit(1 + 0.3 * random.standard_normal((size + 30, 32), dtype=np.float32))
    texts = [f"word{row % 50}" for row in range(size)]

    def built():
        index = Index()
        # The first rows are stored exactly, and quantised when the rest arrive.
        for part in (slice(0, 100), slice(100, size)):
            index.add(range(size)[part], texts[part], vectors[part], {})
        index.remove(range(0, size, 7))
        return index

    def tops(index, stored=None):
        found = (index.snapshot(["word3"], query, stored) for query in vectors[size:])
        return [it.numbers[it.best_fused(0.01, 5)].tolist() for it in found]

    small = built()
    monkeypatch.setattr("keepwell.search.index.QUANTIZE_FROM", math.inf)
    exact = built()
    assert tops(small, lambda numbers: {number: vectors[number] for number in numbers}) == tops(exact)
    assert tops(small, lambda numbers: {}) != tops(exact)
    assert small.nbytes < exact.nbytes / 2
    rough, true = (index.snapshot([], vectors[0]) for index in (small, exact))
    assert rough.cosines(vectors[1]) == pytest.approx(true.cosines(vectors[1]), abs=0.01)
    assert rough.vectors(np.array([3, 500])) == pytest.approx(true.vectors(np.array([3, 500])), abs=0.01)

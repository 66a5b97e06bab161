"""Decides which passages bear on a question at all. When none does, the answer is "no match".

To withhold an answer is worse than to show a weak passage, which the model can still set aside. So each rule
rejects only what chance alone would have found.
"""

import math
from functools import cached_property

from keepwell.search.embedding import Embedder, Vectors
from keepwell.search.matches import Mask, Matches

# Cosines mean something else in each model, and the figures below were measured with this one.
_CALIBRATED = "all-MiniLM-L6-v2"
_KEYWORD_WEIGHT = 0.3
# Once one passage clears the threshold, others may follow that reach these shares of it and of that passage.
_SHARE_OF_THRESHOLD, _SHARE_OF_BEST = 0.75, 0.55
# By words alone: the share of the threshold to reach in coverage, or how many words to hold.
_COVERAGE_SHARE, _ENOUGH_WORDS = 0.7, 3
# So few passages say nothing of how rare a word is, so any shared word counts.
_TOO_FEW_TO_WEIGH = 5
# About nothing that a library is likely to hold. They show what an unknown model gives to unrelated text.
_UNRELATED = (
    "Tides\nThe moon pulls the sea into two bulges, so most coasts have two high tides a day.",
    "Violins > Varnish\nMakers brush on many thin coats and let each one dry in the sun.",
    "Chess\nA pawn that reaches the far rank becomes a queen, a rook, a bishop or a knight.",
    "Mosses\nThey have no roots, and spread by spores in damp and shaded places.",
    "Bronze Age > Trade\nTin was carried across the mountains by mule and melted with copper.",
    "Dumplings\nKnead the dough, fold it round the filling and steam for ten minutes.",
)


def holds_every_word(matches: Matches) -> Mask:
    return matches.coverage > 0.999


class Relevance:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder

    def of(self, matches: Matches, query: str) -> Mask:
        # The more passages there are, the closer the best of them comes by chance.
        threshold = min(0.10 + 0.038 * math.log(len(matches)), 0.38)
        if self._embedder is None or matches.cosine is None:
            return _by_words(matches, threshold)
        if not self._embedder.name.endswith(_CALIBRATED):
            unrelated = float((self._unrelated @ self._embedder.embed_query(query)).max())
            return _by_words(matches, threshold) | (matches.cosine > unrelated)
        evidence = matches.cosine + _KEYWORD_WEIGHT * matches.coverage
        best = float(evidence.max())
        floor = max(_SHARE_OF_THRESHOLD * threshold, _SHARE_OF_BEST * best) if best >= threshold else math.inf
        return (evidence >= floor) | holds_every_word(matches)

    @cached_property
    def _unrelated(self) -> Vectors:
        assert self._embedder is not None
        return self._embedder.embed(_UNRELATED)


def _by_words(matches: Matches, threshold: float) -> Mask:
    is_covered = (
        len(matches) <= _TOO_FEW_TO_WEIGH
        or matches.coverage.max() >= _COVERAGE_SHARE * threshold
        or matches.term_counts.max() >= _ENOUGH_WORDS
    )
    return matches.coverage > (0 if is_covered else math.inf)

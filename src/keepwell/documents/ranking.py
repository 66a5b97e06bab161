"""Orders passages for a question, and decides whether the documents cover it at all."""

from typing import Literal

from keepwell.search.matches import Matches

_KEYWORD_WEIGHT = 0.4


def rank(matches: Matches, limit: int, fusion: Literal["scores", "rrf"], embedder: str | None) -> list[int]:
    """The numbers of the best passages, or none if the documents do not cover the question."""
    rows = matches.best(matches.fused(_KEYWORD_WEIGHT, fusion), limit)
    related = matches.keyword > 0
    if matches.cosine is not None:
        related |= matches.cosine > 0.3
    return [int(number) for number in matches.numbers[rows[related[rows]]]]

"""Tells whether a text gives away someone's health or pay: by rules, and then by meaning."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keepwell.language.text import fold
from keepwell.memory.policy import topic_patterns as wording

if TYPE_CHECKING:
    from keepwell.search.embedding import Embedder, Vectors

TOPICS = ("health", "pay")
# Written by `python -m benchmarks.policy --fit`.
WEIGHTS_FILE = Path(__file__).with_name("topic_weights.json")

_WEIGHT_OF_A_SIGN = 0.25


@cache
def _rules() -> dict[str, re.Pattern[str]]:
    return {
        "harmless": re.compile(rf"\b(?:{wording.HARMLESS})"),
        "health": re.compile(rf"\b(?:{wording.HEALTH})\b"),
        "pay": re.compile(rf"(?<![\w,.])(?:{wording.PAY})"),
    }


def _folded(text: str) -> str:
    # No real word is this long, and the patterns' time grows with the square of a word's length.
    return re.sub(r"(\S{40})\S+", r"\1", fold(text)).replace("’", "'")


def topic_by_rules(text: str, topics: Sequence[str]) -> str | None:
    if not topics:
        return None
    rules = _rules()
    folded = _folded(text)
    found = [topic for topic in topics if rules[topic].search(folded)]
    rest = rules["harmless"].sub("-", folded) if found else ""
    return next((topic for topic in found if rules[topic].search(rest)), None)


def features(texts: Sequence[str], embedder: "Embedder") -> "Vectors":
    """The embedding of each text less its harmless phrases, followed by its signs."""
    import numpy as np

    folded = [_folded(text) for text in texts]
    rests = [_rules()["harmless"].sub("work", text) for text in folded]
    signs = [
        [rest != text, *(bool(re.search(rf"\b(?:{sign})", rest[:2000])) for sign in wording.SIGNS)]
        for text, rest in zip(folded, rests, strict=True)
    ]
    return np.hstack([embedder.embed(rests), np.array(signs, dtype=np.float32) * _WEIGHT_OF_A_SIGN])


@cache
def _fitted() -> dict[str, Any]:
    return dict(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")))


def is_calibrated_for(embedder: "Embedder | None") -> bool:
    return embedder is not None and embedder.name == _fitted()["embedder"]


def topics_by_meaning(
    texts: Sequence[str], topics: Sequence[str], embedder: "Embedder | None"
) -> list[str | None]:
    """The topic of each text. All None with any embedder but the one that the weights were fitted to."""
    if not (texts and topics and embedder and is_calibrated_for(embedder)):
        return [None] * len(texts)
    import numpy as np

    lines = [_fitted()[topic] for topic in topics]
    scores = features(texts, embedder) @ np.array([line["weights"] for line in lines]).T
    scores += [line["bias"] for line in lines]
    return [topics[row.argmax()] if row.max() > 0 else None for row in scores]

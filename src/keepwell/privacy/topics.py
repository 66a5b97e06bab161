"""Tells whether a text gives away someone's health or pay."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keepwell.search.embedding import Embedder

TOPICS = ("health", "pay")
_RULES = {"health": r"chemo|diagnos|diabet|cancer|allerg|medicat|therap|pregnan", "pay": r"salary|\bearns?\b"}


def topic_by_rules(text: str, topics: Sequence[str]) -> str | None:
    return next((topic for topic in topics if re.search(_RULES[topic], text, re.IGNORECASE)), None)


def topics_by_meaning(
    texts: list[str], topics: Sequence[str], embedder: "Embedder | None"
) -> list[str | None]:
    return [None] * len(texts)

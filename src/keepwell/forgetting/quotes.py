"""Conversation search copies lines of one thread into another's tool results."""

import re
from collections.abc import Iterable

from keepwell.storage.edits import Scrub


def without_quotes_of(threads: Iterable[str]) -> Scrub:
    names = "|".join(re.escape(" ".join(thread.split())) for thread in threads)
    hit = re.compile(
        rf"^\[\d+\] [^\n]*, thread (?:{names})(?:\n(?:[> ] |\[forgotten\])[^\n]*)+", re.MULTILINE
    )
    return lambda text: hit.sub("[a deleted thread]", text)

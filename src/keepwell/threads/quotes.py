"""Conversation search copies lines of one thread into another. They go when their thread is deleted.

A result is a heading and then one block for each hit. Its artifact names the thread of each block.
"""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, Text, cast, select

from keepwell.storage.edits import Scrub
from keepwell.storage.rows import ThreadRow
from keepwell.storage.schema import messages
from keepwell.threads import transcript

QUOTED_THREADS = "keepwell_quoted_threads"
SEPARATOR = "\n\n"
_DELETED = "[a deleted thread]"
_TOOL = "search_conversations"


def threads_that_searched(connection: Connection, user_id: str) -> set[str]:
    """The keys of those that may quote another."""
    searched = cast(messages.c.details, Text).contains(_TOOL)
    return set(
        connection.scalars(select(messages.c.thread_key).where(messages.c.user_id == user_id, searched))
    )


def without_quotes_of(deleted: Sequence[ThreadRow], connection: Connection, key: str) -> Scrub:
    """What takes the quotations of those threads out of the thread `key`."""
    quotes = list(_quotes(deleted, connection, key))

    def scrub(text: str) -> str:
        for quote in quotes:
            text = text.replace(quote, _DELETED)
        return text

    return Scrub(scrub)


def _quotes(deleted: Sequence[ThreadRow], connection: Connection, key: str) -> Iterator[str]:
    keys = {thread.key for thread in deleted}
    for details in filter(None, (row.details for row in transcript.read(connection, key))):
        for name, call in details["tool_calls"].items():
            if call["name"] != _TOOL or not call["result"]:
                continue
            sources, blocks = details.get("quoted", {}).get(name), call["result"].split(SEPARATOR)[1:]
            if sources is None:
                # Format 0001 recorded no sources, so each block that names a deleted thread goes.
                names = [" ".join(thread.id.split()) for thread in deleted]
                yield from (block for block in blocks if any(each in block for each in names))
            elif len(sources) == len(blocks):
                yield from (block for block, source in zip(blocks, sources, strict=True) if source in keys)
            elif keys.intersection(sources):  # A middleware or a forget has reshaped it.
                yield call["result"]

"""What a model could see when it wrote: ids only, and rows are only ever added.

A turn also sees all that came before it in its own thread, in the window or through the summary. That goes
without saying, so it is not stored.
"""

from typing import Literal, NamedTuple

from sqlalchemy import Connection, insert, select

from keepwell.context import Seen
from keepwell.errors import NotFound
from keepwell.storage.rows import fetch, select_rows
from keepwell.storage.schema import messages, provenance, threads

Writer = Literal["turn", "extraction"]
# A thread's key, and a position in it.
Address = tuple[str, int]

_INSERT = insert(provenance)


class _Row(NamedTuple):
    thread_key: str
    position: int
    memories: list[str]
    messages: list[Address]


def record(connection: Connection, asked: Address, seen: Seen, writer: Writer = "turn") -> None:
    """`asked` is the user's message that the model answered or read."""
    ids = {"memories": sorted(seen.memories), "messages": sorted(seen.messages)}
    connection.execute(_INSERT, {"thread_key": asked[0], "position": asked[1], "writer": writer, **ids})


def read(
    connection: Connection, user_id: str, writer: Writer = "turn", asked: Address | None = None
) -> dict[Address, Seen]:
    """By the user's message. One is missing if it was imported, crashed, or is older than this table."""
    query = select_rows(_Row, provenance).join_from(provenance, threads)
    query = query.where(threads.c.user_id == user_id, provenance.c.writer == writer)
    if asked:
        query = query.where(provenance.c.thread_key == asked[0], provenance.c.position == asked[1])
    found: dict[Address, Seen] = {}
    for row in fetch(connection, _Row, query):
        seen = found.setdefault((row.thread_key, row.position), Seen())
        seen.memories.update(row.memories)
        seen.messages.update((key, position) for key, position in row.messages)
    return found


def memories_seen(connection: Connection, user_id: str, key: str, position: int) -> set[str]:
    """By the turn that the message at this position belongs to."""
    line = select(messages.c.position, messages.c.role, messages.c.details).where(
        messages.c.thread_key == key
    )
    if connection.execute(line.where(messages.c.position == position)).first() is None:
        raise NotFound(f"The thread has no message at position {position}. Its first message is at 0.")
    before = line.where(messages.c.role == "user", messages.c.position <= position)
    if (asked := connection.execute(before.order_by(messages.c.position.desc()).limit(1)).first()) is None:
        return set()
    seen = read(connection, user_id, asked=(key, asked.position)).get((key, asked.position), Seen())
    # Format 0001 had no provenance, but did note what was recalled.
    return seen.memories.union((asked.details or {}).get("recalled", []))

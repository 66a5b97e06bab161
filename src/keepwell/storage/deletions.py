"""The log of what was deleted: ids and spans, never text, under the user's pseudonym.

It keeps an old export from bringing a fact back, and holds what is needed to repeat a deletion on a backup.
"""

from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict

from sqlalchemy import Connection, insert, select

from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.rows import fetch, select_rows
from keepwell.storage.schema import deletions, new_id, now

Kind = Literal["forget", "threads", "erase", "action", "tokens"]


class Entry(NamedTuple):
    id: str
    pseudonym: str
    at: datetime
    kind: Kind
    # forget: `depth`; `memories`, and those of them `stating` the fact; `threads`, a ThreadEntry by key.
    # threads: `threads`, by key. erase: nothing. action: `action` and `status`. tokens: `tokens`, by id.
    ids: dict[str, Any]


class ThreadEntry(TypedDict):
    # A message's position, a start and an end in its text, and that text's length.
    spans: list[tuple[int, int, int, int]]
    # Whether text went from outside the transcript too.
    elsewhere: bool
    stated_from: int | None
    exposed_from: int | None
    kept_turns: list[int]


def record(connection: Connection, user_id: str, kind: Kind, **ids: Any) -> None:
    """Call it in the transaction that deletes. `Entry` says what each kind holds."""
    values = {"id": new_id(), "pseudonym": pseudonym(connection, user_id), "at": now()}
    connection.execute(insert(deletions), {**values, "kind": kind, "ids": ids})


def entries(connection: Connection) -> list[Entry]:
    """Oldest first."""
    return fetch(connection, Entry, select_rows(Entry, deletions).order_by(deletions.c.at))


def forgotten_memories(connection: Connection, user_id: str) -> set[str]:
    """The id of every memory that this user had forgotten, in each of its versions."""
    theirs = (deletions.c.pseudonym == pseudonym(connection, user_id), deletions.c.kind == "forget")
    entries = connection.scalars(select(deletions.c.ids).where(*theirs))
    return {memory for ids in entries for memory in ids.get("memories", [])}

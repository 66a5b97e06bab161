"""The log of what was deleted: ids and spans, never text, under the user's pseudonym.

It keeps an old export from bringing a fact back, and holds what is needed to repeat a deletion on a backup.
"""

from typing import Any, Literal

from sqlalchemy import Connection, insert, select

from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.schema import deletions, new_id, now


def record(
    connection: Connection, user_id: str, kind: Literal["forget", "threads", "erase", "action"], **ids: Any
) -> None:
    """Call it in the transaction that deletes. `schema.deletions` says what each kind holds."""
    values = {"id": new_id(), "pseudonym": pseudonym(connection, user_id), "at": now()}
    connection.execute(insert(deletions), {**values, "kind": kind, "ids": ids})


def forgotten_memories(connection: Connection, user_id: str) -> set[str]:
    """The id of every memory that this user had forgotten, in each of its versions."""
    theirs = (deletions.c.pseudonym == pseudonym(connection, user_id), deletions.c.kind == "forget")
    entries = connection.scalars(select(deletions.c.ids).where(*theirs))
    return {memory for ids in entries for memory in ids.get("memories", [])}

"""The log of what was deleted, revoked or decided: ids and spans, never text, under the user's pseudonym.

It keeps an old export from bringing a fact back, and holds what a restore must repeat on a backup.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, select

from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.rows import fetch, select_rows
from keepwell.storage.schema import deletions, new_id, now, properties

Kind = Literal["forget", "threads", "erase", "action", "tokens", "rating", "gap"]
# The property that a backup has until it is brought up to date. It holds the entries that are to be repeated.
TO_REPEAT = "to_repeat"
# The key in `Connection.info` of the entries that go to the log's file once the transaction commits.
RECORDED = "keepwell_deletions"
_READ_TO_REPEAT = select(properties.c.value).where(properties.c.name == TO_REPEAT)


class Entry(NamedTuple):
    id: str
    pseudonym: str
    at: datetime
    kind: Kind
    # forget: `depth`; `memories`, and those of them `stating` the fact; `threads`, a ThreadEntry by key.
    # threads: `threads`, by key, and the `fingerprints` of their ids, since a user may have chosen those.
    # erase: nothing. action: `action` and `status`. tokens: `tokens`, by id. rating: `rating`, by id.
    # gap: nothing. It says that things may have happened, up to or from then, which the log does not hold.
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
    entry = Entry(new_id(), pseudonym(connection, user_id), now(), kind, ids)
    if (repeating := connection.scalar(_READ_TO_REPEAT)) is None:
        add(connection, [entry])
    elif kind == "forget":
        # A restore keeps the original entries. Only a forget must not be repeated twice, as its spans move.
        theirs = [it for it in from_json(repeating) if (it.kind, it.pseudonym) == (kind, entry.pseudonym)]
        add(connection, lacking(connection, theirs)[:1])


def gap() -> Entry:
    return Entry(new_id(), "", now(), "gap", {})


def add(connection: Connection, new: list[Entry]) -> None:
    if new:
        connection.execute(insert(deletions), [entry._asdict() for entry in new])
        connection.info.setdefault(RECORDED, []).extend(new)


def entries(connection: Connection) -> list[Entry]:
    """Oldest first."""
    return fetch(connection, Entry, select_rows(Entry, deletions).order_by(deletions.c.at))


def lacking(connection: Connection, others: Iterable[Entry]) -> list[Entry]:
    return without(others, connection.scalars(select(deletions.c.id)))


def without(found: Iterable[Entry], ids: Iterable[str]) -> list[Entry]:
    """Each once, and oldest first."""
    held = set(ids)
    return sorted({it.id: it for it in found if it.id not in held}.values(), key=lambda it: it.at)


def to_repeat(connection: Connection) -> list[Entry] | None:
    """None unless this database is a backup that has yet to be brought up to date."""
    stored = connection.scalar(_READ_TO_REPEAT)
    return None if stored is None else from_json(stored)


def as_json(found: list[Entry]) -> str:
    return TypeAdapter(list[Entry]).dump_json(found).decode()


def from_json(text: str) -> list[Entry]:
    return TypeAdapter(list[Entry]).validate_json(text)


def forgotten_memories(connection: Connection, user_id: str) -> set[str]:
    """The id of every memory that this user had forgotten, in each of its versions."""
    return _logged(connection, user_id, "forget", "memories")


def deleted_threads(connection: Connection, user_id: str) -> set[str]:
    """The fingerprint of each one's id. An erasure adds none, so that its user can start again."""
    return _logged(connection, user_id, "threads", "fingerprints")


def _logged(connection: Connection, user_id: str, kind: Kind, name: str) -> set[str]:
    theirs = (deletions.c.pseudonym == pseudonym(connection, user_id), deletions.c.kind == kind)
    entries = connection.scalars(select(deletions.c.ids).where(*theirs))
    return {each for ids in entries for each in ids.get(name, [])}

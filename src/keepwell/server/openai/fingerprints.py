"""Finds the thread of a chat client that names none, from a hash of the messages that it sends again.

A mark says "a client that holds these messages is at this point of this thread". It hashes what the client
was sent, not the transcript, so a forget does not disturb it. Two conversations that are alike so far have a
mark each, and each mark is taken once, so they never share a thread.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.exc import IntegrityError

from keepwell.storage.database import Database
from keepwell.storage.schema import fingerprints, threads

Line = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Mark:
    thread: str
    length: int


def digest(lines: Sequence[Line]) -> str:
    # Clients trim and rewrap what they keep, and some keep an empty reply after an error.
    kept = [(role, "".join(text.split())) for role, text in lines if text.strip()]
    return hashlib.sha256(json.dumps(kept).encode()).hexdigest()


class Fingerprints:
    def __init__(self, db: Database, user_id: str, private: bool) -> None:
        self._db, self._user_id, self._private = db, user_id, private

    def leave(self, lines: Sequence[Line], thread: str, length: int | None = None) -> None:
        """`length` is the thread's present length unless given."""
        query = select(threads.c.key, threads.c.length)
        query = query.where(threads.c.user_id == self._user_id, threads.c.id == thread)
        # The thread may be deleted at any moment, and then needs no mark.
        with suppress(IntegrityError), self._db.write() as connection:
            if found := connection.execute(query).first():
                state = {"length": found.length if length is None else length, "taken": False}
                connection.execute(
                    self._db.insert(fingerprints)
                    .values(user_id=self._user_id, digest=digest(lines), thread_key=found.key, **state)
                    .on_conflict_do_update(index_elements=list(fingerprints.primary_key), set_=state)
                )

    def take(self, lines: Sequence[Line]) -> Mark | None:
        """A mark that no request has gone on from. Of several, the newest."""
        unused = (*self._matching(lines), ~fingerprints.c.taken)
        while found := self._newest(*unused):
            key, mark = found
            with self._db.write() as connection:
                claim = update(fingerprints).where(*unused, fingerprints.c.thread_key == key)
                if connection.execute(claim.values(taken=True)).rowcount:
                    return mark
        return None

    def find(self, lines: Sequence[Line]) -> Mark | None:
        found = self._newest(*self._matching(lines))
        return found[1] if found else None

    def _matching(self, lines: Sequence[Line]) -> tuple[ColumnElement[bool], ...]:
        return fingerprints.c.user_id == self._user_id, fingerprints.c.digest == digest(lines)

    def _newest(self, *conditions: ColumnElement[bool]) -> tuple[str, Mark] | None:
        query = select(threads.c.key, threads.c.id, fingerprints.c.length).join_from(fingerprints, threads)
        query = query.where(*conditions, threads.c.private == self._private)
        with self._db.read() as connection:
            row = connection.execute(query.order_by(threads.c.updated_at.desc()).limit(1)).first()
        return (row.key, Mark(row.id, row.length)) if row else None

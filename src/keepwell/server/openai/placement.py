"""Finds the thread of a stateless chat request. Of its messages, only the newest is ever stored or read.

A client that names no thread is recognised by a fingerprint: a hash of the messages that it sends again,
stored with their position in a thread. It hashes what the client was sent, not the transcript, so a forget
does not disturb it. Two conversations that are alike so far have a fingerprint each, and each is taken once,
so they never share a thread.
"""

import hashlib
import json
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.exc import IntegrityError

from keepwell.api.user import User
from keepwell.errors import NotFound
from keepwell.storage.database import Database
from keepwell.storage.schema import fingerprints, new_id, threads

# A role and a text for each message.
Lines = list[tuple[str, str]]


class Position(NamedTuple):
    """The point in a thread after its first `length` messages."""

    thread: str
    length: int


class Placement:
    """Where one request belongs. Its calls block on the database."""

    def __init__(
        self, db: Database, user: User, lines: Lines, chat_id: str | None, key: str | None, private: bool
    ) -> None:
        self._db, self._user, self._lines, self._private = db, user, lines, private
        self._named = chat_id is not None
        self._key_lines = [("key", key)] if key else None
        self.thread, self.length = self._end_of(chat_id) if chat_id is not None else self._recognise()
        # SDKs retry by themselves and send no key. The same text at the same point is such a retry.
        self.key = key or _digest([(self.thread, str(self.length)), lines[-1]])

    def record(self, answer: str | None) -> None:
        """Store what the client now holds. With no answer, it may try again or go on from here."""
        if self._named:
            return
        if answer is None:
            self._store(self._lines, self.length)
        else:
            self._store([*self._lines, ("assistant", answer)])
        if self._key_lines:
            self._store(self._key_lines, self.length)

    def _recognise(self) -> Position:
        if retried := (self._key_lines and self._find(self._key_lines)) or self._take(self._lines):
            return retried
        if earlier := self._lines[:-1]:
            if found := self._take(earlier):
                return self._end_of(found.thread)
            # A client that was stopped in mid-reply keeps the part that it got.
            if earlier[-1][0] == "assistant" and (found := self._take(earlier[:-1])):
                return self._end_of(found.thread)
            if (found := self._find(earlier)) and found.length:
                return self._branch(found)
        return Position(new_id(), 0)

    def _end_of(self, thread: str) -> Position:
        try:
            length = self._user.threads.get(thread).length
        except NotFound:
            return Position(thread, 0)
        last = self._user.threads.messages(thread, offset=max(length - 1, 0))
        retried = bool(last) and (last[-1].role, last[-1].text) == self._lines[-1]
        return Position(thread, length - retried)

    def _branch(self, start: Position) -> Position:
        """The client went back to edit or regenerate. Copy our own transcript, which forgets scrub."""
        shared = self._user.threads.messages(start.thread, limit=start.length)
        copies = [{"role": line.role, "content": line.text, "at": line.at.isoformat()} for line in shared]
        return Position(self._user.threads.load(copies, private=self._private).id, len(copies))

    def _store(self, lines: Lines, length: int | None = None) -> None:
        """`length` is the thread's present length unless given."""
        query = select(threads.c.key, threads.c.length).where(*self._is_thread(self.thread))
        # The thread may be deleted at any moment, and then needs no fingerprint.
        with suppress(IntegrityError), self._db.write() as connection:
            if row := connection.execute(query).first():
                key, present_length = row
                state = {"length": present_length if length is None else length, "taken": False}
                connection.execute(
                    self._db.insert(fingerprints)
                    .values(user_id=self._user.id, digest=_digest(lines), thread_key=key, **state)
                    .on_conflict_do_update(index_elements=list(fingerprints.primary_key), set_=state)
                )

    def _take(self, lines: Lines) -> Position | None:
        """Claim a fingerprint that no request has gone on from."""
        while found := self._find(lines, ~fingerprints.c.taken):
            key = select(threads.c.key).where(*self._is_thread(found.thread)).scalar_subquery()
            claim = update(fingerprints).where(
                *self._matches(lines), ~fingerprints.c.taken, fingerprints.c.thread_key == key
            )
            with self._db.write() as connection:
                if connection.execute(claim.values(taken=True)).rowcount:
                    return found
        return None

    def _find(self, lines: Lines, *conditions: ColumnElement[bool]) -> Position | None:
        """Of several threads, the one that was used last."""
        query = select(threads.c.id, fingerprints.c.length).join_from(fingerprints, threads)
        query = query.where(*self._matches(lines), threads.c.private == self._private, *conditions)
        with self._db.read() as connection:
            row = connection.execute(query.order_by(threads.c.updated_at.desc()).limit(1)).first()
        return Position(*row) if row else None

    def _matches(self, lines: Lines) -> list[ColumnElement[bool]]:
        return [fingerprints.c.user_id == self._user.id, fingerprints.c.digest == _digest(lines)]

    def _is_thread(self, thread: str) -> list[ColumnElement[bool]]:
        return [threads.c.user_id == self._user.id, threads.c.id == thread]


def _digest(lines: Lines) -> str:
    # Clients trim and rewrap what they keep, and some keep an empty reply after an error.
    kept = [(role, "".join(text.split())) for role, text in lines if text.strip()]
    return hashlib.sha256(json.dumps(kept).encode()).hexdigest()

"""Finds messages in a user's past conversations. Private threads and refused sentences are never indexed."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Protocol

from sqlalchemy import ColumnElement, bindparam, tuple_, update

from keepwell.language.dates import find_dates
from keepwell.language.text import sentence_spans
from keepwell.records import Hit
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import MessageRow, fetch
from keepwell.storage.schema import messages, threads
from keepwell.storage.searchable import visible_text
from keepwell.threads import catalog, transcript

_BATCH = 256
_OWN = (messages.c.user_id == bindparam("user")) & ~threads.c.private
_SHOWN = transcript.ROWS.where(
    _OWN, messages.c.version.is_not(None), messages.c.policy == bindparam("policy")
)
# The text is compared, so nothing is written for a message that was scrubbed while it was being embedded.
_SET_INDEXED = update(messages).where(
    messages.c.number == bindparam("row"), messages.c.text == bindparam("read_text")
)


class Policy(Protocol):
    """What search needs of the memory policy."""

    @property
    def fingerprint(self) -> str: ...

    def without_refused(self, text: str) -> str: ...


class ConversationSearch:
    def __init__(self, db: Database, indexes: Indexes, policy: Policy) -> None:
        self._db = db
        self._indexes = indexes
        self._policy = policy

    def search(
        self, user_id: str, query: str, limit: int, timezone: tzinfo, asking: tuple[str, int] | None = None
    ) -> list[Hit]:
        """`asking` is the thread and position of a message to leave out: the one that asks."""
        from keepwell.search import conversation

        self._index(user_id, messages.c.version.is_(None) | (messages.c.policy != self._policy.fingerprint))
        question, periods = find_dates(query, datetime.now(timezone))
        matches = self._indexes.match("messages", user_id, question or query)
        if matches is None:
            return []
        keep = matches.columns["shown"] > 0
        if asking:
            keep &= ~(
                matches.among("thread", self.thread_keys(user_id, asking[:1]))
                & (matches.columns["position"] == asking[1])
            )
        matches = matches.only(keep)
        if not matches:
            return []
        numbers = matches.numbers[conversation.rank(matches, question, periods, limit)].tolist()
        found: dict[int, Hit] = {}
        for start in range(0, len(numbers), _BATCH):
            found |= self._hits(user_id, messages.c.number.in_(numbers[start : start + _BATCH]))
        return [found[number] for number in numbers if number in found]

    def around(self, user_id: str, hits: Sequence[Hit]) -> list[Hit]:
        """The messages just before and just after each hit."""
        places = [(hit.thread, hit.position + step) for hit in hits for step in (-1, 1)]
        return list(self._hits(user_id, tuple_(threads.c.id, messages.c.position).in_(places)).values())

    def thread_keys(self, user_id: str, thread_ids: Sequence[str]) -> list[str]:
        with self._db.read() as connection:
            return [catalog.find(connection, user_id, thread).key for thread in thread_ids]

    def index_pending(self, user_id: str) -> None:
        """Index new and scrubbed messages. Any number of threads and processes may do so at once."""
        self._index(user_id, messages.c.version.is_(None))

    def _hits(self, user_id: str, which: ColumnElement[bool]) -> dict[int, Hit]:
        with self._db.read() as connection:
            values = {"user": user_id, "policy": self._policy.fingerprint}
            rows = fetch(connection, MessageRow, _SHOWN.where(which), values)
        return {
            row.number: Hit(
                thread=row.thread, position=row.position, text=text, role=row.role, at=row.at, name=row.name
            )
            for row in rows
            if (text := visible_text(row.text, row.hidden))
        }

    def _index(self, user_id: str, which: ColumnElement[bool]) -> None:
        pending = transcript.ROWS.where(_OWN, which)
        while True:
            with self._db.read() as connection:
                rows = fetch(connection, MessageRow, pending.limit(_BATCH), {"user": user_id})
            if rows:
                self._index_batch(user_id, rows)
            if len(rows) < _BATCH:
                return

    def _index_batch(self, user_id: str, rows: Sequence[MessageRow]) -> None:
        hidden = [self._refused_spans(row.text) for row in rows]
        vectors = self._indexes.embed(
            [visible_text(row.text, spans) for row, spans in zip(rows, hidden, strict=True)]
        )
        changes = [
            {"row": row.number, "read_text": row.text, "hidden": spans or None, "vector": vector}
            for row, spans, vector in zip(rows, hidden, vectors, strict=True)
        ]
        with self._db.write() as connection:
            version = self._indexes.bump(connection, "messages", user_id)
            statement = _SET_INDEXED.values(version=version, policy=self._policy.fingerprint)
            if not connection.execute(statement, changes).rowcount:
                # The user may have been erased, and the counter would be a trace of them.
                connection.rollback()

    def _refused_spans(self, text: str) -> list[tuple[int, int]]:
        """Only places are stored, so that there is no second copy of a message to scrub."""
        allowed = self._policy.without_refused(text)
        if allowed == text:
            return []
        return [(start, end) for start, end in sentence_spans(text) if text[start:end] not in allowed]

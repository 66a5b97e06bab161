"""Finds messages in a user's past conversations. Private threads and refused sentences are never indexed."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Row, bindparam, select, tuple_, update

from keepwell.language.dates import find_dates
from keepwell.language.text import sentence_spans
from keepwell.records import Hit
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.schema import messages, threads
from keepwell.storage.searchable import visible_text

if TYPE_CHECKING:
    from keepwell.memory.policy.policy import Screen

_BATCH = 256
_OWN = (messages.c.user_id == bindparam("user")) & ~threads.c.private
_SHOWN = (
    select(threads.c.id, *messages.c["hidden", "number", "position", "text", "role", "name", "at"])
    .join(threads)
    .where(_OWN, messages.c.version.is_not(None), messages.c.policy == bindparam("policy"))
)
# The text is compared, so nothing is written for a message that was scrubbed while it was being embedded.
_MARK_INDEXED = update(messages).where(
    messages.c.number == bindparam("row"), messages.c.text == bindparam("read_text")
)


class ConversationSearch:
    def __init__(self, db: Database, indexes: Indexes, screen: "Screen") -> None:
        self._db = db
        self._indexes = indexes
        self._screen = screen

    def search(
        self, user_id: str, query: str, limit: int, timezone: tzinfo, asking: tuple[str, int] | None = None
    ) -> list[Hit]:
        """`asking` is the thread key and position of a message to leave out: the one that asks."""
        from keepwell.search import conversation

        self._index(user_id, messages.c.version.is_(None) | (messages.c.policy != self._screen.fingerprint))
        question, periods = find_dates(query, datetime.now(timezone))
        matches = self._indexes.match("messages", user_id, question or query)
        if matches is None:
            return []
        keep = matches.columns["shown"] > 0
        if asking:
            keep &= ~(matches.among("thread", asking[:1]) & (matches.columns["position"] == asking[1]))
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

    def index_pending(self, user_id: str) -> None:
        """Index new and scrubbed messages. Any number of threads and processes may do so at once."""
        self._index(user_id, messages.c.version.is_(None))

    def _hits(self, user_id: str, which: ColumnElement[bool]) -> dict[int, Hit]:
        with self._db.read() as connection:
            rows = connection.execute(
                _SHOWN.where(which), {"user": user_id, "policy": self._screen.fingerprint}
            ).all()
        return {
            row.number: Hit(
                thread=row.id, position=row.position, text=text, role=row.role, at=row.at, name=row.name
            )
            for row in rows
            if (text := visible_text(row.text, row.hidden))
        }

    def _index(self, user_id: str, which: ColumnElement[bool]) -> None:
        pending = select(messages.c.number, messages.c.text).join(threads).where(_OWN, which)
        while True:
            with self._db.read() as connection:
                rows = connection.execute(pending.limit(_BATCH), {"user": user_id}).all()
            if rows:
                self._index_batch(user_id, rows)
            if len(rows) < _BATCH:
                return

    def _index_batch(self, user_id: str, rows: Sequence[Row[Any, Any]]) -> None:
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
            mark = _MARK_INDEXED.values(version=version, policy=self._screen.fingerprint)
            if not connection.execute(mark, changes).rowcount:
                # The user may have been erased, and the counter would be a trace of them.
                connection.rollback()

    def _refused_spans(self, text: str) -> list[tuple[int, int]]:
        """Only places are stored, so that there is no second copy of a message to scrub."""
        allowed = self._screen.without_refused(text)
        if allowed == text:
            return []
        return [(start, end) for start, end in sentence_spans(text) if text[start:end] not in allowed]

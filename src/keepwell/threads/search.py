"""Finds messages in a user's past conversations."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from sqlalchemy import ColumnElement, bindparam, tuple_

from keepwell.language.dates import find_dates
from keepwell.records import Hit
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes, Query
from keepwell.storage.rows import MessageRow, fetch
from keepwell.storage.schema import messages, threads
from keepwell.storage.searchable import visible_text
from keepwell.threads import catalog, transcript
from keepwell.threads.indexing import OWN, MessageIndexer

_BATCH = 256
_SHOWN = transcript.ROWS.where(OWN, messages.c.version.is_not(None), messages.c.policy == bindparam("policy"))


class ConversationSearch:
    def __init__(self, db: Database, indexes: Indexes, indexer: MessageIndexer) -> None:
        self._db = db
        self._indexes = indexes
        self.indexer = indexer

    def search(
        self, user_id: str, query: str, limit: int, timezone: tzinfo, asking: tuple[str, int] | None = None
    ) -> list[Hit]:
        """`asking` is the thread and position of a message to leave out: the one that asks."""
        from keepwell.search import conversation

        self.indexer.index_all(user_id)
        question, periods = find_dates(query, datetime.now(timezone))
        wanted = Query(question or query)
        matches = self._indexes.match("messages", user_id, wanted)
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
        sentences = self._indexes.match("sentences", user_id, wanted)
        numbers = matches.numbers[conversation.rank(matches, question, periods, limit, sentences)].tolist()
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

    def _hits(self, user_id: str, which: ColumnElement[bool]) -> dict[int, Hit]:
        with self._db.read() as connection:
            values = {"user": user_id, "policy": self.indexer.fingerprint}
            rows = fetch(connection, MessageRow, _SHOWN.where(which), values)
        return {
            row.number: Hit(
                thread=row.thread, position=row.position, text=text, role=row.role, at=row.at, name=row.name
            )
            for row in rows
            if (text := visible_text(row.text_for_models, row.hidden))
        }

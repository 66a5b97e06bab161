"""Ranks a user's memories for a query."""

from datetime import datetime
from typing import TYPE_CHECKING

from keepwell.memory.cache import READ_AT_ONCE, CachedMemories, MemoryCache
from keepwell.memory.rows import ROWS, to_memory
from keepwell.records import Memory
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes, Query
from keepwell.storage.rows import MemoryRow, fetch
from keepwell.storage.schema import memories, now

if TYPE_CHECKING:
    from keepwell.search.matches import Matches

# A request seldom shares words with the preference that bears on it; keywords are for names and codes.
_KEYWORD_WEIGHT = 0.15
# Close enough to be about the same thing: by cosine, or by the share of the new fact's terms.
_CLOSE_COSINE = 0.4
_CLOSE_SHARE = 0.5


class MemorySearch:
    def __init__(self, db: Database, indexes: Indexes) -> None:
        self.cache = MemoryCache(db, indexes)
        self._db = db
        self._indexes = indexes

    def ranked(self, user_id: str, query: str, limit: int) -> list[Memory]:
        """The best `limit`, however weak."""
        return self.among(self.cache.of(user_id), query, limit)

    def similar(self, user_id: str, text: str, limit: int) -> list[Memory]:
        """Those that a new fact may repeat, contradict or bring up to date."""
        return self.among(self.cache.of(user_id), text, limit, close_only=True)

    def held_during(
        self, user_id: str, query: str, limit: int, start: datetime, end: datetime
    ) -> list[Memory]:
        """The best of those that held at some time in this period, whether or not they still do."""
        if (matches := self._indexes.match("versions", user_id, query)) is None:
            return []
        until = matches.columns["until"]
        expired = (matches.columns["replaced"] == 0) & (until <= now().timestamp())
        held = (matches.columns["from"] <= end.timestamp()) & (until > start.timestamp())
        return self._versions(matches.only(held & ~expired), limit)

    def superseded(self, user_id: str, query: str, limit: int) -> list[Memory]:
        if (matches := self._indexes.match("versions", user_id, query)) is None:
            return []
        return self._versions(matches.only(matches.columns["replaced"] > 0), limit)

    def _versions(self, matches: "Matches", limit: int) -> list[Memory]:
        numbers = matches.numbers[matches.best_fused(_KEYWORD_WEIGHT, limit)].tolist()
        with self._db.read() as connection:
            rows = fetch(connection, MemoryRow, ROWS.where(memories.c.number.in_(numbers[:READ_AT_ONCE])))
        return [to_memory(row) for row in sorted(rows, key=lambda row: numbers.index(row.number))]

    def among(
        self, held: CachedMemories, query: str | Query, limit: int, close_only: bool = False
    ) -> list[Memory]:
        matches = self._indexes.match("memories", held.user_id, query, held.state)
        if matches is None:
            return []
        matches = matches.only(matches.columns["expires"] > now().timestamp())
        if close_only:
            close = matches.term_counts / max(len(matches.postings), 1) >= _CLOSE_SHARE
            if matches.cosine is not None:
                close |= matches.cosine >= _CLOSE_COSINE
            matches = matches.only(close)
        return held.numbered(matches.numbers[matches.best_fused(_KEYWORD_WEIGHT, limit)].tolist())

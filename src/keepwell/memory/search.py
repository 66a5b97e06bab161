"""Ranks a user's current memories for a query."""

from keepwell.memory.cache import CachedMemories, MemoryCache
from keepwell.records import Memory
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.schema import now

# A request seldom shares words with the preference that bears on it; keywords are for names and codes.
_KEYWORD_WEIGHT = 0.15
# Close enough to be about the same thing: by cosine, or by the share of the new fact's terms.
_CLOSE_COSINE = 0.4
_CLOSE_SHARE = 0.5


class MemorySearch:
    def __init__(self, db: Database, indexes: Indexes) -> None:
        self.cache = MemoryCache(db, indexes)
        self._indexes = indexes

    def ranked(self, user_id: str, query: str, limit: int) -> list[Memory]:
        """The best `limit`, however weak."""
        return self.among(self.cache.of(user_id), query, limit)

    def similar(self, user_id: str, text: str, limit: int) -> list[Memory]:
        """Those that a new fact may repeat, contradict or bring up to date."""
        return self.among(self.cache.of(user_id), text, limit, close_only=True)

    def among(self, held: CachedMemories, query: str, limit: int, close_only: bool = False) -> list[Memory]:
        matches = self._indexes.match("memories", held.user_id, query, held.state)
        if matches is None:
            return []
        matches = matches.only(matches.columns["expires"] > now().timestamp())
        if close_only:
            close = matches.term_counts / max(len(matches.postings), 1) >= _CLOSE_SHARE
            if matches.cosine is not None:
                close |= matches.cosine >= _CLOSE_COSINE
            matches = matches.only(close)
        return held.numbered(matches.numbers[matches.best(matches.fused(_KEYWORD_WEIGHT), limit)].tolist())

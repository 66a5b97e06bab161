"""Ranks a user's current memories for a query."""

from sqlalchemy import bindparam, select

from keepwell.memory.rows import COLUMNS, is_current, to_memory
from keepwell.records import Memory
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.schema import memories, now

# A request seldom shares words with the preference that bears on it; keywords are for names and codes.
_KEYWORD_WEIGHT = 0.15
# Close enough to be about the same thing: by cosine, or by the share of the new fact's terms.
_CLOSE_COSINE = 0.4
_CLOSE_SHARE = 0.5
_READ = select(*COLUMNS).where(memories.c.number.in_(bindparam("numbers", expanding=True)), is_current())
# Both databases limit a statement's parameters.
_READ_AT_ONCE = 10_000


class MemorySearch:
    def __init__(self, db: Database, indexes: Indexes) -> None:
        self._db = db
        self._indexes = indexes

    def ranked(self, user_id: str, query: str, limit: int) -> list[Memory]:
        """The best `limit`, however weak."""
        return self._search(user_id, query, limit, close_only=False)

    def similar(self, user_id: str, text: str, limit: int) -> list[Memory]:
        """Those that a new fact may repeat, contradict or bring up to date."""
        return self._search(user_id, text, limit, close_only=True)

    def _search(self, user_id: str, query: str, limit: int, close_only: bool) -> list[Memory]:
        matches = self._indexes.match("memories", user_id, query)
        if matches is None:
            return []
        matches = matches.only(matches.columns["expires"] > now().timestamp())
        if close_only:
            close = matches.share_of_terms >= _CLOSE_SHARE
            if matches.cosine is not None:
                close |= matches.cosine >= _CLOSE_COSINE
            matches = matches.only(close)
        numbers = matches.numbers[matches.best(matches.fused(_KEYWORD_WEIGHT), limit)].tolist()
        found = {}
        with self._db.read() as connection:
            for start in range(0, len(numbers), _READ_AT_ONCE):
                rows = connection.execute(_READ, {"numbers": numbers[start : start + _READ_AT_ONCE]})
                found.update({row.number: to_memory(row) for row in rows})
        return [found[number] for number in numbers if number in found]

"""Drops what this process holds in memory of text that was deleted, here or by another process."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import func, select

from keepwell.language import text, vocabulary
from keepwell.memory.cache import MemoryCache
from keepwell.search import embedding
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.schema import deletions

_OF_TEXT = ("forget", "threads", "erase")


@dataclass
class Caches:
    db: Database
    indexes: Indexes
    memories: MemoryCache
    # By pseudonym: how many entries the deletion log had at the last look.
    _logged: dict[str, int] = field(default_factory=dict)

    def drop(self, user_id: str) -> None:
        self._drop(user_id.__eq__)

    def drop_outdated(self) -> None:
        """Follow the deletions of other processes."""
        with self.db.read() as connection:
            counts = select(deletions.c.pseudonym, func.count()).group_by(deletions.c.pseudonym)
            counts = counts.where(deletions.c.kind.in_(_OF_TEXT))
            before, self._logged = self._logged, dict(connection.execute(counts).all())
            if changed := {name for name, count in self._logged.items() if count != before.get(name)}:
                self._drop(lambda owner: pseudonym(connection, owner) in changed)

    def _drop(self, is_theirs: Callable[[str], bool]) -> None:
        self.indexes.evict(is_theirs)
        self.memories.evict(is_theirs)
        # These are shared by all users, and quick to fill again.
        text.stem.cache_clear()
        vocabulary.root_of.cache_clear()
        embedding.recent.cache_clear()
        re.purge()
        # A compiled statement keeps the values of its first use.
        self.db.dialect.engine.clear_compiled_cache()

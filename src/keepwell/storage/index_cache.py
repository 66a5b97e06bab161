"""The indexes in memory: least recently used out first, and brought up to date at every search."""

import logging
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import func, select

from keepwell.language.text import terms, words
from keepwell.search.index import Index
from keepwell.search.matches import Matches
from keepwell.storage.database import Database
from keepwell.storage.indexes import Query
from keepwell.storage.scopes import Scopes, ScopeState
from keepwell.storage.searchable import COLLECTIONS, CollectionName
from keepwell.storage.vectors import StoredVectors

logger = logging.getLogger(__name__)
_NEVER_READ = ScopeState("", 0, 0)
# So few rows at a time stay in the processor's cache, and are gone before the garbage collector visits them.
_BATCH = 300


@dataclass
class _Entry:
    index: Index = field(default_factory=Index)
    state: ScopeState = _NEVER_READ
    counted_bytes: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class IndexCache:
    def __init__(self, db: Database, scopes: Scopes, vectors: StoredVectors | None, cap: int) -> None:
        self.nbytes = 0
        self._db = db
        self._scopes = scopes
        self._vectors = vectors
        self._cap = cap
        self._entries: OrderedDict[tuple[CollectionName, str], _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def match(
        self, name: CollectionName, owner: str, query: Query, state: ScopeState | None
    ) -> Matches | None:
        if state is None:
            self.evict(name, owner)
            return None
        query_terms = terms(query.text) or words(query.text)
        if self._vectors and query.vector is None:
            query.vector = self._vectors.query(query.text)
        entry = self._entry(name, owner)
        stored = partial(self._vectors.numbered, name) if self._vectors else None
        while True:
            with entry.lock:
                if entry.state == state or self._catch_up(entry, name, owner):
                    return entry.index.snapshot(dict.fromkeys(query_terms), query.vector, stored)
            if self._vectors:
                self._vectors.catch_up(name, owner)

    def warm(self, name: CollectionName, owner: str) -> None:
        """Build an index ahead of its first search, unless some rows must be embedded first."""
        entry = self._entry(name, owner)
        with entry.lock:
            self._catch_up(entry, name, owner)

    def _entry(self, name: CollectionName, owner: str) -> _Entry:
        with self._lock:
            entry = self._entries.get((name, owner)) or self._entries.setdefault((name, owner), _Entry())
            self._entries.move_to_end((name, owner))
        if self._vectors and entry.state is _NEVER_READ:
            self._vectors.check()
        return entry

    def held(self) -> list[tuple[CollectionName, str]]:
        with self._lock:
            return list(self._entries)

    def evict(self, name: CollectionName, owner: str) -> None:
        with self._lock:
            if entry := self._entries.pop((name, owner), None):
                self.nbytes -= entry.counted_bytes

    def _catch_up(self, entry: _Entry, name: CollectionName, owner: str) -> bool:
        """Apply what changed. False if some rows must be embedded first."""
        collection, scope = COLLECTIONS[name], {"owner": owner}
        index, seen = entry.index, entry.state
        with self._db.read() as connection:
            # Read before the rows, so that a write which lands between the two is applied again next time.
            state = self._scopes.read(connection, name, owner) or _NEVER_READ
            if state.epoch != seen.epoch or state.version < seen.version or index.is_mostly_dead:
                counting = select(func.count()).select_from(collection.numbers.subquery())
                index, seen = Index(connection.execute(counting, scope).scalar_one()), _NEVER_READ
            # If this is interrupted, the next search starts afresh.
            entry.index, entry.state = Index(), _NEVER_READ
            newer = collection.table.c.version > seen.version
            for rows in collection.batches(connection, owner, newer, _BATCH):
                vectors = self._vectors.decode([row.vector for row in rows]) if self._vectors else None
                if self._vectors and vectors is None:
                    # Rows that were added already are replaced when they are read again.
                    if seen is not _NEVER_READ:
                        entry.index, entry.state = index, seen
                    return False
                columns = {column: list(map(read, rows)) for column, read in collection.columns.items()}
                index.add([row.number for row in rows], list(map(collection.text, rows)), vectors, columns)
            if seen.version and collection.retired is not None:
                index.remove(connection.scalars(collection.retired.where(newer), scope).all())
            # A deleted row leaves no trace to read, so only a list of those that remain can show it.
            if 0 < seen.version < state.removed_at_version:
                index.keep_only(connection.scalars(collection.numbers, scope).all())
        entry.index, entry.state = index, state
        self._count(entry, name, owner)
        return True

    def _count(self, entry: _Entry, name: CollectionName, owner: str) -> None:
        size = entry.index.nbytes
        if size > self._cap:
            logger.warning(
                "An index of %s needs %.1f MB, so it is rebuilt at every search. Raise search.cache_mb.",
                name,
                size / 2**20,
            )
            self.evict(name, owner)
        with self._lock:
            if self._entries.get((name, owner)) is entry:
                self.nbytes += size - entry.counted_bytes
                entry.counted_bytes = size
            while self.nbytes > self._cap:
                self.nbytes -= self._entries.popitem(last=False)[1].counted_bytes

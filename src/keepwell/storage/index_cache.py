"""The indexes in memory: least recently used out first, and brought up to date at every search."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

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
        with self._lock:
            entry = self._entries.get((name, owner)) or self._entries.setdefault((name, owner), _Entry())
            self._entries.move_to_end((name, owner))
        if self._vectors and entry.state is _NEVER_READ:
            self._vectors.check()
        while True:
            with entry.lock:
                if entry.state == state or self._catch_up(entry, name, owner):
                    return entry.index.snapshot(dict.fromkeys(query_terms), query.vector)
            if self._vectors:
                self._vectors.catch_up(name, owner)

    def held(self) -> list[tuple[CollectionName, str]]:
        with self._lock:
            return list(self._entries)

    def evict(self, name: CollectionName, owner: str) -> None:
        with self._lock:
            if entry := self._entries.pop((name, owner), None):
                self.nbytes -= entry.counted_bytes

    def _catch_up(self, entry: _Entry, name: CollectionName, owner: str) -> bool:
        """Apply what changed. False, with nothing applied, if some rows must be embedded first."""
        collection = COLLECTIONS[name]
        index, seen = entry.index, entry.state
        with self._db.read() as connection:
            # Read before the rows, so that a write which lands between the two is applied again next time.
            state = self._scopes.read(connection, name, owner) or _NEVER_READ
            if state.epoch != seen.epoch or state.version < seen.version or index.is_mostly_dead:
                index, seen = Index(), _NEVER_READ
            newer, scope = collection.table.c.version > seen.version, {"owner": owner}
            rows = collection.read(connection, owner, newer)
            retired: Sequence[int] = ()
            if seen.version and collection.retired is not None:
                retired = connection.scalars(collection.retired.where(newer), scope).all()
            # A deleted row leaves no trace to read, so only a list of those that remain can show it.
            was_deleted_from = 0 < seen.version < state.removed_at_version
            remaining = connection.scalars(collection.numbers, scope).all() if was_deleted_from else None
        vectors = None
        if rows and self._vectors and (vectors := self._vectors.decode([row.vector for row in rows])) is None:
            return False
        # If this is interrupted, the next search starts afresh.
        entry.index, entry.state = Index(), _NEVER_READ
        if rows:
            columns = {column: [read(row) for row in rows] for column, read in collection.columns.items()}
            index.add([row.number for row in rows], [collection.text(row) for row in rows], vectors, columns)
        index.remove(retired)
        if remaining is not None:
            index.keep_only(remaining)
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

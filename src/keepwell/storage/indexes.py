"""The features' way to the search engine. numpy is imported at the first search, not before."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, select

from keepwell.search.embedding import Embedder, Vectors
from keepwell.settings import SearchSettings
from keepwell.storage.database import Database
from keepwell.storage.schema import memories, scopes
from keepwell.storage.scopes import Scopes, ScopeState
from keepwell.storage.searchable import SHARED_COUNTERS, CollectionName

if TYPE_CHECKING:
    from keepwell.search.matches import Matches
    from keepwell.storage.index_cache import IndexCache
    from keepwell.storage.vectors import StoredVectors

_WORTH_WARMING = 5_000


@dataclass
class Query:
    """To search several collections for one text, and embed it once."""

    text: str
    vector: "Vectors | None" = None


class Indexes:
    def __init__(self, db: Database, embedder: Embedder | None, settings: SearchSettings) -> None:
        self.embedder = embedder
        self.settings = settings
        self._db = db
        self._scopes = Scopes(db)
        self.bump = self._scopes.bump
        self._lock = threading.Lock()
        self._cache: IndexCache | None = None
        self._vectors: StoredVectors | None = None

    def _started(self) -> "tuple[IndexCache, StoredVectors | None]":
        with self._lock:
            if self._cache is None:
                from keepwell.storage.index_cache import IndexCache
                from keepwell.storage.vectors import StoredVectors

                if self.embedder:
                    self._vectors = StoredVectors(self._db, self._scopes, self.embedder)
                cap = int(self.settings.cache_mb * 2**20)
                self._cache = IndexCache(self._db, self._scopes, self._vectors, cap)
            return self._cache, self._vectors

    @property
    def cached_bytes(self) -> int:
        return self._cache.nbytes if self._cache else 0

    def check(self) -> None:
        """Load the embedder, and raise `ConfigError` if another one made the stored vectors."""
        if vectors := self._started()[1]:
            vectors.check()

    def warm(self) -> None:
        """Build the indexes that are slow to build: the documents', and the largest users' memories'."""
        cache, count = self._started()[0], func.count()
        largest = select(memories.c.user_id).group_by(memories.c.user_id).having(count >= _WORTH_WARMING)
        with self._db.read() as connection:
            shared = connection.scalars(select(scopes.c.owner).where(scopes.c.collection == "passages")).all()
            users = connection.scalars(largest.order_by(count.desc())).all()
        for owner in shared:
            cache.warm("passages", owner)
        for owner in users:
            if cache.nbytes < self.settings.cache_mb * 2**20 / 2:
                cache.warm("memories", owner)

    def embed(self, texts: Sequence[str]) -> list[bytes | None]:
        """Values for the `vector` column. Call this outside any transaction."""
        if texts and self.embedder and (vectors := self._started()[1]):
            return list(vectors.encode(texts))
        return [None] * len(texts)

    def state(self, collection: CollectionName, owner: str) -> ScopeState | None:
        """It changes with every write to the scope. None if there has been none."""
        with self._db.read() as connection:
            return self._scopes.read(connection, collection, owner)

    def match(
        self, collection: CollectionName, owner: str, query: str | Query, state: ScopeState | None = None
    ) -> "Matches | None":
        """How each row of a scope, as committed now, matches a query. None if the scope is empty.

        A caller who has just read the scope's `state` can pass it.
        """
        query = Query(query) if isinstance(query, str) else query
        return self._started()[0].match(collection, owner, query, state or self.state(collection, owner))

    def drop(self, connection: Connection, owner: str) -> None:
        connection.execute(scopes.delete().where(scopes.c.owner == owner))

    def evict(self, is_theirs: Callable[[str], bool]) -> None:
        """Drop from memory the indexes of some owners. An index keeps the words of rows that have left it."""
        if self._cache:
            for collection, owner in self._cache.held():
                if is_theirs(owner):
                    self._cache.evict(collection, owner)

    def reindex(self, progress: Callable[[int, int], None] | None = None) -> int:
        """Make every stored vector the present embedder's, and count those that changed.

        `progress` is given how many are done, and the total. After an interruption it goes on from there.
        """
        from keepwell.storage.vectors import drop_all

        vectors = self._started()[1]
        if vectors is None:
            with self._db.write() as connection:
                return drop_all(connection)
        vectors.check(take_over=True)
        with self._db.read() as connection:
            every_scope = [
                tuple(row) for row in connection.execute(select(scopes.c.collection, scopes.c.owner))
            ]
        # Without "versions": history is embedded when it is first searched.
        every_scope += [
            ("sentences", owner) for name, owner in every_scope if name == SHARED_COUNTERS["sentences"]
        ]
        work = [(name, owner, vectors.outdated(name, owner)) for name, owner in every_scope]
        done, total = 0, sum(len(numbers) for _, _, numbers in work)

        def advance(count: int) -> None:
            nonlocal done
            done += count
            if progress:
                progress(done, total)

        for name, owner, numbers in work:
            vectors.renew(name, owner, numbers, advance)
        return total

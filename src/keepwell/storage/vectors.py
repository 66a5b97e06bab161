"""Vectors as they are stored, each tagged with the embedder that made it."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, bindparam, func, select, update

from keepwell.errors import ConfigError, ModelError
from keepwell.search.embedding import Embedder, Vectors
from keepwell.search.vectors import widen
from keepwell.storage.database import Database
from keepwell.storage.schema import properties
from keepwell.storage.scopes import Scopes
from keepwell.storage.searchable import COLLECTIONS, CollectionName, SearchableRow

_PROPERTY = "embedder"
_READ = select(properties.c.value).where(properties.c.name == _PROPERTY)
_NUMBERED = {
    name: select(*it.table.c["number", "vector"]).where(
        it.table.c.number.in_(bindparam("numbers", expanding=True))
    )
    for name, it in COLLECTIONS.items()
}
_TAG_BYTES = 4
# Half precision is far finer than the models are, and halves the database.
_STORED = np.dtype("<f2")
_BATCH = 512
# A name can hide other weights, so the vector of this sentence is kept with it.
_PROBE = "On Tuesday I asked the user to book a quiet room, a train seat and some green tea for 3 people."
# Wide enough for one quantised model on different processors.
_SAME_MODEL_DISTANCE = 0.25


class StoredVectors:
    def __init__(self, db: Database, scopes: Scopes, embedder: Embedder) -> None:
        self._db = db
        self._scopes = scopes
        self._embedder = embedder
        # The stored description of the embedder, as last found to be ours, and its tag.
        self._checked: tuple[str, bytes] | None = None

    @cached_property
    def _probe(self) -> Vectors:
        vector: Vectors = self._embedder.embed([_PROBE])[0]
        return vector

    def check(self, take_over: bool = False) -> bytes:
        """The tag of this embedder's vectors. The first embedder to ask becomes the database's own."""
        with self._db.read() as connection:
            stored = connection.execute(_READ).scalar()
        if self._checked and stored == self._checked[0]:
            return self._checked[1]
        if stored is None or (take_over and not self._is_ours(stored)):
            stored = self._claim(take_over)
        if not self._is_ours(stored):
            before, name = json.loads(stored)["name"], self._embedder.name
            made = f"the embedder {before}" if before != name else f"another model of the name {name}"
            raise ConfigError(
                f"The stored vectors were made by {made}, and {name} cannot search them. "
                "Run `keepwell db reindex` (in Python, assistant.reindex()), or set the embedder back."
            )
        self._checked = (stored, bytes.fromhex(json.loads(stored)["mark"]))
        return self._checked[1]

    def _is_ours(self, stored: str) -> bool:
        found = json.loads(stored)
        if found["name"] != self._embedder.name or len(found["probe"]) != len(self._probe):
            return False
        return bool(np.linalg.norm(self._probe - found["probe"]) < _SAME_MODEL_DISTANCE)

    def _claim(self, take_over: bool) -> str:
        probe = [round(value, 4) for value in self._probe.tolist()]
        value = json.dumps(
            {"name": self._embedder.name, "mark": os.urandom(_TAG_BYTES).hex(), "probe": probe}
        )
        insert = self._db.insert(properties).values(name=_PROPERTY, value=value)
        keep = {"value": value if take_over else properties.c.value}
        with self._db.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=keep))
            return str(connection.execute(_READ).scalar_one())

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        tag = self.check()
        stored = []
        for start in range(0, len(texts), _BATCH):
            vectors = self._sized(self._embedder.embed(texts[start : start + _BATCH]))
            stored += [tag + vector.tobytes() for vector in vectors.astype(_STORED)]
        return stored

    def query(self, text: str) -> Vectors:
        return self._sized(self._embedder.embed_query(text))

    def _sized(self, vectors: Vectors) -> Vectors:
        if vectors.shape[-1] != len(self._probe):
            raise ModelError(
                f"The embedder {self._embedder.name} gave vectors of {len(self._probe)} numbers, then of "
                f"{vectors.shape[-1]}. If it has changed, restart and run `keepwell db reindex`."
            )
        return vectors

    def decode(self, stored: Sequence[bytes | None]) -> "Vectors | None":
        """The vectors as rows, or None unless this embedder is known to have made them all."""
        tag = self._checked[1] if self._checked else None
        ours = [blob for blob in stored if blob and blob[:_TAG_BYTES] == tag]
        if len(ours) < len(stored):
            return None
        rows = np.frombuffer(b"".join(ours), _STORED).reshape(len(ours), -1)
        return widen(rows)[:, _TAG_BYTES // _STORED.itemsize :]

    def numbered(self, name: CollectionName, numbers: Sequence[int]) -> dict[int, Vectors]:
        """Less those of rows that have gone, or that another embedder made."""
        found: dict[int, Vectors] = {}
        tag = self._checked[1] if self._checked else b""
        with self._db.read() as connection:
            for start in range(0, len(numbers), _BATCH):
                rows = connection.execute(_NUMBERED[name], {"numbers": numbers[start : start + _BATCH]})
                ours = {number: blob for number, blob in rows.all() if blob and blob.startswith(tag)}
                if ours and (vectors := self.decode(list(ours.values()))) is not None:
                    found.update(zip(ours, vectors, strict=True))
        return found

    def outdated(self, name: CollectionName, owner: str) -> list[int]:
        """The rows of a scope that were written with no embedder, or with an earlier one."""
        collection, tag = COLLECTIONS[name], self.check()
        table = collection.table
        statement: Select[Any] = collection.rows.with_only_columns(table.c.number).where(
            table.c.vector.is_(None) | (func.substr(table.c.vector, 1, _TAG_BYTES) != tag)
        )
        with self._db.read() as connection:
            return list(connection.execute(statement, {"owner": owner}).scalars())

    def renew(
        self, name: CollectionName, owner: str, numbers: Sequence[int], advance: Callable[[int], None]
    ) -> None:
        collection = COLLECTIONS[name]
        embedded = collection.embedded or collection.text
        for start in range(0, len(numbers), _BATCH):
            batch = numbers[start : start + _BATCH]
            with self._db.read() as connection:
                rows = collection.read(connection, owner, collection.table.c.number.in_(batch))
            if rows:
                self._replace(name, owner, rows, self.encode(list(map(embedded, rows))))
            advance(len(batch))

    def _replace(
        self, name: CollectionName, owner: str, rows: Sequence[SearchableRow], vectors: list[bytes]
    ) -> None:
        table = COLLECTIONS[name].table
        # A row that was scrubbed while it was being embedded has another version, and is left alone.
        unchanged = (table.c.number == bindparam("row")) & (table.c.version == bindparam("was"))
        changes = [
            {"row": row.number, "was": row.version, "vector": vector}
            for row, vector in zip(rows, vectors, strict=True)
        ]
        with self._db.write() as connection:
            version = self._scopes.bump(connection, name, owner)
            if not connection.execute(
                update(table).where(unchanged).values(version=version), changes
            ).rowcount:
                # The user may have been erased, and the counter would be a trace of them.
                connection.rollback()

    def catch_up(self, name: CollectionName, owner: str) -> None:
        """Embed what a scope lacks, saying so if that will take a while."""
        numbers, done = self.outdated(name, owner), 0

        def report(count: int) -> None:
            nonlocal done
            done += count
            if len(numbers) > _BATCH:
                print(f"Embedding {name}: {done:,} of {len(numbers):,}", file=sys.stderr)

        self.renew(name, owner, numbers, report)


def drop_all(connection: Connection) -> int:
    connection.execute(properties.delete().where(properties.c.name == _PROPERTY))
    tables = [collection.table for collection in COLLECTIONS.values()]
    return sum(
        connection.execute(update(table).where(table.c.vector.is_not(None)).values(vector=None)).rowcount
        for table in tables
    )

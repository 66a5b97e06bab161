"""The version counter of each collection and owner, from which cached indexes catch up."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from keepwell.storage.database import Database
from keepwell.storage.schema import new_id, scopes
from keepwell.storage.searchable import SHARED_COUNTERS

_READ = select(scopes.c.epoch, scopes.c.version, scopes.c.removed_at_version).where(
    scopes.c.collection == bindparam("collection"), scopes.c.owner == bindparam("owner")
)


class ScopeState(NamedTuple):
    epoch: str
    version: int
    removed_at_version: int


class Scopes:
    def __init__(self, db: Database) -> None:
        insert, following = db.insert(scopes), scopes.c.version + 1
        changes = {
            False: {"version": following},
            True: {"version": following, "removed_at_version": following},
        }
        self._bump = {
            removed: insert.on_conflict_do_update(index_elements=["collection", "owner"], set_=values)
            for removed, values in changes.items()
        }

    def read(self, connection: Connection, collection: str, owner: str) -> ScopeState | None:
        collection = SHARED_COUNTERS.get(collection, collection)
        row = connection.execute(_READ, {"collection": collection, "owner": owner}).first()
        return None if row is None else ScopeState(*row)

    def bump(self, connection: Connection, collection: str, owner: str, removed: bool = False) -> int:
        """Lock a scope until the commit, and give the `version` for the rows written under that lock.

        Pass `removed` when a row is deleted or left without a version.
        """
        collection = SHARED_COUNTERS.get(collection, collection)
        first = {"collection": collection, "owner": owner, "epoch": new_id(), "version": 1}
        statement = self._bump[removed].returning(scopes.c.version)
        return int(connection.execute(statement, {**first, "removed_at_version": 0}).scalar_one())

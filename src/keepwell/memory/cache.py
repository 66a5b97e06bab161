"""The memories that were lately read. Recall needs dozens in every turn, and they seldom change."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sqlalchemy import bindparam

from keepwell.memory.rows import ROWS, is_current, to_memory
from keepwell.records import Memory
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import MemoryRow, fetch
from keepwell.storage.schema import memories, now
from keepwell.storage.scopes import ScopeState

_USERS, _RECORDS_A_USER = 200, 200
_CURRENT = ROWS.where(is_current())
_NUMBERED = _CURRENT.where(memories.c.number.in_(bindparam("numbers", expanding=True)))
_PINNED = _CURRENT.where(
    memories.c.user_id == bindparam("user_id"), memories.c.pinned == bindparam("yes", True)
)
_ENDED = (
    ROWS.where(memories.c.user_id == bindparam("user_id"), memories.c.item.is_(None), ~memories.c.marker)
    .where(memories.c.replaced_at.is_not(None) | memories.c.expires_at.is_not(None))
    .order_by(memories.c.number.desc())
    .limit(1_000)
)
# Both databases limit a statement's parameters.
READ_AT_ONCE = 10_000


@dataclass
class CachedMemories:
    """One user's, good for as long as their version counter stands at `state`."""

    db: Database
    user_id: str
    state: ScopeState | None
    _pinned: list[Memory] | None = None
    _ending: list[Memory] | None = None
    _by_number: dict[int, Memory] = field(default_factory=dict)

    def pinned(self) -> list[Memory]:
        if self._pinned is None:
            with self.db.read() as connection:
                rows = fetch(connection, MemoryRow, _PINNED, {"user_id": self.user_id})
            self._pinned = [to_memory(row) for row in sorted(rows, key=lambda row: row.number)]
        return _unexpired(self._pinned)

    def ended(self) -> list[Memory]:
        """The latest that were superseded, or have expired and are not removed yet."""
        if self._ending is None:
            with self.db.read() as connection:
                rows = fetch(connection, MemoryRow, _ENDED, {"user_id": self.user_id})
            self._ending = [to_memory(row) for row in rows]
        present = now()
        return [each for each in self._ending if each.held_until and each.held_until <= present]

    def numbered(self, numbers: list[int]) -> list[Memory]:
        found = self._by_number
        if missing := [number for number in numbers if number not in found]:
            found = dict(found)  # Other threads are reading it.
            with self.db.read() as connection:
                for start in range(0, len(missing), READ_AT_ONCE):
                    batch = {"numbers": missing[start : start + READ_AT_ONCE]}
                    rows = fetch(connection, MemoryRow, _NUMBERED, batch)
                    found.update({row.number: to_memory(row) for row in rows})
            self._by_number = found if len(found) <= _RECORDS_A_USER else {}
        return _unexpired(found[number] for number in numbers if number in found)


class MemoryCache:
    def __init__(self, db: Database, indexes: Indexes) -> None:
        self._db = db
        self._indexes = indexes
        self._users: OrderedDict[str, CachedMemories] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, user_id: str) -> CachedMemories:
        """The counter is read each time, so another process's save or forget shows at once."""
        state = self._indexes.state("memories", user_id)
        with self._lock:
            cached = self._users.pop(user_id, None)
            if cached is None or cached.state != state:
                cached = CachedMemories(self._db, user_id, state)
            if state is not None:
                self._users[user_id] = cached
            if len(self._users) > _USERS:
                self._users.popitem(last=False)
        return cached

    def evict(self, is_theirs: Callable[[str], bool]) -> None:
        with self._lock:
            cached = list(self._users)
        for user_id in filter(is_theirs, cached):
            with self._lock:
                self._users.pop(user_id, None)


def _unexpired(found: Iterable[Memory]) -> list[Memory]:
    present = now()
    return [each for each in found if each.expires_at is None or each.expires_at > present]

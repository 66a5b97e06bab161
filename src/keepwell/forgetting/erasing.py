"""Deletes threads, and everything held on a user, as deeply as a fact is forgotten."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, delete, true

from keepwell.approvals import audit, privacy
from keepwell.errors import Busy, InvalidInput
from keepwell.forgetting import jobs, receipts
from keepwell.forgetting.forget import Forgetting
from keepwell.forgetting.scrubbing import PATIENCE
from keepwell.memory.repository import Memories
from keepwell.records import Receipt
from keepwell.storage import deletions, people, schema, usage
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.pseudonyms import fingerprint
from keepwell.storage.rows import ThreadRow
from keepwell.threads import catalog
from keepwell.threads.leases import Leases, is_busy
from keepwell.threads.quotes import threads_that_searched, without_quotes_of

_PLACES = ("threads", "messages", "checkpoints", "actions")
_AT_ONCE = 5_000


def _quoting(connection: Connection, user_id: str) -> set[str]:
    return threads_that_searched(connection, user_id) | privacy.threads_with_previews(connection, user_id)


@dataclass(frozen=True)
class Eraser:
    db: Database
    indexes: Indexes
    leases: Leases
    memories: Memories
    forgetting: Forgetting
    # With a daily limit, erasing oneself must not be a way round it.
    keeps_todays_usage: bool

    def delete_threads(
        self, user_id: str, threads: Sequence[ThreadRow], patience: float = PATIENCE
    ) -> Receipt:
        self._require_outside_turn()
        self.forgetting.scrubber.scrub(user_id, partial(without_quotes_of, threads), patience, _quoting)
        removed = self._when_idle(user_id, partial(self._remove_threads, user_id, threads), patience)
        return self._purged(user_id, {place: removed[place] for place in _PLACES})

    def erase_user(
        self, user_id: str, spared_token: str | None = None, actor: audit.Actor = audit.OPERATOR
    ) -> Receipt:
        self._require_outside_turn()
        with self.db.read() as connection:
            is_known = people.is_known(connection, user_id) or jobs.owed(connection, user_id)
        removed = self._when_idle(
            user_id, partial(self._remove_user, user_id, bool(is_known), spared_token, actor), PATIENCE
        )
        return self._purged(user_id, {place: removed[place] for place in ("memories", "history", *_PLACES)})

    def _purged(self, user_id: str, removed: dict[str, int]) -> Receipt:
        self.forgetting.caches.drop(user_id)
        owed = self.forgetting.purge()
        beyond = receipts.out_of_reach(self.db, user_id, was_read=bool(removed["checkpoints"]))
        return Receipt(removed=removed, complete=not owed, owed=owed, out_of_reach=beyond)

    def _remove_threads(
        self, user_id: str, threads: Sequence[ThreadRow], connection: Connection, is_erasure: bool = False
    ) -> Counter[str]:
        keys = sorted(row.key for row in threads)
        # In few statements, since on SQLite every other user's write waits for this transaction.
        batches = [keys[start : start + _AT_ONCE] for start in range(0, len(keys), _AT_ONCE)]
        if any(is_busy(row) for some in batches for row in catalog.lock_all(connection, some)):
            raise Busy(
                "A thread is still in a turn, so nothing was deleted. Stop it, or try again when it ends."
            )
        self.indexes.bump(connection, "messages", user_id, removed=True)
        jobs.add(connection)
        names = [] if is_erasure else [fingerprint(connection, user_id, row.id) for row in threads]
        deletions.record(connection, user_id, "threads", threads=keys, fingerprints=names)
        return sum((Counter(catalog.remove(connection, some)) for some in batches), Counter())

    def _remove_user(
        self,
        user_id: str,
        is_known: bool,
        spared_token: str | None,
        actor: audit.Actor,
        connection: Connection,
    ) -> Counter[str]:
        """An unknown id costs no rebuild. It is logged all the same, since a backup may know it."""
        removed = Counter[str]()
        if is_known:
            theirs = catalog.owned_by(connection, user_id)
            removed = self._remove_threads(user_id, theirs, connection, is_erasure=True)
        removed["actions"] += privacy.erase(connection, user_id)
        removed["history"] = self.memories.remove(
            connection, user_id, schema.memories.c.replaced_at.is_not(None)
        )
        removed["memories"] = self.memories.remove(connection, user_id, true())
        self.indexes.drop(connection, user_id)
        for table in reversed(schema.metadata.sorted_tables):
            if "user_id" in table.c and table is not schema.usage:
                going = table.c.id != spared_token if table is schema.tokens else true()
                connection.execute(delete(table).where(table.c.user_id == user_id, going))
        deletions.record(connection, user_id, "erase")
        audit.record(connection, "erased", actor, user_id)
        past = schema.usage.c.day < usage.today() if self.keeps_todays_usage else true()
        connection.execute(delete(schema.usage).where(schema.usage.c.user_id == user_id, past))
        return removed

    def _require_outside_turn(self) -> None:
        if self.leases.current:
            raise InvalidInput(
                "Deleting waits for running turns, so a tool cannot do it. Call it after the reply."
            )

    def _when_idle(
        self, user_id: str, remove: Callable[[Connection], Counter[str]], patience: float
    ) -> Counter[str]:
        deadline = time.monotonic() + patience
        while True:
            try:
                with self.db.write() as connection:
                    return remove(connection)
            except Busy:
                if time.monotonic() >= deadline:
                    raise
                self.leases.wait_for_a_turn_of(user_id)

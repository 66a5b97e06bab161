"""Takes text out of every place in a user's threads, each once it is idle."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from keepwell.approvals import privacy
from keepwell.errors import Busy
from keepwell.forgetting import places
from keepwell.forgetting.plan import NO_THREAD
from keepwell.storage.database import Database
from keepwell.storage.edits import Edit, Scrub
from keepwell.storage.indexes import Indexes
from keepwell.threads import catalog, leases

PATIENCE = 300.0

# Gives the scrub for one thread, by its key.
ScrubFor = Callable[[Connection, str], Scrub]


@dataclass(frozen=True)
class Scrubber:
    db: Database
    indexes: Indexes
    turns: leases.Leases

    def scrub(
        self,
        user_id: str,
        scrub_for: ScrubFor,
        patience: float,
        only: Callable[[Connection, str], set[str]] | None = None,
    ) -> Counter[str]:
        """`only` gives, for a user, the keys of the threads that can hold the text."""
        removed, deadline = Counter[str](), time.monotonic() + patience
        scrubbed_at: dict[str, int] = {}
        # A turn during the first round can copy the fact from a thread not yet done into one that is.
        for _ in range(2):
            with self.db.read() as connection:
                threads = catalog.owned_by(connection, user_id)
                if only:
                    # What a running turn holds is not stored yet.
                    keys = only(connection, user_id)
                    threads = [row for row in threads if row.key in keys or row.lease_until]
            waiting = [row.key for row in threads if scrubbed_at.get(row.key) != row.lease_token]
            while waiting:
                key = waiting.pop(0)
                if (token := self._scrub_if_idle(key, scrub_for, removed)) is not None:
                    scrubbed_at[key] = token
                elif time.monotonic() < deadline:
                    waiting.append(key)
                    self.turns.wait_for_a_turn_of(user_id)
                else:
                    raise Busy(
                        "A thread is still in a turn. Forgetting finishes by itself soon after that ends."
                    )
        return removed + self._scrub_threadless(user_id, scrub_for)

    def _scrub_threadless(self, user_id: str, scrub_for: ScrubFor) -> Counter[str]:
        while True:
            with self.db.read() as connection:
                actions = privacy.snapshot(connection, user_id, None)
            if not (edits := self._edits(user_id, NO_THREAD, scrub_for)):
                return Counter()
            with self.db.write() as connection:
                if privacy.snapshot(connection, user_id, None, lock=True) == actions:
                    for edit in edits:
                        connection.execute(edit.statement)
                    return Counter(place for edit in edits for place in edit.places)

    def _scrub_if_idle(self, key: str, scrub_for: ScrubFor, removed: Counter[str]) -> int | None:
        """Gives the lease token as of which the thread is clean, or None if it is busy or has changed."""
        with self.db.read() as connection:
            if (seen := catalog.with_key(connection, key)) is None:
                return 0
            actions = privacy.snapshot(connection, seen.user_id, key)
        if leases.is_busy(seen):
            return None
        edits = self._edits(seen.user_id, key, scrub_for)
        if edits or seen.lease_until:
            with self.db.write() as connection:
                if catalog.lock(connection, key) != seen:
                    return None
                if privacy.snapshot(connection, seen.user_id, key, lock=True) != actions:
                    return None
                leases.revoke(connection, key)
                self.indexes.bump(connection, "messages", seen.user_id, removed=True)
                for edit in edits:
                    connection.execute(edit.statement)
            removed.update(place for edit in edits for place in edit.places)
        return seen.lease_token

    def _edits(self, user_id: str, key: str, scrub_for: ScrubFor) -> list[Edit]:
        with self.db.read() as connection:
            return places.edits(connection, user_id, key, scrub_for(connection, key))

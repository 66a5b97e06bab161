"""Takes text out of every place in a user's threads, each once it is idle."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from keepwell.errors import Busy
from keepwell.forgetting import places
from keepwell.storage.database import Database
from keepwell.storage.edits import Edit, Scrub
from keepwell.storage.indexes import Indexes
from keepwell.threads import catalog, leases

PATIENCE = 300.0
POLL = 0.05

# Gives the scrub for one thread, by its key.
ScrubFor = Callable[[Connection, str], Callable[[str], str]]


@dataclass(frozen=True)
class Scrubber:
    db: Database
    indexes: Indexes

    def preview(self, user_id: str, scrub: Callable[[str], str]) -> Counter[str]:
        with self.db.read() as connection:
            keys = [thread.key for thread in catalog.owned_by(connection, user_id)]
        return Counter(
            place for key in keys for edit in self._edits(key, lambda *_: scrub) for place in edit.places
        )

    def scrub(self, user_id: str, scrub_for: ScrubFor, patience: float) -> Counter[str]:
        removed, deadline = Counter[str](), time.monotonic() + patience
        scrubbed_at: dict[str, int] = {}
        # A turn during the first round can copy the fact from a thread not yet done into one that is.
        for _ in range(2):
            with self.db.read() as connection:
                threads = catalog.owned_by(connection, user_id)
            waiting = [row.key for row in threads if scrubbed_at.get(row.key) != row.lease_token]
            while waiting:
                key = waiting.pop(0)
                if (token := self._scrub_if_idle(key, scrub_for, removed)) is not None:
                    scrubbed_at[key] = token
                elif time.monotonic() < deadline:
                    waiting.append(key)
                    time.sleep(POLL)
                else:
                    raise Busy(
                        "A thread is still in a turn. Forgetting finishes by itself soon after that ends."
                    )
        with self.db.write() as connection:
            scrub = Scrub(scrub_for(connection, ""))
            for edit in [edit for edits in places.OF_A_USER for edit in edits(connection, user_id, scrub)]:
                connection.execute(edit.statement)
        return removed

    def _scrub_if_idle(self, key: str, scrub_for: ScrubFor, removed: Counter[str]) -> int | None:
        """Gives the lease token as of which the thread is clean, or None if a turn is in the way."""
        with self.db.read() as connection:
            seen = catalog.with_key(connection, key)
        if seen is None:
            return 0
        if leases.is_busy(seen):
            return None
        edits = self._edits(key, scrub_for)
        if edits or seen.lease_until:
            with self.db.write() as connection:
                if catalog.lock(connection, key) != seen:
                    return None
                leases.revoke(connection, key)
                self.indexes.bump(connection, "messages", seen.user_id, removed=True)
                for edit in edits:
                    connection.execute(edit.statement)
            removed.update(place for edit in edits for place in edit.places)
        return seen.lease_token

    def _edits(self, key: str, scrub_for: ScrubFor) -> list[Edit]:
        with self.db.read() as connection:
            scrub = Scrub(scrub_for(connection, key))
            return [edit for edits in places.IN_A_THREAD for edit in edits(connection, key, scrub)]

"""Work that no turn waits for. There is no queue: what is due is read from the rows themselves."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from keepwell import pacing
from keepwell.approvals import ledger, privacy, reports
from keepwell.errors import ConfigError, StorageError
from keepwell.forgetting.erasing import Eraser
from keepwell.forgetting.forget import Forgetting
from keepwell.memory.repository import Memories
from keepwell.memory.tidying import Tidying
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.storage.schema import now
from keepwell.threads import catalog, transcript
from keepwell.threads.indexing import MessageIndexer

if TYPE_CHECKING:
    from keepwell.memory.extraction import Extractor

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60
# Turns that end close together share one round of embedding.
_GATHER_SECONDS = 0.5
_CLOSING_SECONDS = 30
_INDEXING_SECONDS = 5.0
_USERS_A_BATCH = 16


@dataclass(kw_only=True)
class Upkeep:
    db: Database
    settings: Settings
    memories: Memories
    tidying: Tidying
    indexer: MessageIndexer
    forgetting: Forgetting
    eraser: Eraser
    extractor: Callable[[], "Extractor"]
    run_approved: Callable[[], None]

    def __post_init__(self) -> None:
        self._extracting = threading.Lock()
        self._changed = threading.Condition()
        self._active_users: set[str] = set()
        self._behind: set[str] = set()
        self._put_off: set[str] = set()
        self._closed = False
        self._worker: threading.Thread | None = None

    def sweep(self, patience: float = 0, retry_failed: bool = False) -> None:
        """Finish interrupted forgetting, and remove what has expired. Writes nothing if nothing is due."""
        self.forgetting.finish_all(patience, retry_failed)
        self.forgetting.purge()
        self.memories.remove_expired()
        ledger.catch_up(self.db, None)
        reports.deliver(self.db)
        if privacy.end_retention(self.db, self.settings.actions):
            self.forgetting.purge_deleted_rows()
        if days := self.settings.threads.retention_days:
            old = defaultdict(list)
            with self.db.read() as connection:
                for thread in catalog.idle_since(connection, now() - timedelta(days=days)):
                    old[thread.user_id].append(thread)
            for user_id, threads in old.items():
                _logged(partial(self.eraser.delete_threads, user_id, threads, patience=0))

    def index(self) -> None:
        """Messages that were imported or written by a process that ended, or indexed under other rules."""
        for user_id in self.indexer.users_behind():
            self.indexer.index_all(user_id, stopped=lambda: self._closed)

    def purge_if_quiet(self) -> None:
        """Never at start-up, which must not wait for a large home to be rebuilt."""
        zone = self.settings.timezone
        present = now().astimezone(ZoneInfo(zone) if zone else None)
        if present.hour == self.settings.purge_hour:
            self.forgetting.purge(quiet_since=present.replace(minute=0, second=0, microsecond=0))

    def extract(self, user_id: str | None = None) -> None:
        if not self.settings.memory.extract:
            return
        with self._extracting:
            with self.db.read() as connection:
                waiting = transcript.awaiting_extraction(connection, user_id)
            if waiting:
                self.extractor().extract_all(waiting)

    def wake(self, user_id: str | None = None) -> None:
        """Start the background thread if need be, and tell it who has new messages."""
        with self._changed:
            if self._closed:
                return
            if user_id is not None:
                self._active_users.add(user_id)
            if self._worker is None:
                self._worker = threading.Thread(target=self._work, name="keepwell-upkeep", daemon=True)
                self._worker.start()
            if len(self._active_users) == 1:
                self._changed.notify()

    def close(self) -> None:
        """A short-lived process still extracts before it ends. Indexing can wait for the next search."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        if self._worker:
            self._worker.join(_CLOSING_SECONDS)

    def _queue_backlogs(self) -> None:
        for user_id in self.indexer.users_behind():
            self._behind.add(user_id)
            self.wake(user_id)

    def _index_latest(self, users: set[str]) -> None:
        behind, others = list(users & self._behind), list((users | self._put_off) - self._behind)
        # A turn or a search indexes what it needs, so the rest can wait for spare CPU.
        while others and not self._closed and not pacing.is_saturated():
            some, others = others[:_USERS_A_BATCH], others[_USERS_A_BATCH:]
            try:
                behind += self.indexer.index_together(some)
            except Exception:  # noqa: BLE001 - one user's text may have failed it, so each is tried alone
                behind += some
        self._put_off = set(others)
        for user_id in behind:
            _logged(self._index_for_a_while, user_id)

    def _index_for_a_while(self, user_id: str) -> None:
        """An imported history can take hours, and approved actions and other users must not wait for it."""
        until = time.monotonic() + _INDEXING_SECONDS
        index = self.indexer.index_all if user_id in self._behind else self.indexer.index_new
        self._behind.discard(user_id)
        with pacing.paced(pacing.Bulk(user_id)):
            index(user_id, lambda: self._closed or time.monotonic() > until)
        if time.monotonic() > until:
            self._behind.add(user_id)
            self.wake(user_id)

    def _work(self) -> None:
        _logged(self.extract)
        _logged(self._queue_backlogs)
        next_sweep = time.monotonic() + _SWEEP_SECONDS
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._active_users or self._put_off or self._closed, next_sweep - time.monotonic()
                )
                closed = self._changed.wait_for(lambda: self._closed, _GATHER_SECONDS)
                users, self._active_users = self._active_users, set()
            self._index_latest(users)
            for user_id in users:
                _logged(self.extract, user_id)
            if closed:
                return
            if time.monotonic() >= next_sweep:
                _logged(self.run_approved)
                _logged(self.sweep)
                _logged(self.tidying.compare_new)
                _logged(self.forgetting.caches.drop_outdated)
                _logged(self.purge_if_quiet)
                _logged(self.extract)
                next_sweep = time.monotonic() + _SWEEP_SECONDS


def _logged(work: Callable[..., object], *args: str) -> None:
    try:
        work(*args)
    except Exception as error:  # noqa: BLE001 - it is still due, so it is tried again
        log.warning("Background upkeep failed, and will be tried again: %s", _cause(error))


def _cause(error: Exception) -> str:
    """Any other error's text may quote a user, as a provider's does when it rejects a request."""
    if isinstance(error, ConfigError | StorageError):
        return str(error)
    kinds = " from ".join(type(each).__name__ for each in (error, error.__cause__) if each)
    status = getattr(error.__cause__, "status_code", None)
    return f"{kinds} ({status})" if isinstance(status, int) else kinds

"""Work that no turn waits for. There is no queue: it is all derived from marks on rows."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from keepwell.approvals import ledger
from keepwell.errors import Busy, KeepwellError, StorageError
from keepwell.forgetting import erasing
from keepwell.forgetting import forget as forgetting
from keepwell.forgetting.jobs import count_failure, marks
from keepwell.storage.schema import now
from keepwell.threads import catalog, transcript
from keepwell.turn.parts import Parts

if TYPE_CHECKING:
    from keepwell.memory.extraction import Extractor

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60
# Turns that end close together share one round of embedding.
_GATHER_SECONDS = 0.5
_CLOSING_SECONDS = 30
_TRIES = 3


class Upkeep:
    def __init__(self, parts: Parts, extractor: Callable[[], "Extractor"]) -> None:
        self._parts = parts
        self._extractor = extractor
        self._extracting = threading.Lock()
        self._changed = threading.Condition()
        self._active_users: set[str] = set()
        self._closed = False
        self._worker: threading.Thread | None = None

    def sweep(self, patience: float = 0) -> None:
        """Finish interrupted forgetting, and remove what has expired. Writes nothing if nothing is due."""
        parts = self._parts
        with parts.db.read() as connection:
            owed = {mark.user_id for mark in marks(connection) if mark.failures < _TRIES}
        for user_id in owed:
            try:
                forgetting.finish(parts, user_id, patience)
            except (Busy, StorageError):
                continue
            except Exception as error:  # noqa: BLE001 - one user's trouble must stay theirs
                log.warning("A forgetting could not be finished: %s", type(error).__name__)
                with parts.db.write() as connection:
                    count_failure(connection, user_id)
        parts.memories.remove_expired()
        ledger.catch_up(parts.db, None)
        if days := parts.settings.threads.retention_days:
            old = defaultdict(list)
            with parts.db.read() as connection:
                for thread in catalog.idle_since(connection, now() - timedelta(days=days)):
                    old[thread.user_id].append(thread)
            for user_id, threads in old.items():
                with suppress(Busy):
                    erasing.delete_threads(parts, user_id, threads, patience=0)
            forgetting.purge(parts)

    def extract(self, user_id: str | None = None) -> None:
        if not self._parts.settings.memory.extract:
            return
        with self._extracting:
            with self._parts.db.read() as connection:
                waiting = transcript.awaiting_extraction(connection, user_id)
            for message in waiting:
                with suppress(Busy):
                    self._extractor().extract(message)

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

    def _work(self) -> None:
        _logged(self.extract)
        next_sweep = time.monotonic() + _SWEEP_SECONDS
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._active_users or self._closed, next_sweep - time.monotonic()
                )
                closed = self._changed.wait_for(lambda: self._closed, _GATHER_SECONDS)
                users, self._active_users = self._active_users, set()
            for user_id in users:
                if not self._closed:
                    _logged(self._parts.conversations.index_pending, user_id)
                _logged(self.extract, user_id)
            if closed:
                return
            if time.monotonic() >= next_sweep:
                _logged(self.sweep)
                _logged(self.extract)
                next_sweep = time.monotonic() + _SWEEP_SECONDS


def _logged(work: Callable[..., object], *args: str) -> None:
    try:
        work(*args)
    except Exception as error:  # noqa: BLE001 - the marks remain, so it is tried again
        cause = str(error) if isinstance(error, KeepwellError) else type(error).__name__
        log.warning("Background upkeep failed, and will be tried again: %s", cause)

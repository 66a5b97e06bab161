"""One turn at a time in a thread: a lease with a heartbeat, an expiry and a fencing token."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, select, tuple_, update

from keepwell import pacing
from keepwell.errors import Busy, Cancelled, Refused, StorageError
from keepwell.storage.database import Database
from keepwell.storage.rows import ThreadRow
from keepwell.storage.schema import now, threads

log = logging.getLogger(__name__)

_THIS = threads.c.key == bindparam("thread_key")
_HELD = update(threads).where(
    _THIS, threads.c.lease_token == bindparam("token"), threads.c.lease_until.is_not(None)
)
_CHANGE = update(threads).where(_THIS)


@dataclass(frozen=True)
class Lease:
    key: str
    token: int
    user_id: str
    private: bool
    # The memories' ids, for each forget under this lease. Threads can be scrubbed only once it is released.
    forgotten: list[list[str]] = field(default_factory=list, compare=False)


@dataclass(frozen=True, eq=False)
class SharedLease(Lease):
    """Held by a run of a user's own graph. Once that has ended, it still fences what the run writes late."""

    ended: threading.Event = field(default_factory=threading.Event)


def is_busy(thread: ThreadRow) -> bool:
    return thread.lease_until is not None and thread.lease_until > now()


def revoke(connection: Connection, key: str) -> None:
    """Free a thread whose row is locked and idle. A process that only stalled finds its token refused."""
    connection.execute(_CHANGE, {"thread_key": key, "lease_until": None})


class Leases:
    def __init__(self, db: Database, seconds: float) -> None:
        self._db = db
        self._seconds = seconds
        self._held: dict[Lease, threading.Event] = {}
        self._changed = threading.Condition()
        self._beating = False
        self._current: ContextVar[Lease | None] = ContextVar("keepwell_lease", default=None)
        self._user: ContextVar[tuple[str, bool] | None] = ContextVar("keepwell_user", default=None)
        self.of_graph: Callable[[], Lease | None] = lambda: None
        db.fence = self._fence

    @property
    def current(self) -> Lease | None:
        """The lease that this code runs under. It is ambient so that it binds users' own tools too."""
        return self._current.get() or self.of_graph()

    @contextmanager
    def acting_for(self, user_id: str, private: bool) -> Iterator[None]:
        """Keeps users' own tools to this user's memories, or away from all memories if it is private."""
        outer = self._user.set((user_id, private))
        try:
            yield
        finally:
            self._user.reset(outer)

    def require_memory_access(self, user_id: str) -> None:
        acting_for, private = self._user.get() or (user_id, False)
        if acting_for != user_id:
            raise Refused("A turn can use only its own user's memories. Use runtime.context.user_id.")
        if private:
            raise Refused("This thread is private, so it neither reads nor writes long-term memory.")

    def take(self, connection: Connection, thread: ThreadRow) -> Lease:
        """`thread` was read under lock in this transaction."""
        if is_busy(thread):
            raise Busy(
                f"The thread {thread.id!r} is in a turn. Wait for it to end; "
                f"if its process died, the thread is free within {self._seconds:g} seconds.",
                public="This thread is still answering another message. Wait for that to end, or stop it.",
            )
        lease = Lease(thread.key, thread.lease_token + 1, thread.user_id, thread.private)
        values = {"lease_token": lease.token, "stop_requested": False, **self._renewal()}
        connection.execute(_CHANGE, {"thread_key": lease.key, **values})
        return lease

    def share(self, connection: Connection, thread: ThreadRow) -> SharedLease:
        """For a run of a user's own graph. Nothing says when such a run dies, so runs do not exclude each
        other and have no heartbeat. Each write renews the lease, and a forget revokes one that has run out.
        """
        token = thread.lease_token + (thread.lease_until is None)
        connection.execute(_CHANGE, {"thread_key": thread.key, "lease_token": token, **self._renewal()})
        return SharedLease(thread.key, token, thread.user_id, thread.private)

    def _fence(self, connection: Connection) -> None:
        if lease := self.current:
            self.renew(connection, lease)

    def renew(self, connection: Connection, lease: Lease) -> None:
        """Also locks the thread's row for the rest of the transaction."""
        ended = isinstance(lease, SharedLease) and lease.ended.is_set()
        until = {"lease_until": now()} if ended else self._renewal()
        if connection.execute(_HELD, {"thread_key": lease.key, "token": lease.token, **until}).rowcount:
            return
        if isinstance(lease, SharedLease):
            raise Cancelled(
                "Something of this user's was forgotten or deleted while the graph ran, so the run may store "
                "nothing more. Invoke the graph again: with None, it goes on from its last checkpoint."
            )
        raise Cancelled("This turn no longer holds its thread, so it wrote nothing. Send the message again.")

    def release(self, connection: Connection, lease: Lease) -> None:
        connection.execute(_HELD, {"thread_key": lease.key, "token": lease.token, "lease_until": None})

    @contextmanager
    def holding(self, lease: Lease, cancelled: threading.Event) -> Iterator[None]:
        """Keeps it alive, and fences every write by it. Sets `cancelled` if it is lost or told to stop."""
        with self._changed:
            self._held[lease] = cancelled
            if not self._beating:
                self._beating = True
                threading.Thread(target=self._beat, name="keepwell-heartbeat", daemon=True).start()
        outer = self._current.set(lease)
        try:
            with self.acting_for(lease.user_id, lease.private):
                yield
        finally:
            self._current.reset(outer)
            with self._changed:
                del self._held[lease]
                self._changed.notify_all()

    def stop(self, key: str) -> None:
        """Another process learns of it at its next heartbeat."""
        with self._db.write() as connection:
            connection.execute(_CHANGE, {"thread_key": key, "stop_requested": True})
        with self._changed:
            for lease, cancelled in self._held.items():
                if lease.key == key:
                    cancelled.set()

    def wait_for_a_turn_of(self, user_id: str) -> None:
        """Until one ends here. Nothing tells of another process's turns, so the caller must look again."""
        with pacing.waiting(), self._changed:
            theirs = {lease for lease in self._held if lease.user_id == user_id}
            self._changed.wait_for(lambda: not theirs <= self._held.keys(), 1 if theirs else 0.1)

    def close(self) -> None:
        """Cancel this process's turns, and let them leave their threads in order."""
        with self._changed:
            for cancelled in self._held.values():
                cancelled.set()
            self._changed.wait_for(lambda: not self._held, self._seconds)

    def _renewal(self) -> dict[str, Any]:
        return {"lease_until": now() + timedelta(seconds=self._seconds)}

    def _beat(self) -> None:
        while True:
            time.sleep(self._seconds / 4)
            with self._changed:
                held = dict(self._held)
                if not held:
                    self._beating = False
                    return
            try:
                going_on = self._renew(list(held))
            except StorageError as error:
                log.warning("Could not renew leases: %s", error)
                continue
            for lease in held.keys() - going_on:
                held[lease].set()

    def _renew(self, leases: list[Lease]) -> set[Lease]:
        pairs = [(lease.key, lease.token) for lease in leases]
        ours = (
            threads.c.key.in_([lease.key for lease in leases]),
            tuple_(threads.c.key, threads.c.lease_token).in_(pairs),
            threads.c.lease_until.is_not(None),
        )
        # A locked row is being renewed by its own turn, and waiting for it could deadlock.
        unlocked = select(threads.c.key).where(*ours).with_for_update(skip_locked=True)
        with self._db.write() as connection:
            connection.execute(update(threads).where(threads.c.key.in_(unlocked)).values(self._renewal()))
            going_on = select(*threads.c["key", "lease_token", "user_id", "private"]).where(*ours)
            return {Lease(*row) for row in connection.execute(going_on.where(~threads.c.stop_requested))}

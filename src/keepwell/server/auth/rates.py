"""Each user's requests in the current minute, counted where all processes share one limit."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import bindparam, case, delete, event
from sqlalchemy.exc import DBAPIError

from keepwell.errors import StorageError
from keepwell.server.problems import Problem
from keepwell.storage.database import Database
from keepwell.storage.dialects import SQLite
from keepwell.storage.schema import rates


class Rates:
    def __init__(self, db: Database, limit: int) -> None:
        self._limit = limit
        # SQLite has one write lock, and a request that only reads must not wait for it.
        self._counts = _file_beside(db.dialect.path) if isinstance(db.dialect, SQLite) else db
        self._swept_minute = 0
        # Who is over the limit in this minute, so that refusing them again takes no write.
        self._over: set[str] = set()
        # A replica whose clock is behind adds to the newer minute rather than starting the count again.
        minute = bindparam("now", type_=rates.c.minute.type)
        is_new = rates.c.minute < minute
        self._count = (
            self._counts.insert(rates)
            .values(user_id=bindparam("key"), minute=minute, requests=1)
            .on_conflict_do_update(
                index_elements=[rates.c.user_id],
                set_={
                    "minute": case((is_new, minute), else_=rates.c.minute),
                    "requests": case((is_new, 1), else_=rates.c.requests + 1),
                },
            )
            .returning(rates.c.requests)
        )

    def count(self, user_id: str) -> None:
        minute, second = divmod(int(time.time()), 60)
        try:
            requests = self._add(hashlib.sha256(user_id.encode()).hexdigest()[:16], minute)
        except (StorageError, DBAPIError):
            # On a full disk people can still read. A request that writes will report the cause itself.
            return
        if requests > self._limit:
            wait = 60 - second
            detail = f"Over the limit of {self._limit} requests a minute. Try again in {wait} seconds."
            raise Problem(429, "rate_limited", detail, {"Retry-After": str(wait)})

    def _add(self, key: str, minute: int) -> int:
        if minute > self._swept_minute:
            with self._counts.write() as connection:
                rates.create(connection, checkfirst=True)
                connection.execute(delete(rates).where(rates.c.minute < minute - 1))
            self._swept_minute, self._over = minute, set()
        if key in self._over:
            return self._limit + 1
        with self._counts.write() as connection:
            requests: int = connection.execute(self._count, {"key": key, "now": minute}).scalar_one()
        if requests > self._limit and minute == self._swept_minute:
            self._over.add(key)
        return requests


def _file_beside(database: Path) -> SQLite:
    counts = SQLite(database.with_name("rates.db"))
    with suppress(OSError):
        # Opening a file that exists would drop this process's locks on it.
        counts.path.touch(mode=0o600, exist_ok=False)
    # A power cut may lose a minute's counts, so no request waits for the disk.
    event.listen(counts.engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous=NORMAL"))
    return counts

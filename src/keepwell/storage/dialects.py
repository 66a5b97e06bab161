"""Everything that differs between SQLite and PostgreSQL."""

import json
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from keepwell.errors import ConfigError, StorageError, missing_extra
from keepwell.storage.schema import metadata

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

BUSY_SECONDS = 20
_ONE_TRY = 0.05
_LOCKED = "is locked by another program or a long write. Close that program, or try again shortly"
_BEING_READ = (
    "is being read by another program, so deleted text is still in its log. Close that program, and try again"
)
_FULL = "cannot grow: the disk is full. Free some space and try again"
_DAMAGED = "is corrupt. Restore it from a backup, or move it aside to start empty"
_SQLITE_CAUSES = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_LOCKED: _LOCKED,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "cannot be written: the disk is full or failing. Free some space and try again",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: "is read-only. Give this user write access to it and its folder",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Give this user write access to it and its folder",
}
# By SQLSTATE.
_POSTGRESQL_CAUSES = {
    "55P03": _LOCKED,
    "53100": _FULL,
    "42501": "denies this user permission. Grant it the right to create and change tables",
}
_MIGRATION_LOCK, _EXCLUSIVE_LOCK = 0x6B656570, 0x6B656571
# A replica that stalls inside a transaction must not hold its row locks for ever.
_TIMEOUTS = (
    f"SELECT set_config('idle_in_transaction_session_timeout', '{BUSY_SECONDS}s', %(local)s), "
    f"set_config('lock_timeout', '{BUSY_SECONDS}s', %(local)s)"
)
_SHARED: dict[str, Any] = {
    "json_serializer": partial(json.dumps, ensure_ascii=False, default=str),
    # Errors and logs must not hold what users said.
    "hide_parameters": True,
}


def storage_error(place: str, cause: str) -> StorageError:
    return StorageError(f"The database {place} {cause}.", public=f"The database {cause}.")


class SQLite:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = str(path)
        self.engine: Engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            pool_size=8,
            # The connection that wrote last is the only one whose cached pages are still good.
            pool_use_lifo=True,
            max_overflow=-1,
            **_SHARED,
        )
        event.listen(self.engine, "connect", self._configure)
        # SQLite's own waiting polls and is unfair, so this process's writers queue here first.
        self._writer = threading.Lock()
        self._last_commit = 0.0

    @staticmethod
    def _configure(connection: sqlite3.Connection, _record: object) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                break
            except sqlite3.OperationalError as error:
                # The switch to WAL ignores the busy timeout when processes open a new file together.
                if SQLite.cause(error) != _LOCKED or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        connection.executescript(
            "PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON; PRAGMA synchronous=FULL;"
            "PRAGMA wal_autocheckpoint=256; PRAGMA journal_size_limit=1048576;"
        )

    @staticmethod
    def cause(error: BaseException | None) -> str | None:
        return _SQLITE_CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)

    def _patience_left(self, since: float) -> float:
        """A queue that moves is only slow, and giving up on it would lose a reply that was paid for."""
        return max(0, max(since, self._last_commit) + BUSY_SECONDS - time.monotonic())

    @contextmanager
    def _queued(self) -> Iterator[Connection]:
        began = time.monotonic()
        while not self._writer.acquire(timeout=self._patience_left(began)):
            if not self._patience_left(began):
                raise storage_error(self.place, _LOCKED)
        try:
            with self.engine.begin() as connection:
                yield connection
            self._last_commit = time.monotonic()
        finally:
            self._writer.release()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        began = time.monotonic()
        with self._queued() as connection:
            # Time spent in the queue counts, or each writer in it would wait twice.
            left = round(1000 * self._patience_left(began))
            driver: Any = connection.connection.driver_connection
            driver.execute(f"PRAGMA busy_timeout={left}")
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            finally:
                driver.execute(f"PRAGMA busy_timeout={1000 * BUSY_SECONDS}")
            yield connection

    def lock_for_migration(self, connection: Connection) -> None:
        """A write transaction already excludes every other writer."""

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self.path.with_suffix(".lock"), mode=0o600):
            yield

    def insert(self, table: Table) -> "sqlite.Insert":
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def empty_log(self, patience: float) -> bool:
        """False if a reader keeps it. Each try holds up other writers, so each is short."""
        deadline = time.monotonic() + patience
        while True:
            with self._queued() as connection:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={round(1000 * _ONE_TRY)}")
                try:
                    # A reader makes the checkpoint answer "busy" rather than raise.
                    if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                        return True
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * BUSY_SECONDS}")
            if time.monotonic() > deadline:
                return False
            time.sleep(2 * _ONE_TRY)

    def rebuild(self, patience: float) -> None:
        """Leave no deleted byte in the file or its log."""
        # A rebuild under a reader would only copy the whole file into the log.
        if not self.empty_log(patience):
            raise storage_error(self.place, _BEING_READ)
        # The file is written twice: to a temporary one, and from there to the log.
        if (free := shutil.disk_usage(self.path.parent).free) < 2 * self.size:
            needed = f"needs {2 * self.size / 2**20:,.0f} MB free for that, and has {free / 2**20:,.0f} MB"
            raise storage_error(self.place, f"cannot be rebuilt: it {needed}. Free some space")
        with self._queued() as connection:
            # secure_delete misses the stale copies that rebalancing leaves in a page's unused space.
            connection.exec_driver_sql("VACUUM")
        if not self.empty_log(patience):
            raise storage_error(self.place, _BEING_READ)


class PostgreSQL:
    path = None

    def __init__(self, address: str) -> None:
        try:
            url = make_url(address)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            raise ConfigError(
                "The setting 'database' is not a PostgreSQL URL. "
                "Write postgresql://user:password@host/name, or leave it out to use SQLite."
            )
        self.place = url.set(query={}).render_as_string(hide_password=True)
        try:
            self.engine: Engine = create_engine(
                url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
                pool_size=10,
                max_overflow=10,
                pool_pre_ping=True,
                **_SHARED,
            )
        except ImportError:
            raise missing_extra("PostgreSQL", "postgres") from None
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, record: Any) -> None:
        # A pooler such as PgBouncer makes up a process id, and gives each transaction to any of its sessions.
        [(process,)] = connection.execute("SELECT pg_backend_pid()")
        record.info["pooled"] = process != connection.info.backend_pid
        if record.info["pooled"]:
            connection.prepare_threshold = None
        else:
            connection.execute(_TIMEOUTS, {"local": False})
        connection.commit()

    @staticmethod
    def cause(error: BaseException | None) -> str | None:
        return _POSTGRESQL_CAUSES.get(getattr(error, "sqlstate", ""))

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            if connection.info["pooled"]:
                connection.exec_driver_sql(_TIMEOUTS, {"local": True})
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_EXCLUSIVE_LOCK})")
            # That statement's snapshot would keep VACUUM from dropping rows, until another one replaces it.
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            yield

    def lock_for_migration(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0")  # Another replica's migration may be long.
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")

    def insert(self, table: Table) -> "postgresql.Insert":
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def rebuild(self, patience: float) -> None:
        """Rewrite each table without its dead rows. A table is locked while that takes."""
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for table in metadata.sorted_tables:
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table.name}")

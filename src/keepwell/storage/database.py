"""Opens the database, keeps its schema current, and words its failures."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from keepwell import pacing
from keepwell.errors import ConfigError, StorageError
from keepwell.storage import deletion_file
from keepwell.storage.deletions import RECORDED, Entry
from keepwell.storage.dialects import PostgreSQL, SQLite, storage_error
from keepwell.storage.pseudonyms import home_id
from keepwell.storage.schema import REVISION

log = logging.getLogger(__name__)

FILE_NAME = "keepwell.db"
# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


class Database:
    def __init__(self, home: Path, url: str | None = None, deletion_log: Path | None = None) -> None:
        self.dialect = PostgreSQL(url) if url else SQLite(prepare_home(home) / FILE_NAME)
        beside = self.dialect.path and self.dialect.path.with_name(deletion_file.NAME)
        self.deletion_log = deletion_log.expanduser().absolute() if deletion_log else beside
        # An INSERT that takes `on_conflict_do_nothing` and `on_conflict_do_update`.
        self.insert = self.dialect.insert
        # Called first in every transaction. It raises if the writer has lost its right to write.
        self.fence: Callable[[Connection], None] = lambda _: None
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees what is committed when it runs."""
        pacing.give_way()
        with self._worded_errors(), self.dialect.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. Never nest them, and never call a model inside one."""
        with pacing.writing(), self._worded_errors(), self.dialect.write() as connection:
            recorded = connection.info[RECORDED] = []
            self.fence(connection)
            yield connection
            if not (recorded and self.deletion_log):
                return
            # Nothing is committed that the file could not take, and nothing is acknowledged before it has.
            deletion_file.require_writable(self.deletion_log)
            home = home_id(connection)
        self._copy_to_file(self.deletion_log, home, recorded)

    def _copy_to_file(self, file: Path, home: str, entries: list[Entry]) -> None:
        try:
            if deletion_file.is_empty(file):
                self.complete_log()
            else:
                deletion_file.append(file, home, entries)
        except StorageError as error:
            log.warning("%s It is behind until the next start or backup.", error)

    def complete_log(self) -> None:
        """Add to the log's file what a kill or a full disk kept from it."""
        if self.deletion_log:
            with self.read() as connection:
                deletion_file.complete(connection, self.deletion_log)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """One process at a time, for work of many transactions. It does not keep other writers out."""
        with self._worded_errors(), self.dialect.exclusive():
            yield

    def empty_log(self, patience: float) -> bool:
        with self._worded_errors():
            return not isinstance(self.dialect, SQLite) or self.dialect.empty_log(patience)

    def rebuild(self, patience: float) -> None:
        with self._worded_errors():
            self.dialect.rebuild(patience)

    def close(self) -> None:
        self.dialect.engine.dispose()

    @contextmanager
    def _worded_errors(self) -> Iterator[None]:
        place = self.dialect.place
        try:
            yield
        except PoolTimeout as error:
            raise storage_error(place, "has no free connection. Try again shortly") from error
        except IntegrityError:
            raise
        except DBAPIError as error:
            if cause := self.dialect.cause(error.orig):
                raise storage_error(place, cause) from error
            if isinstance(error, ProgrammingError):
                raise
            detail = str(error.orig).partition("\n")[0]
            raise StorageError(
                f"The database {place} failed: {detail}. Check its address with `keepwell doctor`."
            ) from error

    def _migrate(self) -> None:
        with self.read() as connection:
            revision = revision_of(connection)
        if revision == REVISION:
            return
        if revision is not None and revision > REVISION:
            raise ConfigError(
                f"The database {self.dialect.place} was written by a newer Keepwell (format {revision}). "
                "Upgrade Keepwell to open it."
            )
        with self.write() as connection:
            self.dialect.lock_for_migration(connection)
            migrate(connection)


def migrate(connection: Connection) -> None:
    # Alembic is slow to import, and almost never needed.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "keepwell.storage:migrations")
    with _alembic_lock:
        command.upgrade(config, "head")


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    return revision


def prepare_home(home: Path) -> Path:
    home = home.expanduser().absolute()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = home / FILE_NAME
        if not file.exists():
            # A folder that already holds other things may be shared: there, only the file is made private.
            if home.stat().st_mode & 0o077 and not any(home.iterdir()):
                with suppress(PermissionError):
                    home.chmod(0o700)
            with suppress(FileExistsError):
                os.close(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise ConfigError(
            f"Cannot use {home} as the home folder: {cause}. Set home (or --home) to a folder you can write."
        ) from None
    return home

"""The first half of a restore: the backup takes its place, marked with the log's entries that it lacks.

Both happen in one transaction. Whoever opens the database next repeats those entries before anything else.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, StaticPool, create_engine, delete, insert, select
from sqlalchemy.exc import DBAPIError

from keepwell.errors import Busy, InvalidInput, StorageError
from keepwell.storage import deletion_file, deletions, pseudonyms
from keepwell.storage.database import FILE_NAME, Database, migrate, prepare_home, revision_of
from keepwell.storage.deletions import TO_REPEAT, Entry
from keepwell.storage.dialects import PostgreSQL
from keepwell.storage.marks import BACKED_UP, MOVED, is_unannounced, make_home
from keepwell.storage.schema import REVISION, properties

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_BUSY_SECONDS = 2


def put_in_place(
    backup: Path, home: Path, own_log: Path | None, copies: Sequence[Path], up_to_date: bool
) -> list[Entry]:
    """Replace a SQLite home's database. Gives the entries that are to be repeated."""
    file = backup / FILE_NAME if backup.is_dir() else backup
    if not file.is_file():
        raise InvalidInput(f"There is no {file}. Name a folder or file that `keepwell db backup` made.")
    target = prepare_home(home) / FILE_NAME
    if file.samefile(target):
        raise InvalidInput(f"{backup} is the home itself. Name the backup, and the home with --home.")
    # A database with no name has no file that a kill could leave behind.
    with closing(sqlite3.connect("")) as staged, ExitStack() as locks:
        _load(file, staged)
        present = _lock(target, locks)
        key, known = _log_in(present) if present else (None, None)
        with _connected(staged) as connection:
            if revision_of(connection) != REVISION:
                _upgrade(connection, key)
            same_home = key == _property(connection, pseudonyms.KEY)
            log = own_log.expanduser() if own_log else target.with_name(deletion_file.NAME)
            missing = mark(connection, log, copies, up_to_date, known if same_home else None)
        # A damaged database goes only now that nothing more can be refused.
        while present is None:
            _empty(target)
            present = _lock(target, locks)
        try:
            staged.backup(present)
        except sqlite3.Error as error:
            raise StorageError(f"Cannot write {target}: {error}. The home is as it was.") from None
    return missing


def mark(
    connection: Connection,
    own_log: Path | None,
    copies: Sequence[Path] = (),
    up_to_date: bool = False,
    known: list[Entry] | None = None,
) -> list[Entry]:
    """Store what this database must repeat, and give it. A gap is among it unless the log is complete.

    `known` is the log of the database that this one replaces. That and `own_log` were written to the last,
    whereas only the operator can say that `copies` are `up_to_date`.
    """
    home = pseudonyms.home_id(connection)
    found, complete = [*(known or []), *(deletions.to_repeat(connection) or [])], known is not None
    if own_log and own_log.exists():
        held = deletion_file.read(own_log, home)
        found += held.entries
        complete |= held.whole
    for file in copies:
        held = deletion_file.read(file, home)
        if not (held.entries or held.whole):
            raise InvalidInput(f"{file} is not a deletion log of the home that this backup was taken from.")
        found += held.entries
        complete |= held.whole and up_to_date
    if not complete or _property(connection, MOVED):
        found.append(deletions.gap())
    missing = deletions.lacking(connection, found)
    make_home(connection)
    _set(connection, TO_REPEAT, deletions.as_json(missing))
    return missing


def require_loaded(url: str) -> str:
    """Gives the database's name. Opening an empty one would make tables, on which `pg_restore` then fails."""
    dialect = PostgreSQL(url)
    try:
        # A database that does not answer is reported by whoever opens it next.
        with suppress(DBAPIError), dialect.engine.connect() as connection:
            if revision_of(connection) is None:
                raise InvalidInput(
                    f"{dialect.place} holds no Keepwell data. "
                    "Check the setting database, or load the dump with pg_restore first."
                )
    finally:
        dialect.engine.dispose()
    return dialect.place


def is_unfinished(db: Database) -> bool:
    """Whether this is a backup that was restored or simply opened, and is not up to date yet."""
    with db.read() as connection:
        return is_unannounced(connection) or _property(connection, TO_REPEAT) is not None


def owed(db: Database) -> list[Entry] | None:
    """What an unfinished restore must repeat."""
    with db.write() as connection:
        if is_unannounced(connection):
            # The home that it was taken from may still be running, so no log of it is complete.
            mark(connection, db.deletion_log, known=[deletions.gap()])
        return deletions.to_repeat(connection)


def finish(connection: Connection, entries: list[Entry]) -> None:
    deletions.add(connection, deletions.lacking(connection, entries))
    connection.execute(delete(properties).where(properties.c.name == TO_REPEAT))


def _property(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(properties.c.value).where(properties.c.name == name))
    return value


def _set(connection: Connection, name: str, value: str) -> None:
    connection.execute(delete(properties).where(properties.c.name == name))
    connection.execute(insert(properties), {"name": name, "value": value})


def _load(file: Path, staged: sqlite3.Connection) -> None:
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as source:
            source.backup(staged)
        is_sound = staged.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
        [(revision,)] = staged.execute("SELECT version_num FROM alembic_version")
    except (sqlite3.Error, ValueError) as error:
        raise InvalidInput(f"Cannot read {file} as a backup: {error}. The home is as it was.") from None
    if not is_sound:
        raise InvalidInput(f"The backup {file} is corrupt. Name another. The home is as it was.")
    if revision > REVISION:
        raise InvalidInput(f"A newer Keepwell made the backup {file}. Upgrade Keepwell to restore it.")


def _upgrade(connection: Connection, key: str | None) -> None:
    """A backup from before the log began has no key of its own, and lacks what happened until then."""
    migrate(connection)
    if key:
        _set(connection, pseudonyms.KEY, key)
    _set(connection, TO_REPEAT, deletions.as_json([deletions.gap()]))


def _lock(target: Path, locks: ExitStack) -> sqlite3.Connection | None:
    """Keeps every other connection out until `locks` is closed. None if the database is damaged."""
    present = locks.enter_context(closing(sqlite3.connect(target, timeout=_BUSY_SECONDS)))
    try:
        present.executescript(
            "PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT; PRAGMA synchronous=FULL"
        )
    except sqlite3.Error as error:
        present.close()
        code = error.sqlite_errorcode & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise Busy(f"{target} is in use. Stop Keepwell there, then restore.") from None
        if code not in _DAMAGED:
            raise StorageError(f"Cannot write {target}: {error}. The home is as it was.") from None
        return None
    return present


def _empty(target: Path) -> None:
    for suffix in ("-wal", "-shm"):
        Path(f"{target}{suffix}").unlink(missing_ok=True)
    target.write_bytes(b"")


def _log_in(present: sqlite3.Connection) -> tuple[str | None, list[Entry] | None]:
    """The key and the log of the database that is replaced, as far as it has them and they can be read."""
    key = None
    try:
        with _connected(present) as connection:
            key = _property(connection, pseudonyms.KEY)
            # A backup that was put here by hand knows no more than any other.
            if _property(connection, BACKED_UP):
                return key, None
            return key, [*deletions.entries(connection), *(deletions.to_repeat(connection) or [])]
    except (DBAPIError, ValueError):
        return key, None


@contextmanager
def _connected(raw: sqlite3.Connection) -> Iterator[Connection]:
    with create_engine("sqlite://", creator=lambda: raw, poolclass=StaticPool).begin() as connection:
        yield connection

"""Consistent copies of a SQLite home: to a backup, or into PostgreSQL."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, func, insert, select

from keepwell.errors import Busy, InvalidInput, Refused
from keepwell.storage import deletions
from keepwell.storage.database import FILE_NAME, Database
from keepwell.storage.marks import BACKED_UP, MOVED, TABLE_OID
from keepwell.storage.schema import metadata, now, outbox, properties, threads

_IS_MOVED = select(properties.c.value).where(properties.c.name == MOVED)
_BATCH = 1_000


def back_up(db: Database, destination: Path) -> Path:
    """A destination with no extension is a folder, which then works as a home. Gives the file."""
    file = destination if destination.suffix and not destination.is_dir() else destination / FILE_NAME
    if file.exists():
        raise InvalidInput(f"{file} already exists. Name a new place, so that no backup is lost.")
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=file.parent, suffix=".partial")
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}. Name another place.") from None
    try:
        with db.read() as connection:
            # One snapshot, while others go on writing, and with none of the file's free space.
            connection.exec_driver_sql("VACUUM INTO ?", (partial,))
        with closing(sqlite3.connect(partial)) as copy, copy:
            copy.execute("INSERT OR IGNORE INTO properties VALUES (?, ?)", (BACKED_UP, now().isoformat()))
        os.fsync(handle)
        Path(partial).rename(file)
    finally:
        os.close(handle)
        Path(partial).unlink(missing_ok=True)
    db.complete_log()
    return file


def copy_into(source: Database, target: Database) -> dict[str, int]:
    """All of one snapshot or nothing. Gives the rows of each table."""
    has_marked = False
    try:
        with target.write() as writing:
            _require_empty(target, writing)
            # Before the snapshot, so that no kill and no race leaves two homes that could run one action.
            has_marked = _mark_moved(source)
            with source.read() as reading:
                counts = _copy_rows(reading, writing)
            has_marked = False  # A commit that fails may still have happened.
    finally:
        if has_marked:
            with source.write() as connection:
                connection.execute(properties.delete().where(properties.c.name == MOVED))
    with source.write() as connection:
        connection.execute(outbox.delete())
    return counts


def require_not_moved(connection: Connection) -> None:
    if connection.scalar(_IS_MOVED):
        raise Refused(
            "This home was copied into PostgreSQL, so it approves and runs nothing more. "
            "Set database to that URL, and decide there.",
            public="This server's data has moved, so it approves nothing more. Tell the operator.",
        )


def _mark_moved(source: Database) -> bool:
    """False if an earlier copy did."""
    with source.write() as connection:
        if connection.scalar(select(func.count()).where(threads.c.lease_until > now())):
            raise Busy("A turn is running in that home. Stop Keepwell there, then copy.")
        if connection.scalar(_IS_MOVED):
            return False
        connection.execute(insert(properties), {"name": MOVED, "value": now().isoformat()})
        # This home's log will not hear of what is decided there.
        deletions.add(connection, [deletions.gap()])
        return True


def _copy_rows(reading: Connection, writing: Connection) -> dict[str, int]:
    reading.exec_driver_sql("BEGIN")
    counts = dict.fromkeys(metadata.tables, 0)
    for table in metadata.sorted_tables:
        # A token is made after the one that it was given for.
        query = select(table).order_by(table.c.get("created_at") if table.name == "tokens" else None)
        if table is properties:
            query = query.where(properties.c.name != MOVED)
        for rows in reading.execute(query).mappings().partitions(_BATCH):
            writing.execute(insert(table), [dict(row) for row in rows])
            counts[table.name] += len(rows)
        if "number" in table.c and counts[table.name]:
            sequence = func.pg_get_serial_sequence(table.name, "number")
            writing.execute(select(func.setval(sequence, func.max(table.c.number))))
    return counts


def _require_empty(target: Database, connection: Connection) -> None:
    # A server that was only started has recorded its embedder, and nothing else.
    connection.execute(properties.delete().where(properties.c.name != TABLE_OID))
    others = [table for table in metadata.tables.values() if table is not properties]
    if any(connection.scalar(select(func.count()).select_from(table)) for table in others):
        raise InvalidInput(
            f"{target.dialect.place} already holds Keepwell data. Copy into an empty database."
        )

"""Consistent copies of a SQLite home: to a backup, or into PostgreSQL."""

import os
import tempfile
from pathlib import Path

from sqlalchemy import Connection, func, insert, select

from keepwell.errors import Busy, InvalidInput
from keepwell.storage.database import FILE_NAME, Database
from keepwell.storage.schema import metadata, now, threads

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
        os.fsync(handle)
        return Path(partial).rename(file)
    finally:
        os.close(handle)
        Path(partial).unlink(missing_ok=True)


def copy_into(source: Database, target: Database) -> dict[str, int]:
    """All of one snapshot or nothing. Gives the rows of each table."""
    with source.read() as reading, target.write() as writing:
        reading.exec_driver_sql("BEGIN")
        if reading.scalar(select(func.count()).where(threads.c.lease_until > now())):
            raise Busy("A turn is running in that home. Stop Keepwell there, then copy.")
        _require_empty(target, writing)
        counts = dict.fromkeys(metadata.tables, 0)
        for table in metadata.sorted_tables:
            # A token is made after the one that it was given for.
            query = select(table).order_by(table.c.get("created_at") if table.name == "tokens" else None)
            for rows in reading.execute(query).mappings().partitions(_BATCH):
                writing.execute(insert(table), [dict(row) for row in rows])
                counts[table.name] += len(rows)
            if "number" in table.c and counts[table.name]:
                sequence = func.pg_get_serial_sequence(table.name, "number")
                writing.execute(select(func.setval(sequence, func.max(table.c.number))))
    return counts


def _require_empty(target: Database, connection: Connection) -> None:
    # A server that was only started has recorded its embedder, and nothing else.
    connection.execute(metadata.tables["properties"].delete())
    if any(connection.scalar(select(func.count()).select_from(table)) for table in metadata.tables.values()):
        raise InvalidInput(
            f"{target.dialect.place} already holds Keepwell data. Copy into an empty database."
        )

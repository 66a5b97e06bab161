"""The deletion log as a file of JSON lines, which outlives the database.

Each line names its home by a hash, so a file is never applied to another home's data. A line with no entry
says that all of that home's entries up to then stand above it.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sqlalchemy import Connection

from keepwell.errors import InvalidInput, StorageError
from keepwell.storage import deletions
from keepwell.storage.deletions import Entry
from keepwell.storage.marks import is_unannounced
from keepwell.storage.pseudonyms import home_id
from keepwell.storage.schema import now

NAME = "deletions.jsonl"
_START = b'{"home":'


class Contents(NamedTuple):
    entries: list[Entry]
    # False if it was never written whole, or has been damaged since.
    whole: bool


def read(file: Path, home: str) -> Contents:
    found, whole = [], False
    with _worded(file, "read"), file.open("rb") as lines:
        for line in filter(bytes.strip, lines):
            try:
                fields = json.loads(line)
                if fields.pop("home") != home:
                    continue
                if "whole_at" in fields:
                    whole = True
                else:
                    found.append(Entry(**fields | {"at": datetime.fromisoformat(fields["at"])}))
            except (ValueError, KeyError, TypeError, AttributeError):
                whole = False
    return Contents(found, whole)


def is_empty(file: Path) -> bool:
    with _worded(file, "read"):
        return not file.stat().st_size


def require_writable(file: Path) -> None:
    with _worded(file, "write"):
        _open(file).close()


def _open(file: Path) -> BinaryIO:
    # Unbuffered and appending, so that the lines of several processes do not mix.
    return os.fdopen(os.open(file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "a+b", buffering=0)


def append(file: Path, home: str, entries: list[Entry], whole: bool = False) -> None:
    lines = [{"home": home, **it._asdict(), "at": it.at.isoformat()} for it in entries]
    lines += [{"home": home, "whole_at": now().isoformat()}] if whole else []
    data = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    with _worded(file, "write"), _open(file) as handle:
        if size := handle.seek(0, os.SEEK_END):
            handle.seek(size - 1)
            # A full disk or a power cut can leave half a line.
            data = data if handle.read(1) == b"\n" else b"\n" + data
        while data:
            data = data[handle.write(data) :]
        os.fsync(handle.fileno())


def complete(connection: Connection, file: Path) -> int:
    """Add what the file lacks of the database's log. Gives the number of entries that this has."""
    home, entries = home_id(connection), deletions.entries(connection)
    entries = deletions.without([*entries, *(deletions.to_repeat(connection) or [])], [])
    held = read(file, home) if file.exists() else Contents([], whole=False)
    missing = deletions.without(entries, (it.id for it in held.entries))
    if missing or not held.whole:
        # A backup cannot vouch for what happened after it was taken.
        append(file, home, missing, whole=not is_unannounced(connection))
    return len(entries)


def export(connection: Connection, file: Path) -> int:
    """To a new file, or to an earlier export."""
    with _worded(file, "write"):
        if file.exists():
            with file.open("rb") as held:
                if held.read(len(_START)) not in (b"", _START):
                    raise InvalidInput(f"{file} exists, and is not a deletion log. Name another file.")
    return complete(connection, file)


@contextmanager
def _worded(file: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot {verb} the deletion log {file}: {error.strerror}. "
            "Check its path, and this user's rights there.",
            public="The deletion log cannot be written, so this was not done. Tell the operator.",
        ) from None

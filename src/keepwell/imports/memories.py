"""Imports memories. Other assistants' exports are streamed; a file that a person wrote is read whole."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from keepwell.api.admin import database_of
from keepwell.api.user import User
from keepwell.assistant import Assistant
from keepwell.errors import InvalidInput
from keepwell.imports import services
from keepwell.imports.files import Export
from keepwell.memory.io.json_files import LISTS
from keepwell.memory.io.reading import LIMIT_MB, read_rows
from keepwell.memory.io.records import Row, row_of
from keepwell.storage.pseudonyms import fingerprint

_BATCH = 2000
_STREAMED_FROM_MB = 8
_FOREIGN_ID = re.compile(r"(chatgpt|claude)-.*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class MemoryReport:
    # By user. A fact that was already held counts too.
    saved: Counter[str] = field(default_factory=Counter)
    # Each is a line and a reason.
    refused: list[tuple[int, str]] = field(default_factory=list)
    skipped: list[tuple[int, str]] = field(default_factory=list)


class MemoryImport:
    def __init__(self, assistant: Assistant, export: Export) -> None:
        self._db, self._export = database_of(assistant.admin), export
        self._whole = None if _is_streamed(export) else read_rows(export.text(LIMIT_MB), export.name)
        self.report = MemoryReport()
        owners = Counter(_owner(row) for row in self._rows())
        self.total, self._has_several_users = owners.total(), len(owners.keys() - {None}) > 1

    def run(
        self, user: User, other: Callable[[str], User] | None = None, restore_forgotten: bool = False
    ) -> Iterator[int]:
        """Gives the number done after each batch.

        In a file of several users, each memory goes to the user that it names, if `other` can give that user.
        """
        rows, done = self._rows(), 0
        while batch := list(islice(rows, _BATCH)):
            by_owner = defaultdict(list)
            for row in batch:
                owner = (self._has_several_users and _owner(row)) or user.id
                if row.problem:
                    (self.report.skipped if row.skipped else self.report.refused).append(
                        (row.line, row.problem)
                    )
                elif other or owner == user.id:
                    by_owner[owner].append(row)
                else:
                    self.report.skipped.append((row.line, "It belongs to another user."))
            for owner, theirs in by_owner.items():
                with self._db.read() as connection:
                    records = [_with_lasting_id(connection, row.record, owner) for row in theirs]
                try:
                    loaded = (other(owner) if other else user).memory.load(
                        records, restore_forgotten=restore_forgotten
                    )
                except InvalidInput as error:
                    self.report.refused += [(row.line, str(error)) for row in theirs]
                else:
                    self.report.saved[owner] += loaded.saved
                    self.report.refused += [(theirs[at].line, reason) for at, reason in loaded.refused]
            yield (done := done + len(batch))
        self.report.refused.sort()

    def _rows(self) -> Iterator[Row]:
        if self._whole is not None:
            yield from self._whole
            return
        for line, item in self._export.items(LISTS):
            if not _is_exported(item):
                yield row_of(line, item)
                continue
            try:
                for found in services.memories_in(item):
                    yield (
                        Row(line, problem=found, skipped=True)
                        if isinstance(found, str)
                        else row_of(line, found)
                    )
            except (AttributeError, KeyError, TypeError):
                yield Row(line, problem="It is damaged.", skipped=True)


def holds_memories(export: Export) -> bool:
    """As Keepwell's export of a whole user does, beside their threads."""
    first = export.first(["memories"])
    return isinstance(first, dict) and "text" in first and "role" not in first


def _is_exported(item: object) -> bool:
    return bool(services.reader_of(item)) or services.is_claude_memory(item)


def _is_streamed(export: Export) -> bool:
    if export.is_archive:
        return True
    first = export.first(LISTS)
    is_record = isinstance(first, dict) and isinstance(first.get("memory", first.get("text")), str)
    return _is_exported(first) or (is_record and "id" in first and export.size > _STREAMED_FROM_MB * 2**20)


def _owner(row: Row) -> str | None:
    return str(row.record["user_id"]) if row.record.get("user_id") else None


def _with_lasting_id(connection: Connection, record: dict[str, Any], owner: str) -> dict[str, Any]:
    """The same at each import, so that one which was forgotten since stays forgotten."""
    if not _FOREIGN_ID.fullmatch(id := str(record.get("id"))):
        return record
    return record | {"id": fingerprint(connection, owner, id)}

"""Reads and writes the rows of documents and their passages."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from keepwell.documents.access import GroupRules, save_groups
from keepwell.documents.preparing import Prepared
from keepwell.documents.reports import Document
from keepwell.documents.splitting import body_of
from keepwell.records import Passage
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import fetch, select_rows
from keepwell.storage.schema import documents, new_id, now, passages
from keepwell.storage.scopes import Scopes, ScopeState

# Documents belong to no user, and no user's id is empty.
SHARED = ""
# An upload's path is this and its name. A file's is absolute, so the two never meet.
UPLOAD = "upload:"


class DocumentRow(NamedTuple):
    id: str
    path: str
    title: str
    digest: str
    groups: list[str]
    added_at: datetime
    location: str | None
    url: str | None
    warnings: list[str] | None


class _PassageRow(NamedTuple):
    number: int
    text: str
    section: str | None
    page: int | None
    title: str
    path: str
    groups: list[str]
    location: str | None
    url: str | None


_DOCUMENTS = select_rows(DocumentRow, documents)
_OF_THE_DOCUMENT = {name: documents.c[name] for name in ("title", "path", "groups", "location", "url")}
_NUMBERED = (
    select_rows(_PassageRow, passages, **_OF_THE_DOCUMENT)
    .join_from(passages, documents)
    .where(passages.c.number.in_(bindparam("numbers", expanding=True)))
)


class DocumentRepository:
    def __init__(self, db: Database, indexes: Indexes) -> None:
        self._db = db
        self._indexes = indexes
        self._scopes = Scopes(db)
        # Each document's groups, as of one state of the scope.
        self._groups_cache: tuple[ScopeState | None, dict[str, list[str]]] = (None, {})

    def under(self, root: Path) -> dict[Path, DocumentRow]:
        with self._db.read() as connection:
            rows = fetch(connection, DocumentRow, _DOCUMENTS.where(_under(root)))
            return {Path(row.path): row for row in rows}

    def listed(self, *where: ColumnElement[bool]) -> list[Document]:
        count = select(func.count()).where(passages.c.document_id == documents.c.id).scalar_subquery()
        with self._db.read() as connection:
            counted = connection.execute(_DOCUMENTS.add_columns(count).where(*where))
            rows = [(DocumentRow(*columns), size) for *columns, size in counted]
        return [
            Document(
                source=row.path,
                title=row.title,
                groups=row.groups,
                passages=size,
                added_at=row.added_at,
                id=row.id,
                location=row.location or Path(row.path).name,
                url=row.url,
                uploaded=row.path.startswith(UPLOAD),
                warnings=row.warnings or [],
            )
            for row, size in sorted(rows, key=lambda each: each[0].path)
        ]

    def find(self, name: str) -> Document | None:
        """By its id, or by an upload's source."""
        return next(iter(self.listed((documents.c.id == name) | (documents.c.path == name))), None)

    def save(
        self,
        path: str,
        location: str,
        prepared: Prepared,
        groups: list[str] | None = None,
        url: str | None = None,
    ) -> None:
        """One transaction, so that after a kill a file is all there or as it was before.

        Without `groups`, those of its path apply.
        """
        with self._db.write() as connection:
            version = self._lock(connection)
            replace = delete(documents).where(documents.c.path == path).returning(documents.c.id)
            if old_id := connection.scalar(replace):
                version = self._lock(connection, removed=True)
            if groups is None:
                groups = GroupRules(connection).groups_of(Path(path)) or []
            document = DocumentRow(
                old_id or new_id(),
                path,
                prepared.title,
                prepared.digest,
                groups,
                now(),
                location,
                url,
                prepared.warnings,
            )
            connection.execute(insert(documents).values(document._asdict()))
            rows = [
                {
                    "text": chunk.stored,
                    "section": chunk.section,
                    "page": chunk.page,
                    "position": at,
                    "vector": vector,
                }
                for at, (chunk, vector) in enumerate(zip(prepared.chunks, prepared.vectors, strict=True))
            ]
            connection.execute(insert(passages).values(document_id=document.id, version=version), rows)

    def update(self, id: str, **values: object) -> None:
        with self._db.write() as connection:
            self._lock(connection)
            connection.execute(update(documents).where(documents.c.id == id).values(values))

    def set_groups(self, root: Path, groups: list[str]) -> set[Path]:
        """Returns the documents whose readers changed."""
        with self._db.write() as connection:
            self._lock(connection)
            save_groups(self._db, connection, root, groups)
            rules, changed = GroupRules(connection), set()
            for row in fetch(connection, DocumentRow, _DOCUMENTS.where(~documents.c.path.startswith(UPLOAD))):
                if (new := rules.groups_of(Path(row.path))) not in (None, row.groups):
                    connection.execute(update(documents).where(documents.c.id == row.id).values(groups=new))
                    changed.add(Path(row.path))
        return changed

    def rules(self) -> GroupRules:
        with self._db.read() as connection:
            return GroupRules(connection)

    def remove(self, place: Path | Document) -> list[str]:
        chosen = _under(place) if isinstance(place, Path) else documents.c.id == place.id
        with self._db.write() as connection:
            self._lock(connection, removed=True)
            return sorted(connection.scalars(delete(documents).where(chosen).returning(documents.c.path)))

    def unreadable(self, groups: Sequence[str]) -> list[str]:
        """The ids of the documents that a member of these groups may not read."""
        with self._db.read() as connection:
            state = self._scopes.read(connection, "passages", SHARED)
            seen, limits = self._groups_cache
            if state != seen:
                rows = connection.execute(select(*documents.c["id", "groups"]))
                limits = {key: limited_to for key, limited_to in rows if limited_to}
                self._groups_cache = state, limits
        return [key for key, limited_to in limits.items() if not _may_read(limited_to, groups)]

    def passages(self, numbers: Sequence[int], groups: Sequence[str]) -> dict[int, Passage]:
        """By number, less any that were removed or limited since they were ranked."""
        with self._db.read() as connection:
            rows = fetch(connection, _PassageRow, _NUMBERED, {"numbers": numbers})
        return {
            row.number: Passage(
                text=body_of(row.text),
                title=row.title,
                source=row.path,
                section=row.section,
                page=row.page,
                location=row.location or "",
                url=row.url,
            )
            for row in rows
            if _may_read(row.groups, groups)
        }

    def _lock(self, connection: Connection, removed: bool = False) -> int:
        return self._indexes.bump(connection, "passages", SHARED, removed=removed)


def _may_read(limited_to: Sequence[str], groups: Sequence[str]) -> bool:
    return not limited_to or not set(limited_to).isdisjoint(groups)


def _under(root: Path) -> ColumnElement[bool]:
    # Not LIKE, which ignores case on SQLite.
    prefix = str(root).rstrip(os.sep) + os.sep
    return (documents.c.path == str(root)) | (func.substr(documents.c.path, 1, len(prefix)) == prefix)

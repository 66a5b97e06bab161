"""Reads and writes the rows of documents and their passages."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from keepwell.documents.access import Rules, give_groups
from keepwell.documents.reports import Document
from keepwell.documents.splitting import Piece, body_of
from keepwell.records import Passage
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.schema import documents, new_id, now, passages
from keepwell.storage.scopes import Scopes, ScopeState

# Documents belong to no user, and no user's id is empty.
SHARED = ""
_PASSAGES = select(
    *passages.c["number", "text", "section", "page"], *documents.c["title", "path", "groups"]
).join_from(passages, documents)


class DocumentRows:
    def __init__(self, db: Database, indexes: Indexes) -> None:
        self._db = db
        self._indexes = indexes
        self._scopes = Scopes(db)
        # Each document's groups, as of one state of the scope.
        self._limits: tuple[ScopeState | None, dict[str, list[str]]] = (None, {})

    def under(self, root: Path) -> dict[Path, Row[Any]]:
        with self._db.read() as connection:
            return {Path(row.path): row for row in connection.execute(select(documents).where(_under(root)))}

    def listed(self) -> list[Document]:
        count = select(func.count()).where(passages.c.document_id == documents.c.id).scalar_subquery()
        with self._db.read() as connection:
            rows = connection.execute(select(documents, count.label("size"))).all()
        return [
            Document(
                source=row.path, title=row.title, groups=row.groups, passages=row.size, added_at=row.added_at
            )
            for row in sorted(rows, key=lambda row: row.path)
        ]

    def save(
        self, path: Path, title: str, digest: str, pieces: Sequence[Piece], vectors: Sequence[bytes | None]
    ) -> None:
        """One transaction, so that after a kill a file is all there or as it was before."""
        with self._db.write() as connection:
            version = self._lock(connection)
            if connection.execute(delete(documents).where(documents.c.path == str(path))).rowcount:
                version = self._lock(connection, removed=True)
            key, groups = new_id(), Rules(connection).groups_of(path) or []
            document = {
                "id": key,
                "path": str(path),
                "title": title,
                "digest": digest,
                "groups": groups,
            }
            connection.execute(insert(documents).values(**document, added_at=now()))
            rows = [
                {
                    "text": piece.stored,
                    "section": piece.section,
                    "page": piece.page,
                    "position": at,
                    "vector": vector,
                }
                for at, (piece, vector) in enumerate(zip(pieces, vectors, strict=True))
            ]
            connection.execute(insert(passages).values(document_id=key, version=version), rows)

    def set_groups(self, root: Path, groups: list[str]) -> set[Path]:
        """Returns the documents whose readers changed."""
        with self._db.write() as connection:
            self._lock(connection)
            give_groups(self._db, connection, root, groups)
            rules, changed = Rules(connection), set()
            for row in connection.execute(select(documents.c.path, documents.c.groups)).all():
                path = Path(row.path)
                new = rules.groups_of(path)
                if new is not None and new != row.groups:
                    connection.execute(
                        update(documents).where(documents.c.path == row.path).values(groups=new)
                    )
                    changed.add(path)
        return changed

    def rules(self) -> Rules:
        with self._db.read() as connection:
            return Rules(connection)

    def remove(self, root: Path) -> list[str]:
        with self._db.write() as connection:
            self._lock(connection, removed=True)
            return sorted(
                connection.scalars(delete(documents).where(_under(root)).returning(documents.c.path))
            )

    def readable(self, groups: Sequence[str]) -> list[str]:
        """The ids of the documents that a member of these groups may read."""
        with self._db.read() as connection:
            state = self._scopes.read(connection, "passages", SHARED)
            seen, limits = self._limits
            if state != seen:
                limits = {
                    row.id: row.groups for row in connection.execute(select(*documents.c["id", "groups"]))
                }
                self._limits = state, limits
        return [key for key, limited_to in limits.items() if _may_read(limited_to, groups)]

    def passages(self, numbers: Sequence[int], groups: Sequence[str]) -> dict[int, Passage]:
        """By number, less any that were removed or limited since they were ranked."""
        with self._db.read() as connection:
            rows = connection.execute(_PASSAGES.where(passages.c.number.in_(numbers))).all()
        return {
            row.number: Passage(
                text=body_of(row.text), title=row.title, source=row.path, section=row.section, page=row.page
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

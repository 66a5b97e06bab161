"""`assistant.docs`. Parsers and numpy are imported when first needed."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from keepwell.documents import formats
from keepwell.documents.access import checked_groups
from keepwell.documents.adding import Addition, Progress
from keepwell.documents.content import Unreadable
from keepwell.documents.files import resolve_path
from keepwell.documents.preparing import prepare
from keepwell.documents.reports import AddReport, Document
from keepwell.documents.repository import UPLOAD, DocumentRepository
from keepwell.errors import InvalidInput, NotFound
from keepwell.records import Passage
from keepwell.settings import SearchSettings
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.text import checked_id, checked_text, clean

if TYPE_CHECKING:
    from keepwell.documents.ranking import PassageSearch

StrPath: TypeAlias = str | os.PathLike[str]
MAX_RESULTS = 1000
# A page makes it a link, so no other scheme will do.
_URL = re.compile(r"https?://[^\s\x00-\x1f\ud800-\udfff]{1,2000}", re.IGNORECASE)


class Documents:
    """The documents that the assistant answers from. They belong to no user."""

    def __init__(self, db: Database, indexes: Indexes, settings: SearchSettings) -> None:
        self._repository = DocumentRepository(db, indexes)
        self._indexes = indexes
        self._settings = settings

    def add(
        self,
        path: StrPath,
        groups: Iterable[str] = (),
        progress: Progress | None = None,
        *,
        public: bool = False,
    ) -> AddReport:
        """Add a file or a folder, or bring it up to date. A bad file is in the report's `failed`.

        `groups` limits the path to those groups, until it is given others or `public=True`.
        `progress` is given the files done, the files in all, and the path just done.
        """
        names = checked_groups(groups)
        if names and public:
            raise InvalidInput("A path cannot be both public and limited to groups. Give one or the other.")
        addition = Addition(self._repository, self._indexes, resolve_path(path))
        return addition.run(names if names or public else None, progress)

    def upload(
        self, name: str, data: bytes, *, groups: Iterable[str] = (), url: str | None = None
    ) -> Document:
        """Add a document that lives only in the database, in place of any upload of that name.

        The name's ending says what kind of file it is. Citations give `url`, or else the name.
        """
        name, names, url = checked_id(name, "document's name"), checked_groups(groups), _checked_url(url)
        try:
            formats.check_kind_and_size(Path(name), len(data))
            prepared = prepare(Path(name), data, self._indexes)
            if not prepared.chunks:
                raise Unreadable("it has no text. Add a file that has some.")
        except Unreadable as cause:
            raise InvalidInput(f"Cannot read {name}: {cause}") from None
        self._repository.save(UPLOAD + name, name, prepared, names, url)
        return self._get(UPLOAD + name)

    def update(self, id: str, *, groups: Iterable[str] | None = None, url: str | None = None) -> Document:
        """Change who may read a document, or the URL that cites it. An empty value lifts either."""
        document, address = self._get(id), _checked_url(url)
        if groups is not None and document.uploaded:
            self._repository.update(document.id, groups=checked_groups(groups))
        elif groups is not None:
            self._repository.set_groups(Path(document.source), checked_groups(groups))
        if url is not None:
            self._repository.update(document.id, url=address)
        return self._get(id)

    def _get(self, id: str) -> Document:
        if document := self._repository.find(clean(str(id))):
            return document
        raise NotFound("There is no such document. It may have been removed.")

    def search(self, query: str, limit: int = 5, groups: Iterable[str] = ()) -> list[Passage]:
        """The best passages that a member of `groups` may read; none if they do not cover the query."""
        query, names = checked_text(query, "query"), checked_groups(groups)
        if not isinstance(limit, int) or not 1 <= limit <= MAX_RESULTS:
            raise InvalidInput(f"The limit must be a whole number from 1 to {MAX_RESULTS:,}.")
        return self._search.best(query, limit, names)

    @cached_property
    def _search(self) -> "PassageSearch":
        from keepwell.documents.ranking import PassageSearch

        return PassageSearch(self._repository, self._indexes, self._settings)

    def remove(self, path: StrPath) -> list[str]:
        """Drop a document by its id or source, or all under a folder, and give the sources. Files stay."""
        place = (isinstance(path, str | Path) and self._repository.find(clean(str(path)))) or resolve_path(
            path
        )
        removed = self._repository.remove(place)
        if not removed:
            raise NotFound(f"No document was added from {place}. `keepwell docs list` shows those that were.")
        return removed

    def list(self) -> list[Document]:
        """Every document, whatever its groups, in the order of their paths."""
        return self._repository.listed()


def _checked_url(url: str | None) -> str | None:
    if url and not (isinstance(url, str) and _URL.fullmatch(url)):
        raise InvalidInput("The URL must begin with https:// or http://, have no spaces, and be short.")
    return url or None

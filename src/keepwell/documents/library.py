"""`assistant.docs`. Parsers and numpy are imported when first needed."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from keepwell.documents.access import checked_groups
from keepwell.documents.adding import Addition, Progress
from keepwell.documents.files import resolve_path
from keepwell.documents.reports import AddReport, Document
from keepwell.documents.repository import DocumentRepository
from keepwell.errors import InvalidInput, NotFound
from keepwell.records import Passage
from keepwell.settings import SearchSettings
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.text import checked_text

if TYPE_CHECKING:
    from keepwell.documents.ranking import PassageSearch

StrPath: TypeAlias = str | os.PathLike[str]
MAX_RESULTS = 1000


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
        """Drop a file, or everything under a folder, and give the paths. The files themselves stay."""
        place = resolve_path(path)
        removed = self._repository.remove(place)
        if not removed:
            raise NotFound(f"No document was added from {place}. `keepwell docs list` shows those that were.")
        return removed

    def list(self) -> list[Document]:
        """Every document, whatever its groups, in the order of their paths."""
        return self._repository.listed()

"""`user.memory`."""

from collections.abc import Iterable, Mapping
from typing import Any

from keepwell.context import Context
from keepwell.errors import NotFound
from keepwell.forgetting.forget import Forgetting
from keepwell.memory import repository
from keepwell.memory.drafts import Draft, Expiry, expiry
from keepwell.memory.io import transfer
from keepwell.memory.rows import to_memory
from keepwell.memory.search import MemorySearch
from keepwell.records import LoadReport, Memory, Receipt, Source
from keepwell.text import checked_count, checked_text

# The method `list` hides the built-in inside the class.
Memories = list[Memory]
Records = list[dict[str, Any]]


class UserMemory:
    def __init__(
        self, context: Context, memories: repository.Memories, search: MemorySearch, forgetting: Forgetting
    ) -> None:
        self._user_id = context.user_id
        self._zone = context.timezone
        self._memories = memories
        self._search = search
        self._forgetting = forgetting

    def save(
        self,
        text: str,
        key: str | None = None,
        pinned: bool | None = None,
        replaces: str | None = None,
        expires: Expiry = None,
    ) -> Memory:
        """Save a fact, or raise `Refused`. Equal text merges; a key or `replaces` supersedes.

        With `pinned=None`, keyed facts and safety constraints are pinned. A keyed fact with `pinned=False`
        is a marker: read by key, and never recalled.
        """
        draft = Draft(
            text=text, key=key, pinned=pinned, expires_at=expiry(expires, self._zone), source=Source("api")
        )
        return self._memories.save(self._user_id, draft, replaces)

    def edit(self, id: str, text: str | None = None, pinned: bool | None = None) -> Memory:
        """Change the text or the pin. New text supersedes the old, so it has a new id."""
        with self._memories.db.read() as connection:
            old = to_memory(self._memories.find(connection, self._user_id, id))
        if old.replaced_at:
            raise NotFound(
                "That memory has been replaced since. List the memories, and edit the current one."
            )
        return self.save(old.text if text is None else text, old.key, pinned, old.id, old.expires_at)

    def search(self, query: str, limit: int = 5) -> Memories:
        """The best `limit`, with no relevance floor."""
        self._memories.require_access(self._user_id)
        query, limit = checked_text(query, "query"), checked_count(limit, "limit")
        return self._search.ranked(self._user_id, query, limit)

    def list(self, limit: int | None = None, offset: int = 0) -> Memories:
        """All current memories, oldest first."""
        return self._memories.current(self._user_id, limit, offset)

    def get(self, key: str) -> Memory | None:
        return self._memories.get(self._user_id, key)

    def history(self, id: str) -> Memories:
        """What this memory superseded, newest first."""
        return self._memories.history(self._user_id, id)

    def forget(self, id: str, preview: bool = False) -> Receipt:
        """Remove a fact, named by id or key, from memory and from every sentence that states it."""
        return self._forgetting.forget(self._user_id, id, preview)

    def export(self) -> Records:
        return transfer.export(self._memories, self._user_id)

    def load(self, records: Iterable[Mapping[str, Any]]) -> LoadReport:
        """Save in bulk. A record needs only `text`; one that is refused does not stop the rest."""
        return transfer.load(self._memories, self._user_id, records, self._zone)

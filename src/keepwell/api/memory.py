"""`user.memory`."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any

from keepwell.approvals import audit
from keepwell.context import Context
from keepwell.errors import NotFound
from keepwell.forgetting.forget import Forgetting
from keepwell.memory import repository
from keepwell.memory.drafts import Draft, Expiry, expiry, period
from keepwell.memory.io import transfer
from keepwell.memory.recall import Recall, Recollection
from keepwell.memory.rows import to_memory
from keepwell.memory.tidying import Tidying
from keepwell.records import Depth, LoadReport, Memory, MemoryPair, Mention, Receipt, Source
from keepwell.text import checked_count, checked_id, checked_text

# The method `list` hides the built-in inside the class.
Memories = list[Memory]
Pairs = list[MemoryPair]
Records = list[dict[str, Any]]


class UserMemory:
    def __init__(
        self,
        context: Context,
        memories: repository.Memories,
        recall: Recall,
        tidying: Tidying,
        forgetting: Forgetting,
    ) -> None:
        self._user_id = context.user_id
        self._zone = context.timezone
        self._memories = memories
        self._recall = recall
        self._tidying = tidying
        self._search = recall.search
        self._forgetting = forgetting
        self._actor = audit.Actor(context.user_id)

    def save(
        self,
        text: str,
        key: str | None = None,
        pinned: bool | None = None,
        replaces: str | None = None,
        expires: Expiry = None,
        said_at: datetime | date | str | None = None,
    ) -> Memory:
        """Save a fact, or raise `Refused`. Equal text merges; a key or `replaces` supersedes.

        With `pinned=None`, keyed facts and safety constraints are pinned. A keyed fact with `pinned=False`
        is a marker: read by key, and never recalled. `said_at` is now unless given. A statement older than
        the one that it would supersede goes straight into that one's history.
        """
        draft = Draft(
            text=text,
            key=key,
            pinned=pinned,
            expires_at=expiry(expires, self._zone),
            source=Source("api"),
            said_at=None if said_at is None else period(said_at, "'said_at'", self._zone)[0],
        )
        return self._memories.save(self._user_id, draft, replaces)

    def save_mention(self, mention: Mention) -> Memory:
        """Make a memory of a mention, with its date and its source."""
        self._memories.require_access(self._user_id)
        checked_id(mention.thread, "thread id")
        checked_count(mention.position, "position")
        return self._recall.save_mention(self._user_id, mention)

    def edit(self, id: str, text: str | None = None, pinned: bool | None = None) -> Memory:
        """Change the text or the pin. New text supersedes the old, so it has a new id."""
        with self._memories.db.read() as connection:
            old = to_memory(self._memories.find(connection, self._user_id, id))
        if old.replaced_at:
            raise NotFound(
                "That memory has been replaced since. List the memories, and edit the current one."
            )
        draft = Draft(
            text=old.text if text is None else text,
            key=old.key,
            pinned=pinned,
            marker=old.marker,
            expires_at=old.expires_at,
            source=Source("api"),
            exact=True,
        )
        return self._memories.save(self._user_id, draft, old.id)

    def recall(self, message: str) -> Recollection:
        """What a turn would be given for this message. `str()` of it is the text for a prompt."""
        self._memories.require_access(self._user_id)
        return self._recall(self._user_id, checked_text(message, "message"), zone=self._zone)

    def search(self, query: str, limit: int = 5, at: datetime | date | str | None = None) -> Memories:
        """The best `limit`, with no relevance floor. With `at`, of those that held then."""
        self._memories.require_access(self._user_id)
        query, limit = checked_text(query, "query"), checked_count(limit, "limit")
        if at is not None:
            return self._search.held_during(self._user_id, query, limit, *period(at, "'at'", self._zone))
        return self._search.ranked(self._user_id, query, limit)

    def list(self, limit: int | None = None, offset: int = 0) -> Memories:
        """All current memories, oldest first."""
        return self._memories.current(self._user_id, limit, offset)

    def get(self, key: str) -> Memory | None:
        return self._memories.get(self._user_id, key)

    def history(self, id: str) -> Memories:
        """What this memory superseded, newest first."""
        return self._memories.history(self._user_id, id)

    def forget(
        self, id: str, preview: bool = False, depth: Depth = "statements", keep: Iterable[str] = ()
    ) -> Receipt:
        """Remove a fact, named by id or key, from memory and from every sentence that states it.

        The depth "memory" leaves conversations as they are, and "derived" also takes all that a model wrote
        while it could see the fact. `keep` spares items of the preview, by their id or text.
        """
        return self._forgetting.forget(self._user_id, id, preview, depth, keep)

    def review(self) -> Pairs:
        """Pairs of memories that may repeat or contradict each other, newest first."""
        return self._tidying.pairs(self._user_id)

    def resolve(self, pair: str, keep: str) -> None:
        """Keep the "newer", the "older" or "both". One that is not kept moves to the other's history."""
        self._tidying.resolve(self._user_id, pair, keep)

    def export(self) -> Records:
        records = self._records()
        with self._forgetting.db.write() as connection:
            audit.record(connection, "exported", self._actor, self._user_id, target="memories")
        return records

    def _records(self) -> Records:
        return transfer.export(self._memories, self._user_id)

    def load(self, records: Iterable[Mapping[str, Any]], restore_forgotten: bool = False) -> LoadReport:
        """Save in bulk. A record needs only `text`; one that is refused does not stop the rest.

        An export never overrules what was said since, nor brings back what was forgotten, unless asked to.
        """
        return transfer.load(self._memories, self._user_id, records, self._zone, restore_forgotten)

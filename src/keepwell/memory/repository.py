"""A user's memories. Every way in ends at `save` or `save_all`, and both apply the policy."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import ColumnElement, Connection, delete, select

from keepwell.errors import NotFound, Refused
from keepwell.memory.drafts import Draft, key_slot
from keepwell.memory.lines import SHORT_ID
from keepwell.memory.mentions.outdated import mark_sources
from keepwell.memory.policy.policy import PolicyFilter
from keepwell.memory.rows import ROWS, is_current, to_memory
from keepwell.memory.safety.detection import is_constraint
from keepwell.memory.writing import Writer
from keepwell.records import Memory
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import MemoryRow, fetch, fetch_one, paged
from keepwell.storage.schema import memories, now
from keepwell.storage.searchable import memory_text
from keepwell.text import checked_id
from keepwell.threads.leases import Leases

_BATCH = 2_000
_SHORT_ID = re.compile(f"[0-9a-f]{{{SHORT_ID}}}")
_OLDEST_FIRST = (memories.c.created_at, memories.c.number)


class Memories:
    def __init__(
        self,
        db: Database,
        indexes: Indexes,
        policy: PolicyFilter,
        leases: Leases,
        is_being_forgotten: Callable[[Connection, str, str], bool],
    ) -> None:
        self.db = db
        self.require_access = leases.require_memory_access
        self._indexes = indexes
        self.policy = policy
        self._leases = leases
        self._is_being_forgotten = is_being_forgotten

    def save(
        self,
        user_id: str,
        draft: Draft,
        replaces: str | None = None,
        precondition: Callable[[Connection], object] | None = None,
    ) -> Memory:
        """`precondition` runs under the user's write lock, and raises to save nothing."""
        self.require_access(user_id)
        if replaces is not None:
            with self.db.read() as connection:
                draft = _inheriting(draft, self.find(connection, user_id, replaces))
        if reason := self._refusals([draft])[0]:
            raise Refused(reason)
        text = memory_text(draft.text, draft.key)
        [vector] = self._indexes.embed([text])
        if not (draft.key or draft.item or draft.exact) and draft.pinned is None:
            draft = replace(draft, pinned=is_constraint(draft.text, self._indexes.embedder) or None)
        with self.db.write() as connection:
            version = self._indexes.bump(connection, "memories", user_id)
            if precondition:
                precondition(connection)
            # Until its threads are scrubbed, the model can still read a forgotten fact, and save it again.
            if self._leases.current and self._is_being_forgotten(connection, user_id, text):
                raise Refused(
                    "This is being forgotten. It can be kept only if the user states it in a new message."
                )
            named = self.find(connection, user_id, replaces) if replaces else None
            saved = Writer(connection, user_id, version).write(draft, vector, named)
            return to_memory(self.find(connection, user_id, saved))

    def save_all(self, user_id: str, drafts: Sequence[Draft]) -> list[str | None]:
        """Gives the policy's reason for each refused draft. A second run adds nothing twice."""
        self.require_access(user_id)
        refusals = self._refusals(drafts)
        allowed = [draft for draft, refusal in zip(drafts, refusals, strict=True) if refusal is None]
        for start in range(0, len(allowed), _BATCH):
            self._save_batch(user_id, allowed[start : start + _BATCH])
        return refusals

    def _refusals(self, drafts: Sequence[Draft]) -> list[str | None]:
        texts = [draft.checked_texts() for draft in drafts]
        reasons = iter(self.policy.refusals([pair for pairs in texts for pair in pairs]))
        found = [next(filter(None, list(islice(reasons, len(pairs)))), None) for pairs in texts]
        return [reason or self._item_refusal(draft) for draft, reason in zip(drafts, found, strict=True)]

    def _item_refusal(self, draft: Draft) -> str | None:
        """A store's key is only an id, which no list of keys limits, but it can give a value its meaning."""
        if any(self.policy.without_refused(line) != line for line in draft.labelled_values()):
            return "The memory policy does not keep this value, read with its key. Leave it out."
        return None

    def _save_batch(self, user_id: str, drafts: list[Draft]) -> None:
        vectors = self._indexes.embed([memory_text(draft.text, draft.key) for draft in drafts])
        with self.db.write() as connection:
            version = self._indexes.bump(connection, "memories", user_id)
            Writer(connection, user_id, version).write_all(drafts, vectors)

    def remove(self, connection: Connection, user_id: str, which: ColumnElement[bool]) -> int:
        self._indexes.bump(connection, "memories", user_id, removed=True)
        return connection.execute(delete(memories).where(_of(user_id), which)).rowcount

    def remove_expired(self) -> None:
        due = (memories.c.expires_at <= now(), memories.c.replaced_at.is_(None))
        with self.db.read() as connection:
            owners = set(connection.scalars(select(memories.c.user_id).where(*due)))
        for user_id in owners:
            with self.db.write() as connection:
                expired = memories.c.lineage.in_(select(memories.c.lineage).where(*due))
                self._indexes.bump(connection, "memories", user_id)
                mark_sources(connection, fetch(connection, MemoryRow, ROWS.where(_of(user_id), expired)))
                self.remove(connection, user_id, expired)

    def find(self, connection: Connection, user_id: str, id_or_key: str) -> MemoryRow:
        """Any version by its id or short id, or the current one by its key."""
        name = checked_id(id_or_key, "memory id or key")
        for named in (memories.c.id == name, memories.c.slot == key_slot(name)):
            if row := fetch_one(connection, MemoryRow, ROWS.where(_of(user_id), named)):
                return row
        if _SHORT_ID.fullmatch(name):
            starting = fetch(connection, MemoryRow, ROWS.where(_of(user_id), memories.c.id.startswith(name)))
            if len(starting) == 1:
                return starting[0]
            if starting:
                options = "; ".join(f"{row.id} is {row.text!r}" for row in starting)
                raise NotFound(f"Several memories have that short id. Give a whole one: {options}.")
        raise NotFound("There is no memory with that id or key. List or search the memories to find it.")

    def rows(
        self, user_id: str, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0
    ) -> list[MemoryRow]:
        self.require_access(user_id)
        query = ROWS.where(_of(user_id), *where).order_by(*_OLDEST_FIRST)
        with self.db.read() as connection:
            return fetch(connection, MemoryRow, paged(query, limit, offset))

    def current(self, user_id: str, limit: int | None = None, offset: int = 0) -> list[Memory]:
        return [to_memory(row) for row in self.rows(user_id, is_current(), limit=limit, offset=offset)]

    def current_texts(self, user_id: str) -> list[str]:
        query = select(memories.c.text, memories.c.key).where(_of(user_id), memories.c.replaced_at.is_(None))
        with self.db.read() as connection:
            return [memory_text(*row) for row in connection.execute(query)]

    def with_ids(self, user_id: str, ids: list[str]) -> list[Memory]:
        found = {row.id: to_memory(row) for row in self.rows(user_id, is_current(), memories.c.id.in_(ids))}
        return [found[each] for each in ids if each in found]

    def get(self, user_id: str, key: str) -> Memory | None:
        rows = self.rows(user_id, is_current(), memories.c.slot == key_slot(checked_id(key, "key")))
        return to_memory(rows[0]) if rows else None

    def history(self, user_id: str, id_or_key: str) -> list[Memory]:
        with self.db.read() as connection:
            row = self.find(connection, user_id, id_or_key)
        rows = self.rows(user_id, memories.c.lineage == row.lineage, memories.c.replaced_at.is_not(None))
        return [
            to_memory(each)
            for each in sorted(rows, key=lambda each: (each.said_at, each.number), reverse=True)
        ]


def _of(user_id: str) -> ColumnElement[bool]:
    return memories.c.user_id == user_id


def _inheriting(draft: Draft, old: MemoryRow) -> Draft:
    """What replaces a keyed memory or a store's item takes over its address."""
    if draft.key or draft.item:
        return draft
    if old.item:
        value = old.item["value"] if "content" in old.item["value"] else {}
        return replace(draft, item={**old.item, "value": {**value, "content": draft.text}})
    return replace(draft, key=old.key)

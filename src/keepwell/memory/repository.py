"""A user's memories. Every way in ends at `save` or `save_all`, and both apply the policy."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from keepwell.errors import NotFound, Refused
from keepwell.memory.drafts import Draft, key_slot, normalized
from keepwell.memory.policy.policy import PolicyFilter
from keepwell.memory.policy.safety import is_safety_constraint
from keepwell.memory.rows import ROWS, is_current, to_memory
from keepwell.records import Memory
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import MemoryRow, fetch, fetch_one, paged
from keepwell.storage.schema import memories, new_id, now
from keepwell.storage.searchable import memory_text
from keepwell.text import checked_id
from keepwell.threads.leases import Leases

_BATCH = 2_000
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
        self._policy = policy
        self._leases = leases
        self._is_being_forgotten = is_being_forgotten

    def save(
        self,
        user_id: str,
        draft: Draft,
        replaces: str | None = None,
        precondition: Callable[[Connection], None] | None = None,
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
        with self.db.write() as connection:
            version = self._indexes.bump(connection, "memories", user_id)
            if precondition:
                precondition(connection)
            # Until its threads are scrubbed, the model can still read a forgotten fact, and save it again.
            if self._leases.current and self._is_being_forgotten(connection, user_id, text):
                raise Refused(
                    "This is being forgotten. It can be kept only if the user states it in a new message."
                )
            saved = self._write(connection, user_id, draft, replaces, {"vector": vector, "version": version})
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
        reasons = iter(self._policy.refusals([pair for pairs in texts for pair in pairs]))
        found = [next(filter(None, list(islice(reasons, len(pairs)))), None) for pairs in texts]
        return [reason or self._item_refusal(draft) for draft, reason in zip(drafts, found, strict=True)]

    def _item_refusal(self, draft: Draft) -> str | None:
        """A store's key is only an id, which no list of keys limits, but it can give a value its meaning."""
        if any(self._policy.without_refused(line) != line for line in draft.labelled_values()):
            return "The memory policy does not keep this value, read with its key. Leave it out."
        return None

    def _save_batch(self, user_id: str, drafts: list[Draft]) -> None:
        vectors = self._indexes.embed([memory_text(draft.text, draft.key) for draft in drafts])
        slots = [draft.slot for draft in drafts]
        with self.db.write() as connection:
            version = self._indexes.bump(connection, "memories", user_id)
            held = select(memories.c.slot).where(memories.c.user_id == user_id, memories.c.slot.in_(slots))
            taken_slots = set(connection.scalars(held))
            ids = [each.id for draft in drafts for each in (draft, *draft.history)]
            taken_ids = {
                found
                for start in range(0, len(ids), _BATCH)
                for found in connection.scalars(
                    select(memories.c.id).where(memories.c.id.in_(ids[start : start + _BATCH]))
                )
            }
            fresh, colliding = [], []
            for draft, slot, vector in zip(drafts, slots, vectors, strict=True):
                for each in (draft, *draft.history):
                    each.id = new_id() if each.id in taken_ids else each.id
                    taken_ids.add(each.id)
                indexed = {"vector": vector, "version": version}
                if slot in taken_slots:
                    colliding.append((draft, indexed))
                    continue
                taken_slots.add(slot)
                fresh += [_row(user_id, earlier, draft.id, None) for earlier in reversed(draft.history)]
                fresh.append(_row(user_id, draft, draft.id, slot) | indexed)
            if fresh:
                connection.execute(insert(memories), fresh)
            for draft, indexed in colliding:
                self._write(connection, user_id, draft, None, indexed)

    def _write(
        self,
        connection: Connection,
        user_id: str,
        draft: Draft,
        replaces: str | None,
        indexed: dict[str, Any],
    ) -> str:
        occupant = fetch_one(connection, MemoryRow, ROWS.where(_of(user_id), memories.c.slot == draft.slot))
        if occupant and occupant.expires_at and occupant.expires_at <= now():
            self.remove(connection, user_id, memories.c.lineage == occupant.lineage)
            occupant = None
        named = self.find(connection, user_id, replaces) if replaces else None
        # By lineage, so that naming a version which a parallel save has just replaced still works.
        lineages = list(dict.fromkeys(row.lineage for row in (occupant, named) if row))
        unchanged = occupant if occupant and _says_the_same(occupant, draft) else None
        kept = unchanged.id if unchanged else draft.id
        if len(lineages) > (1 if unchanged else 0):
            related = update(memories).where(_of(user_id), memories.c.lineage.in_(lineages))
            outgoing = related.where(memories.c.replaced_at.is_(None), memories.c.id != kept)
            connection.execute(
                outgoing.values(replaced_at=now(), slot=None, vector=None, version=indexed["version"])
            )
            connection.execute(related.values(lineage=lineages[0]))
        if unchanged:
            given = {"pinned": draft.pinned, "expires_at": draft.expires_at}
            changes = {
                name: value for name, value in given.items() if value not in (None, getattr(unchanged, name))
            }
            if changes:
                connection.execute(
                    update(memories)
                    .where(memories.c.id == kept)
                    .values(updated_at=now(), version=indexed["version"], **changes)
                )
            return kept
        if draft.pinned is None and (previous := occupant or named) and not is_safety_constraint(draft.text):
            draft = replace(draft, pinned=previous.pinned if previous.key == draft.key else None)
        lineage = lineages[0] if lineages else draft.id
        rows = [_row(user_id, earlier, lineage, None) for earlier in reversed(draft.history)]
        connection.execute(insert(memories), [*rows, _row(user_id, draft, lineage, draft.slot) | indexed])
        return kept

    def remove(self, connection: Connection, user_id: str, which: ColumnElement[bool]) -> int:
        self._indexes.bump(connection, "memories", user_id, removed=True)
        return connection.execute(delete(memories).where(_of(user_id), which)).rowcount

    def remove_expired(self) -> None:
        due = (memories.c.expires_at <= now(), memories.c.replaced_at.is_(None))
        with self.db.read() as connection:
            owners = set(connection.scalars(select(memories.c.user_id).where(*due)))
        for user_id in owners:
            with self.db.write() as connection:
                self.remove(
                    connection, user_id, memories.c.lineage.in_(select(memories.c.lineage).where(*due))
                )

    def find(self, connection: Connection, user_id: str, id_or_key: str) -> MemoryRow:
        """Any version by its id, or the current one by its key."""
        name = checked_id(id_or_key, "memory id or key")
        for named in (memories.c.id == name, memories.c.slot == key_slot(name)):
            if row := fetch_one(connection, MemoryRow, ROWS.where(_of(user_id), named)):
                return row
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
        return [to_memory(each) for each in reversed(rows)]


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


def _says_the_same(row: MemoryRow, draft: Draft) -> bool:
    # Under a key or in the store, case can be the whole change.
    if draft.key or draft.item:
        return bool(row.text == draft.text and row.item == draft.item)
    return normalized(row.text) == normalized(draft.text)


def _row(user_id: str, draft: Draft, lineage: str, slot: str | None) -> dict[str, Any]:
    pinned = draft.pinned
    return {
        "id": draft.id,
        "user_id": user_id,
        "lineage": lineage,
        "slot": slot,
        "text": draft.text,
        "key": draft.key,
        "pinned": bool(draft.key or is_safety_constraint(draft.text)) if pinned is None else pinned,
        "source_kind": draft.source.kind,
        "source_thread": draft.source.thread,
        "source_position": draft.source.position,
        "created_at": draft.created_at,
        "updated_at": draft.updated_at or draft.created_at,
        "expires_at": draft.expires_at,
        "replaced_at": None if slot else draft.replaced_at or draft.created_at,
        "item": draft.item,
        "vector": None,
        "version": None,
    }

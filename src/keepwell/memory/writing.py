"""Places a statement among those that it repeats or replaces. The latest wins, by when it was said."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from keepwell.memory.drafts import Draft, normalized
from keepwell.memory.mentions.outdated import mark_sources
from keepwell.memory.rows import ROWS
from keepwell.memory.safety.wording import is_safety_constraint
from keepwell.storage.rows import MemoryRow, fetch
from keepwell.storage.schema import memories, new_id, now

_IDS_AT_ONCE = 2_000


@dataclass(frozen=True)
class Writer:
    """The caller holds the user's write lock, which gave it `version`."""

    connection: Connection
    user_id: str
    version: int

    def write(self, draft: Draft, vector: bytes | None, named: MemoryRow | None = None) -> str:
        """Gives the id of the row that holds the statement. It is in history if something newer is known."""
        occupant = next(iter(self._rows(memories.c.slot == draft.slot)), None)
        if occupant and occupant.expires_at and occupant.expires_at <= now():
            mark_sources(self.connection, self._rows(self._of([occupant.lineage])))
            self.connection.execute(delete(memories).where(self._of([occupant.lineage])))
            named, occupant = named if named and named.lineage != occupant.lineage else None, None
        same = occupant if occupant and _says_the_same(occupant, draft) else None
        # By lineage, so that naming a version which a parallel save has just replaced still works.
        lineages = list(dict.fromkeys(row.lineage for row in (occupant, named) if row))
        current = self._rows(self._of(lineages) & memories.c.replaced_at.is_(None)) if lineages else []
        rivals = [row for row in current if row != same]
        said = draft.said_at or draft.created_at
        latest = max(said, same.said_at) if same else said
        if draft.said_at and (newer := [row for row in rivals if row.said_at > latest]):
            return self._write_outdated(draft, vector, newer[0], same)
        if rivals:
            self._update(memories.c.id.in_([row.id for row in rivals]), replaced_at=latest, slot=None)
        if len(lineages) > 1:
            self._update(self._of(lineages), lineage=lineages[0])
        if same:
            self._repeat(same, draft)
            return same.id
        self._insert(
            _keeping_the_pin(draft, occupant or named), vector, lineages[0] if lineages else draft.id
        )
        return draft.id

    def write_all(self, drafts: Sequence[Draft], vectors: Sequence[bytes | None]) -> None:
        """Most drafts of a load touch nothing that is stored, and are inserted together."""
        slots = set(
            self.connection.scalars(
                select(memories.c.slot).where(
                    memories.c.user_id == self.user_id, memories.c.slot.in_([each.slot for each in drafts])
                )
            )
        )
        owners = self._owners([each.id for draft in drafts for each in (draft, *draft.history)])
        stored = self._rows(memories.c.replaced_at.is_not(None))
        past = {(row.key, normalized(row.text)): row for row in stored}
        stored += self._rows(memories.c.slot.in_({each.slot for draft in drafts for each in draft.history}))
        # An export may hold versions that are stored already: under their ids, or under new ones.
        twins = {(row.key, row.text, row.created_at): row.id for row in stored}

        def twin(each: Draft) -> str | None:
            mine = owners.get(each.id) == self.user_id
            return each.id if mine else twins.get((each.key, each.text, each.created_at))

        fresh, entangled = [], []
        for draft, vector in zip(drafts, vectors, strict=True):
            known = next(filter(None, map(twin, (draft, *draft.history))), None)
            ended = None if draft.item else past.get((draft.key, normalized(draft.text)))
            if ended and draft.said_at and draft.said_at < (ended.replaced_at or draft.said_at):
                known = known or ended.id
            draft.history = [each for each in draft.history if not twin(each)]
            for each in (draft, *draft.history):
                each.id = new_id() if each.id in owners else each.id
                owners[each.id] = ""
            if known or draft.slot in slots:
                entangled.append((draft, vector, known))
            else:
                fresh += self._new_rows(draft, vector, draft.id)
            slots.add(draft.slot)
        if fresh:
            self.connection.execute(insert(memories), fresh)
        for draft, vector, known in entangled:
            self.write(draft, vector, next(iter(self._rows(memories.c.id == known)), None) if known else None)

    def _write_outdated(
        self, draft: Draft, vector: bytes | None, newer: MemoryRow, same: MemoryRow | None
    ) -> str:
        if same and same.lineage != newer.lineage:
            self._update(memories.c.id == same.id, replaced_at=newer.held_from, slot=None)
            self._update(self._of([same.lineage]), lineage=newer.lineage)
        versions = self._rows(self._of([newer.lineage]))
        said = draft.said_at or now()
        for row in versions:
            if row.replaced_at and _says_the_same(row, draft) and row.held_from <= said <= row.replaced_at:
                return row.id
        row_values = self._row(replace(draft, replaced_at=newer.said_at), newer.lineage, None, vector)
        self.connection.execute(insert(memories), row_values)
        in_order = sorted(self._rows(self._of([newer.lineage])), key=lambda row: (row.said_at, row.number))
        for row, following in pairwise(in_order):
            if row.replaced_at and draft.id in (row.id, following.id):
                start = following.held_from if following.held_from > row.said_at else following.said_at
                self._update(memories.c.id == row.id, replaced_at=start)
                self._update(memories.c.id == following.id, held_from=start)
        return draft.id

    def _repeat(self, row: MemoryRow, draft: Draft) -> None:
        given: dict[str, Any] = {}
        if (draft.updated_at or draft.said_at or now()) >= row.updated_at or draft.exact:
            given = {"pinned": draft.pinned, "expires_at": draft.expires_at, "marker": _is_marker(draft)}
        changes = {name: value for name, value in given.items() if value not in (None, getattr(row, name))}
        if changes:
            changes["updated_at"] = now()
        # An undated line of a file, a job's write and an edit are not the user saying it again.
        if draft.said_at or not (draft.source.kind in ("import", "store") or draft.exact or row.marker):
            said = draft.said_at or now()
            if said > row.said_at:
                changes["said_at"] = said
            elif said < row.held_from and len(self._rows(self._of([row.lineage]))) == 1:
                changes["held_from"] = said
        if changes:
            self._update(memories.c.id == row.id, **changes)

    def _insert(self, draft: Draft, vector: bytes | None, lineage: str) -> None:
        self.connection.execute(insert(memories), self._new_rows(draft, vector, lineage))

    def _new_rows(self, draft: Draft, vector: bytes | None, lineage: str) -> list[dict[str, Any]]:
        history = [self._row(earlier, lineage, None, None) for earlier in reversed(draft.history)]
        return [*history, self._row(draft, lineage, draft.slot, vector)]

    def _row(self, draft: Draft, lineage: str, slot: str | None, vector: bytes | None) -> dict[str, Any]:
        pinned, said = draft.pinned, draft.said_at or draft.created_at
        return {
            "id": draft.id,
            "user_id": self.user_id,
            "lineage": lineage,
            "slot": slot,
            "text": draft.text,
            "key": draft.key,
            "pinned": bool(draft.key or is_safety_constraint(draft.text)) if pinned is None else pinned,
            "marker": bool(_is_marker(draft)),
            "source_kind": draft.source.kind,
            "source_thread": draft.source.thread,
            "source_position": draft.source.position,
            "created_at": draft.created_at,
            "updated_at": draft.updated_at or draft.created_at,
            "said_at": said,
            "held_from": min(draft.held_from or said, said),
            "expires_at": draft.expires_at,
            "replaced_at": None if slot else draft.replaced_at or draft.created_at,
            "item": draft.item,
            "vector": vector,
            "version": self.version,
        }

    def _owners(self, ids: list[str]) -> dict[str, str]:
        query = select(memories.c.id, memories.c.user_id)
        batches = (ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE))
        return {
            row.id: row.user_id
            for batch in batches
            for row in self.connection.execute(query.where(memories.c.id.in_(batch)))
        }

    def _of(self, lineages: list[str]) -> ColumnElement[bool]:
        return (memories.c.user_id == self.user_id) & memories.c.lineage.in_(lineages)

    def _rows(self, which: ColumnElement[bool]) -> list[MemoryRow]:
        return fetch(self.connection, MemoryRow, ROWS.where(memories.c.user_id == self.user_id, which))

    def _update(self, which: ColumnElement[bool], **values: str | bool | datetime | None) -> None:
        self.connection.execute(update(memories).where(which).values(version=self.version, **values))


def _says_the_same(row: MemoryRow, draft: Draft) -> bool:
    # Under a key, in the store or in an edit, case can be the whole change.
    if draft.key or draft.item or draft.exact:
        return bool(row.text == draft.text and row.item == draft.item)
    return normalized(row.text) == normalized(draft.text)


def _is_marker(draft: Draft) -> bool | None:
    if draft.pinned is None:
        return None
    return bool(draft.key) and not draft.pinned and draft.marker is not False


def _keeping_the_pin(draft: Draft, previous: MemoryRow | None) -> Draft:
    """A new version is pinned as the old was, unless it is what makes the fact one of safety."""
    if draft.pinned is not None or previous is None or previous.key != draft.key:
        return draft
    if is_safety_constraint(draft.text) and not (draft.exact and is_safety_constraint(previous.text)):
        return draft
    return replace(draft, pinned=previous.pinned, marker=previous.marker)

"""Memories as a LangGraph store. The second part of a namespace is the user."""

import operator
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any
from uuid import UUID

from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from sqlalchemy import select

from keepwell.errors import InvalidInput
from keepwell.events import MemorySaved
from keepwell.memory.drafts import Draft, checked_item, expiry, item_slot, store_label, value_lines
from keepwell.memory.memories import Memories
from keepwell.memory.rows import is_current
from keepwell.memory.search import MemorySearch
from keepwell.memory.store_calls import AnyLabelStore
from keepwell.records import Receipt, Source
from keepwell.storage.schema import AnyRow
from keepwell.storage.schema import memories as table
from keepwell.text import checked_id

# Where memories that did not come through the store are listed. They show under any other label too.
DEFAULT_LABEL = "memories"
_COMPARISONS = {
    f"${name}": getattr(operator, name.replace("te", "e")) for name in ("eq", "ne", "gt", "gte", "lt", "lte")
}


class MemoryStore(AnyLabelStore):
    supports_ttl = True

    def __init__(
        self, memories: Memories, search: MemorySearch, forget: Callable[[str, str], Receipt]
    ) -> None:
        self._memories = memories
        self._search = search
        self._forget = forget

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._run(op) for op in ops]

    def _run(self, op: Op) -> Result:
        if isinstance(op, SearchOp):
            return self._find(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        row = self._row(op.namespace, op.key)
        if isinstance(op, GetOp):
            return Item(**_fields(row, op.namespace[0])) if row else None
        if op.value is not None:
            self._put(op, row)
        elif row:
            self._forget(row.user_id, row.id)
        return None

    def _row(self, namespace: tuple[str, ...], key: str) -> AnyRow | None:
        if not isinstance(namespace, tuple | list) or len(namespace) < 2:
            raise InvalidInput('A namespace must name its user second, as in ("preferences", user_id).')
        user_id = checked_id(namespace[1], "user id")
        rows = self._memories.rows(user_id, is_current(), table.c.slot == item_slot(namespace, key))
        if not rows and len(namespace) == 2:
            own_id = table.c.id == checked_id(key, "key").removeprefix("00000000-0000-0000-0").replace(
                "-", ""
            )
            rows = self._memories.rows(user_id, is_current(), own_id, table.c.item.is_(None))
        return rows[0] if rows else None

    def _put(self, op: PutOp, old: AnyRow | None) -> None:
        item = checked_item(op.namespace, op.key, op.value)
        turn = self._memories.db.turn()
        draft = Draft(
            text=_text_of(item),
            # A keyed memory keeps its key, by which the application reads it.
            item=None if old and old.key else item,
            expires_at=expiry(timedelta(minutes=op.ttl)) if op.ttl else None,
            source=Source("store", turn.thread, turn.position) if turn else Source("store"),
        )
        saved = self._memories.save(op.namespace[1], draft, old.id if old else None)
        if turn:
            turn.emit(MemorySaved(saved))

    def _users(self, prefix: tuple[str, ...]) -> list[str]:
        if len(prefix) > 1:
            return [checked_id(prefix[1], "user id")]
        if turn := self._memories.db.turn():
            return [turn.context.user_id]
        with self._memories.db.read() as connection:
            return sorted(connection.scalars(select(table.c.user_id).distinct()))

    def _find(self, op: SearchOp) -> list[SearchItem]:
        prefix = tuple(op.namespace_prefix)
        items = (
            SearchItem(
                **_fields(row, prefix[0] if prefix else DEFAULT_LABEL), score=(op.query and 1 / rank) or None
            )
            for user_id in self._users(prefix)
            for rank, row in enumerate(self._rows(user_id, op.query), 1)
        )
        wanted = (
            item
            for item in items
            if item.namespace[: len(prefix)] == prefix and _matches(item.value, op.filter or {})
        )
        return list(islice(wanted, op.offset, op.offset + op.limit))

    def _rows(self, user_id: str, query: str | None) -> Iterator[AnyRow]:
        """Best first or oldest first, fetched in growing pages for as long as the caller reads."""
        start, end = 0, 100
        while True:
            if query:
                ids = [memory.id for memory in self._search.ranked(user_id, query, end)[start:]]
                found = {row.id: row for row in self._memories.rows(user_id, table.c.id.in_(ids))}
                page = [found[each] for each in ids if each in found]
            else:
                page = self._memories.rows(user_id, is_current(), limit=end - start, offset=start)
            yield from page
            if len(page) < end - start:
                return
            start, end = end, end + min(end * 3, 20_000)

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        found = {
            _fields(row, DEFAULT_LABEL)["namespace"]
            for user in self._users(())
            for row in self._rows(user, None)
        }
        matching = {
            each[: op.max_depth]
            for each in found
            if all(_fits(each, rule) for rule in op.match_conditions or ())
        }
        return sorted(matching)[op.offset : op.offset + op.limit]


def _text_of(item: dict[str, Any]) -> str:
    value = item["value"]
    if isinstance(content := value.get("content"), str):
        return content
    # "value: false" alone would tell the model nothing.
    if value.keys() == {"value"} and (label := store_label(item["key"])):
        value = {label: value["value"]}
    return "; ".join(value_lines(value)) or "{}"


def _fields(row: AnyRow, label: str) -> dict[str, Any]:
    # LangMem takes only UUIDs as keys.
    own = {
        "namespace": (label, row.user_id),
        "key": str(UUID(row.id.zfill(32))),
        "value": {"content": row.text},
    }
    item = row.item or own
    return {
        **item,
        "namespace": tuple(item["namespace"]),
        "created_at": row.created_at,
        "updated_at": row.updated_at,
    }


def _fits(namespace: tuple[str, ...], rule: MatchCondition) -> bool:
    size = len(rule.path)
    part = namespace[:size] if rule.match_type == "prefix" else namespace[len(namespace) - size :]
    return len(namespace) >= size and all(
        want in ("*", have) for want, have in zip(rule.path, part, strict=True)
    )


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    for name, inner in wanted.items():
        if name.startswith("$") and name not in _COMPARISONS:
            raise InvalidInput(f"The filter operator {name} is not supported. Use {', '.join(_COMPARISONS)}.")
        try:
            fits = (
                _COMPARISONS[name](value, inner) if name.startswith("$") else _matches(value.get(name), inner)
            )
        except (TypeError, AttributeError):
            fits = False
        if not fits:
            return False
    return True

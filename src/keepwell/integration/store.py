"""Memories as a LangGraph store. `NamespaceRule` says whose a namespace is."""

import operator
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import islice, takewhile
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

from keepwell.caller import Caller
from keepwell.errors import InvalidInput
from keepwell.events import MemorySaved
from keepwell.forgetting.forget import Forgetting
from keepwell.integration.store_calls import AnyLabelStore
from keepwell.memory.drafts import Draft, checked_item, expiry, item_slot, store_label, value_lines
from keepwell.memory.namespaces import Namespace, NamespaceRule
from keepwell.memory.repository import Memories
from keepwell.memory.rows import is_current
from keepwell.memory.search import MemorySearch
from keepwell.records import Source
from keepwell.storage.rows import MemoryRow
from keepwell.storage.schema import memories as table
from keepwell.text import checked_id

_COMPARISONS = {
    f"${name}": getattr(operator, name.replace("te", "e")) for name in ("eq", "ne", "gt", "gte", "lt", "lte")
}


class _Value(dict[str, Any]):
    """LangMem's managers read `value["kind"]`, then patch `value["content"]` as a document. A value that was
    not written by them takes that shape when they ask, and keeps its own for every other reader.
    """

    def __missing__(self, name: str) -> str:
        if name != "kind":
            raise KeyError(name)
        document = dict(self)
        self.clear()
        self.update(kind="Memory", content=document)
        return "Memory"


class MemoryStore(AnyLabelStore):
    supports_ttl = True

    def __init__(
        self,
        memories: Memories,
        search: MemorySearch,
        forgetting: Forgetting,
        own_labels: Collection[str],
        caller: Callable[[], Caller | None],
    ) -> None:
        self.db = memories.db
        self._memories = memories
        self._search = search
        self._forgetting = forgetting
        self._own_labels = frozenset(own_labels)
        self._caller = caller

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, a batch's reads come before its writes."""
        rule, caller = NamespaceRule.of_home(self.db), self._caller()
        ordered = sorted(enumerate(ops), key=lambda pair: isinstance(pair[1], PutOp))
        results = {place: self._run(op, rule, caller.user_id if caller else None) for place, op in ordered}
        return [results[place] for place in sorted(results)]

    def _run(self, op: Op, rule: NamespaceRule, asker: str | None) -> Result:
        if isinstance(op, SearchOp):
            return self._find(op, rule, asker)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op, rule, asker)
        user_id = rule.user_of(op.namespace, asker)
        namespace = tuple(op.namespace)
        shows_all = rule.listed_under(user_id, namespace, asker) == namespace and self._is_shared(namespace)
        row = self._row(user_id, namespace, op.key, shows_all)
        if isinstance(op, GetOp):
            self._note_seen([row] if row else [])
            return Item(**_fields(row, namespace)) if row else None
        if op.value is not None:
            self._put(user_id, op, row)
        elif row:
            self._forgetting.forget(row.user_id, row.id, alone=True)
        return None

    def _is_shared(self, namespace: Namespace) -> bool:
        """Whether memories that did not come through the store show there."""
        return self._own_labels.isdisjoint(namespace)

    def _note_seen(self, rows: Iterable[MemoryRow]) -> None:
        if caller := self._caller():
            caller.seen.memories.update(row.id for row in rows)

    def _row(self, user_id: str, namespace: Namespace, key: str, shows_all: bool) -> MemoryRow | None:
        """With `shows_all`, the key may also be that of a memory that did not come through the store."""
        rows = self._memories.rows(user_id, is_current(), table.c.slot == item_slot(namespace, key))
        if not rows and shows_all:
            own_id = table.c.id == checked_id(key, "key").removeprefix("00000000-0000-0000-0").replace(
                "-", ""
            )
            rows = self._memories.rows(user_id, is_current(), own_id, table.c.item.is_(None))
        return rows[0] if rows else None

    def _put(self, user_id: str, op: PutOp, old: MemoryRow | None) -> None:
        item = checked_item(op.namespace, op.key, op.value)
        caller = self._caller()
        caller = caller if caller and caller.user_id == user_id else None
        draft = Draft(
            text=_text_of(item),
            # A keyed memory keeps its key, by which the application reads it.
            item=None if old and old.key else item,
            expires_at=expiry(timedelta(minutes=op.ttl)) if op.ttl else None,
            source=Source("store", caller.thread, caller.position) if caller else Source("store"),
        )
        if old and old.item:  # It keeps its place, so that a reader who pages and updates misses nothing.
            draft.created_at, draft.updated_at = old.created_at, draft.created_at
        saved = self._memories.save(user_id, draft, old.id if old else None)
        if caller:
            caller.emit(MemorySaved(saved))

    def _users(self, prefix: Namespace, rule: NamespaceRule, asker: str | None) -> list[str]:
        if len(prefix) >= rule.user_depth:
            return [rule.user_of(prefix, asker)]
        if asker:
            return [asker]
        with self.db.read() as connection:
            everyone = sorted(connection.scalars(select(table.c.user_id).distinct()))
        # A lone part that is a user's id means that user, even if others have it as a label.
        return [prefix[0]] if prefix and not rule.pattern and prefix[0] in everyone else everyone

    def _find(self, op: SearchOp, rule: NamespaceRule, asker: str | None) -> list[SearchItem]:
        prefix = tuple(op.namespace_prefix)
        found = (
            (row, rank, _fields(row, rule.listed_under(user_id, prefix, asker)))
            for user_id in self._users(prefix, rule, asker)
            for rank, row in enumerate(self._rows(user_id, op.query), 1)
        )
        wanted = (
            (row, SearchItem(**fields, score=1 / rank if op.query else None))
            for row, rank, fields in found
            if fields["namespace"][: len(prefix)] == prefix
            and (row.item or self._is_shared(fields["namespace"]))
            and _matches(fields["value"], op.filter or {})
        )
        page = list(islice(wanted, op.offset, op.offset + op.limit))
        self._note_seen(row for row, _ in page)
        return [item for _, item in page]

    def _rows(self, user_id: str, query: str | None) -> Iterator[MemoryRow]:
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

    def _namespaces(self, op: ListNamespacesOp, rule: NamespaceRule, asker: str | None) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((tuple(each.path) for each in conditions if each.match_type == "prefix"), ())
        # A turn lists its own user's namespaces, whatever the prefix.
        named = () if asker else tuple(takewhile(lambda part: part != "*", prefix))
        found = {
            _fields(row, rule.listed_under(user, (user,) if prefix[:1] == (user,) else ()))["namespace"]
            for user in self._users(named, rule, asker)
            for row in self._rows(user, None)
        }
        matching = {each[: op.max_depth] for each in found if all(_fits(each, one) for one in conditions)}
        return sorted(matching)[op.offset : op.offset + op.limit]


def _text_of(item: dict[str, Any]) -> str:
    value = item["value"]
    content = value.get("content")
    if isinstance(content, dict) and "kind" in value:  # As LangMem's managers write it.
        value, content = content, content.get("content")
    if isinstance(content, str) and content.strip():
        return content
    # "value: false" alone would tell the model nothing.
    if value.keys() == {"value"} and (label := store_label(item["key"])):
        value = {label: value["value"]}
    return "; ".join(value_lines(value)) or "{}"


def _fields(row: MemoryRow, listed_under: Namespace) -> dict[str, Any]:
    # LangMem takes only UUIDs as keys.
    own: dict[str, Any] = {
        "namespace": listed_under,
        "key": str(UUID(row.id.zfill(32))),
        "value": {"content": row.text},
    }
    item = row.item or own
    return {
        **item,
        "namespace": tuple(item["namespace"]),
        "value": _Value(item["value"]),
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
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, other) for name, other in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(name), inner) for name, inner in wanted.items())


def _compares(value: Any, name: str, other: Any) -> bool:
    if name not in _COMPARISONS:
        raise InvalidInput(f"The filter operator {name} is not supported. Use {', '.join(_COMPARISONS)}.")
    if name not in ("$eq", "$ne"):
        with suppress(TypeError, ValueError):  # Other text, such as a date, is compared as it is.
            value, other = float(value), float(other)
    try:
        return bool(_COMPARISONS[name](value, other))
    except TypeError:
        return False

"""Memories as plain dicts, and back. An export loads again with nothing lost."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import tzinfo
from difflib import get_close_matches
from typing import Any

from keepwell.errors import InvalidInput
from keepwell.memory.drafts import Draft, checked_item, expiry
from keepwell.memory.namespaces import NamespaceRule
from keepwell.memory.repository import Memories
from keepwell.memory.rows import to_memory
from keepwell.records import LoadReport, Source
from keepwell.storage import deletions
from keepwell.storage.rows import MemoryRow
from keepwell.storage.schema import now
from keepwell.text import checked_count, checked_id, checked_moment

_TIMES = ("created_at", "updated_at", "replaced_at", "said_at", "held_from")
_FIELDS = frozenset(
    {
        "text",
        "key",
        "pinned",
        "expires",
        "expires_at",
        "source",
        "history",
        "item",
        "id",
        "marker",
        "about",
        *_TIMES,
    }
)
_ID = re.compile("[0-9a-f]{15}")
_IMPORTED = Source("import")


def export(memories: Memories, user_id: str) -> list[dict[str, Any]]:
    rows = memories.rows(user_id)
    history = defaultdict(list)
    for row in reversed(rows):
        if row.replaced_at:
            history[row.lineage].append(_record(row))
    return [
        {**_record(row), "history": history[row.lineage]}
        for row in rows
        if not row.replaced_at and not (row.expires_at and row.expires_at <= now())
    ]


def _record(row: MemoryRow) -> dict[str, Any]:
    record = asdict(to_memory(row))
    record |= {name: record[name] and record[name].isoformat() for name in (*_TIMES, "expires_at")}
    return {**record, "item": row.item} if row.item else record


def load(
    memories: Memories,
    user_id: str,
    records: Iterable[Mapping[str, Any]],
    zone: tzinfo,
    restore_forgotten: bool = False,
) -> LoadReport:
    if isinstance(records, Mapping | str | bytes):
        raise InvalidInput("Give a list of records, each a dict with at least a 'text'.")
    drafts, refused = {}, []
    rule = NamespaceRule.of_home(memories.db)
    with memories.db.read() as connection:
        forgotten = set() if restore_forgotten else deletions.forgotten_memories(connection, user_id)
    for place, record in enumerate(records):
        try:
            drafts[place] = _unless_forgotten(_draft(record, user_id, zone, rule), forgotten)
        except InvalidInput as error:
            refused.append((place, str(error)))
    reasons = memories.save_all(user_id, list(drafts.values()))
    refused += [(place, reason) for place, reason in zip(drafts, reasons, strict=True) if reason]
    return LoadReport(saved=reasons.count(None), refused=sorted(refused))


def _unless_forgotten(draft: Draft, forgotten: set[str]) -> Draft:
    if draft.id in forgotten:
        raise InvalidInput(
            "It was forgotten after this export was made. To bring it back, load with --restore-forgotten "
            "(in Python, restore_forgotten=True)."
        )
    draft.history = [each for each in draft.history if each.id not in forgotten]
    return draft


def _draft(record: object, user_id: str, zone: tzinfo, rule: NamespaceRule) -> Draft:
    if not isinstance(record, Mapping) or "text" not in record:
        raise InvalidInput("A record must be a dict with a 'text'.")
    for name in record.keys() - _FIELDS:
        # Other systems' fields are passed over. A near miss is ours, misspelt, and would be lost silently.
        if near := get_close_matches(str(name), _FIELDS, n=1, cutoff=0.8):
            raise InvalidInput(f"There is no field {name!r}. Did you mean {near[0]!r}?")
    history = record.get("history") or []
    if not isinstance(history, list) or any(
        isinstance(each, Mapping) and each.get("history") for each in history
    ):
        raise InvalidInput("'history' must be a flat list of records.")
    optional: dict[str, Any] = {
        name: checked_moment(record[name], name, zone) for name in _TIMES if record.get(name)
    }
    optional.setdefault("said_at", optional.get("created_at"))
    if isinstance(record.get("marker"), bool):
        optional["marker"] = record["marker"]
    if isinstance(record.get("id"), str) and _ID.fullmatch(record["id"]):
        optional["id"] = record["id"]
    return Draft(
        text=record["text"],
        key=record.get("key") or None,
        pinned=record.get("pinned"),
        expires_at=expiry(record.get("expires_at") or record.get("expires") or None, zone),
        source=_source(record.get("source")),
        item=_item(record["item"], user_id, rule) if record.get("item") else None,
        history=[_draft(each, user_id, zone, rule) for each in history],
        **optional,
    )


def _source(given: object) -> Source:
    if not isinstance(given, Mapping) or given.get("kind") not in ("thread", "extraction", "api", "store"):
        return _IMPORTED
    thread, position = given.get("thread"), given.get("position")
    return Source(
        given["kind"],
        None if thread is None else checked_id(thread, "source's thread"),
        None if position is None else checked_count(position, "source's position"),
    )


def _item(given: Any, user_id: str, rule: NamespaceRule) -> dict[str, Any]:
    try:
        first, *rest = given["namespace"]
        return checked_item(rule.for_user((first, *rest), user_id), given["key"], given["value"])
    except (KeyError, TypeError, ValueError):
        raise InvalidInput("'item' must hold a namespace, a key and a value, as in an export.") from None

"""The three searchable collections: which rows belong to a scope, and what is indexed of each."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Row, Select, Table, Text, bindparam, select

from keepwell.language.dates import tells_time
from keepwell.language.text import asks
from keepwell.storage.schema import memories, messages, passages, threads

CollectionName = Literal["memories", "messages", "passages"]


def memory_text(text: str, key: str | None) -> str:
    """What is embedded and indexed for a memory: a key says what its value is about."""
    return f"{key.replace('_', ' ')}: {text}" if key else text


def visible_text(text: str, hidden: Sequence[Sequence[int]] | None) -> str:
    """A message without the spans that the policy hides from other threads."""
    if not hidden:
        return text
    starts, ends = [0, *(end for _, end in hidden)], [*(start for start, _ in hidden), len(text)]
    return " ".join(filter(None, (text[start:end].strip() for start, end in zip(starts, ends, strict=True))))


@dataclass(frozen=True)
class Collection:
    table: Table
    # The statements take the parameter `owner`. `numbers` is answered from an index alone.
    rows: Select[Any]
    numbers: Select[Any]
    text: Callable[[Row[Any]], str]
    # What ranking and filters read beside the text.
    columns: Mapping[str, Callable[[Row[Any]], float | str]]
    # The numbers of rows that left the scope but stay in the table, with the version at which they left.
    retired: Select[Any] | None = None


def _select(table: Table, *columns: Any) -> Select[Any]:
    return select(table.c.number, table.c.version, table.c.text, table.c.vector, *columns)


_owner = bindparam("owner", type_=Text)
_current_memory = (memories.c.user_id == _owner) & memories.c.slot.is_not(None)
_indexed_message = (messages.c.user_id == _owner) & messages.c.version.is_not(None)

COLLECTIONS: dict[CollectionName, Collection] = {
    "memories": Collection(
        memories,
        _select(memories, memories.c.key, memories.c.expires_at).where(
            memories.c.user_id == _owner, memories.c.replaced_at.is_(None)
        ),
        select(memories.c.number).where(_current_memory),
        text=lambda row: memory_text(row.text, row.key),
        columns={"expires": lambda row: row.expires_at.timestamp() if row.expires_at else math.inf},
        retired=select(memories.c.number).where(
            memories.c.user_id == _owner, memories.c.replaced_at.is_not(None)
        ),
    ),
    "messages": Collection(
        messages,
        _select(messages, *messages.c["hidden", "thread_key", "position", "role", "name", "at"])
        .join(threads)
        .where(_indexed_message, ~threads.c.private),
        select(messages.c.number).where(_indexed_message),
        text=lambda row: visible_text(row.text, row.hidden),
        columns={
            "thread": lambda row: row.thread_key,
            "position": lambda row: row.position,
            "role": lambda row: row.role,
            "speaker": lambda row: row.name or "",
            "at": lambda row: row.at.timestamp(),
            "shown": lambda row: bool(visible_text(row.text, row.hidden)),
            "asks": lambda row: asks(visible_text(row.text, row.hidden)),
            "tells_time": lambda row: tells_time(visible_text(row.text, row.hidden)),
        },
    ),
    "passages": Collection(
        passages,
        _select(passages, passages.c.document_id),
        select(passages.c.number),
        text=lambda row: row.text,
        columns={"document": lambda row: row.document_id},
    ),
}

"""The searchable collections: which rows belong to a scope, and what is indexed of each."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, Table, Text, bindparam, func, select

from keepwell.language.dates import tells_time
from keepwell.language.speech import takes_a_stance, takes_back_the_last, tells_of_change
from keepwell.language.text import asks
from keepwell.storage.rows import Query, fetch, select_rows
from keepwell.storage.schema import memories, messages, passages, sentences, threads

CollectionName = Literal["memories", "versions", "messages", "sentences", "passages"]
# These change only together with another collection, and follow its version counter.
SHARED_COUNTERS: dict[str, CollectionName] = {"versions": "memories", "sentences": "messages"}
_REPLY_OPENING = 300
TEXT_FOR_MODELS = func.coalesce(messages.c.guarded, messages.c.text)


def memory_text(text: str, key: str | None) -> str:
    """What is embedded and indexed for a memory: a key says what its value is about."""
    return f"{key.replace('_', ' ')}: {text}" if key else text


def embedded_part(text: str, role: str) -> str:
    """A reply's subject is in its opening, and embedding the rest costs more than all else in its turn."""
    return text[:_REPLY_OPENING] if role == "assistant" else text


def visible_text(text: str, hidden: Sequence[Sequence[int]] | None) -> str:
    """A message without the spans that the policy hides from other threads."""
    if not hidden:
        return text
    starts, ends = [0, *(end for _, end in hidden)], [*(start for start, _ in hidden), len(text)]
    return " ".join(filter(None, (text[start:end].strip() for start, end in zip(starts, ends, strict=True))))


class _Memory(NamedTuple):
    number: int
    version: int
    vector: bytes | None
    text: str
    key: str | None
    expires_at: datetime | None


class _Version(NamedTuple):
    number: int
    version: int
    vector: bytes | None
    text: str
    key: str | None
    expires_at: datetime | None
    held_from: datetime
    replaced_at: datetime | None


class _Message(NamedTuple):
    number: int
    version: int
    vector: bytes | None
    text: str
    hidden: list[list[int]] | None
    thread_key: str
    position: int
    role: str
    name: str | None
    at: datetime


class _Sentence(NamedTuple):
    number: int
    version: int
    vector: bytes | None
    text: str
    message: int
    at: datetime


class _Passage(NamedTuple):
    number: int
    version: int
    vector: bytes | None
    text: str
    document_id: str


SearchableRow = _Memory | _Version | _Message | _Sentence | _Passage
R = TypeVar("R", _Memory, _Version, _Message, _Sentence, _Passage)


@dataclass(frozen=True)
class Collection(Generic[R]):
    table: Table
    kind: type[R]
    # The statements take the parameter `owner`. `numbers` is answered from an index alone.
    rows: Query
    numbers: Select[Any]
    text: Callable[[R], str]
    # What ranking and filters read beside the text.
    columns: Mapping[str, Callable[[R], float | str]]
    # The numbers of rows that left the scope but stay in the table, with the version at which they left.
    retired: Select[Any] | None = None
    # What is embedded, where that is less than the text.
    embedded: Callable[[R], str] | None = None

    def read(self, connection: Connection, owner: str, where: ColumnElement[bool]) -> list[SearchableRow]:
        return [*fetch(connection, self.kind, self.rows.where(where), {"owner": owner})]

    def batches(
        self, connection: Connection, owner: str, where: ColumnElement[bool], size: int
    ) -> Iterator[list[R]]:
        with connection.execute(self.rows.where(where), {"owner": owner}) as result:
            for rows in result.partitions(size):
                yield list(map(self.kind._make, rows))


_owner = bindparam("owner", type_=Text)
_current_memory = (memories.c.user_id == _owner) & memories.c.slot.is_not(None)
_indexed_message = (messages.c.user_id == _owner) & messages.c.version.is_not(None)
_indexed_sentence = (sentences.c.user_id == _owner) & messages.c.version.is_not(None)
_sentence = func.substr(TEXT_FOR_MODELS, sentences.c.start + 1, sentences.c.stop - sentences.c.start)


def _timestamp(end: datetime | None) -> float:
    return end.timestamp() if end else math.inf


COLLECTIONS: dict[CollectionName, Collection[Any]] = {
    "memories": Collection[_Memory](
        memories,
        _Memory,
        select_rows(_Memory, memories).where(memories.c.user_id == _owner, memories.c.replaced_at.is_(None)),
        select(memories.c.number).where(_current_memory),
        text=lambda row: memory_text(row.text, row.key),
        columns={"expires": lambda row: _timestamp(row.expires_at)},
        retired=select(memories.c.number).where(
            memories.c.user_id == _owner, memories.c.replaced_at.is_not(None)
        ),
    ),
    # Current memories and all that they superseded.
    "versions": Collection[_Version](
        memories,
        _Version,
        select_rows(_Version, memories).where(memories.c.user_id == _owner),
        select(memories.c.number).where(memories.c.user_id == _owner),
        text=lambda row: memory_text(row.text, row.key),
        columns={
            "from": lambda row: row.held_from.timestamp(),
            "until": lambda row: min(_timestamp(row.expires_at), _timestamp(row.replaced_at)),
            "replaced": lambda row: row.replaced_at is not None,
        },
    ),
    "messages": Collection[_Message](
        messages,
        _Message,
        select_rows(_Message, messages, text=TEXT_FOR_MODELS)
        .join(threads)
        .where(_indexed_message, ~threads.c.private),
        select(messages.c.number).where(_indexed_message),
        text=lambda row: visible_text(row.text, row.hidden),
        embedded=lambda row: embedded_part(visible_text(row.text, row.hidden), row.role),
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
    "sentences": Collection[_Sentence](
        sentences,
        _Sentence,
        select_rows(_Sentence, sentences, text=_sentence, at=messages.c.at)
        .select_from(sentences.join(messages))
        .where(_indexed_sentence),
        select(sentences.c.number).join(messages).where(_indexed_sentence),
        text=lambda row: row.text,
        columns={
            "message": lambda row: row.message,
            "at": lambda row: row.at.timestamp(),
            "stance": lambda row: takes_a_stance(row.text),
            "asks": lambda row: asks(row.text),
            "changes": lambda row: tells_of_change(row.text) and not asks(row.text),
            "takes_back": lambda row: takes_back_the_last(row.text) and not asks(row.text),
        },
    ),
    "passages": Collection[_Passage](
        passages,
        _Passage,
        select_rows(_Passage, passages),
        select(passages.c.number),
        text=lambda row: row.text,
        columns={"document": lambda row: row.document_id},
    ),
}

"""Works out what one forget takes: which rows of memory, and which facts to look for in the threads."""

import re
from dataclasses import dataclass

from keepwell.errors import NotFound
from keepwell.forgetting.statements import FactMatcher
from keepwell.language.text import asks, sentences
from keepwell.memory.drafts import normalized, value_lines
from keepwell.memory.repository import Memories
from keepwell.search.embedding import Embedder
from keepwell.storage.database import Database
from keepwell.storage.rows import MemoryRow
from keepwell.storage.searchable import memory_text
from keepwell.threads import catalog, transcript

_NEXT_STATEMENT = re.compile(r"(?:[,;] (?:and |but )?| (?:and|but) )(?=I\b|my )")
_FIRST_PERSON = re.compile(r"\b(?:I|my|we|our)\b", re.IGNORECASE)
_RELATED_COSINE = 0.3


@dataclass(frozen=True)
class Plan:
    # The memory, its history, its equals, and other history that states it.
    rows: list[MemoryRow]
    facts: list[str]
    matcher: FactMatcher


def plan(memories: Memories, embedder: Embedder | None, user_id: str, id_or_key: str) -> Plan:
    rows = memories.rows(user_id)
    with memories.db.read() as connection:
        named = memories.find(connection, user_id, id_or_key)
    lineages = set() if named.replaced_at else {named.lineage, *(row.lineage for row in _equals(named, rows))}
    going = [row for row in rows if row.lineage in lineages] or [named]
    others = [row for row in rows if row.lineage not in lineages and row.id != named.id]
    facts = _facts_in(going)
    matcher = FactMatcher(facts, [memory_text(row.text, row.key) for row in others if not row.replaced_at])
    going += [row for row in others if row.replaced_at and matcher.sentences(row.text)]
    reworded = [each for row in going for each in _own_words(memories.db, embedder, row, matcher)]
    return Plan(going, facts + reworded, matcher.including(reworded))


def _equals(named: MemoryRow, rows: list[MemoryRow]) -> list[MemoryRow]:
    current = [row for row in rows if _is_free_text(row) and _is_free_text(named) and not row.replaced_at]
    return [row for row in current if normalized(row.text) == normalized(named.text)]


def _is_free_text(row: MemoryRow) -> bool:
    """A key's value means nothing by itself, nor do an item's fields: two of them can both hold "yes"."""
    return not row.key and (not row.item or isinstance(row.item["value"].get("content"), str))


def _facts_in(rows: list[MemoryRow]) -> list[str]:
    facts = [memory_text(row.text, row.key) for row in rows]
    fields = [line for row in rows if row.item for line in value_lines(row.item["value"])]
    return list(dict.fromkeys(facts + [line.removeprefix("content: ") for line in fields]))


def _own_words(db: Database, embedder: Embedder | None, row: MemoryRow, matcher: FactMatcher) -> list[str]:
    """How the user put a fact that the model reworded: "I don't eat meat" for "Is vegetarian"."""
    source = _source_text(db, row)
    if matcher.sentences(source):
        return []
    statements = [
        statement
        for sentence in sentences(source)
        for statement in _NEXT_STATEMENT.split(sentence)
        if _FIRST_PERSON.search(statement) and not asks(statement) and not matcher.is_kept(statement)
    ]
    if embedder is None or not statements:
        return statements if len(statements) == 1 else []
    vectors = embedder.embed([row.text, *statements])
    cosines = vectors[1:] @ vectors[0]
    return [statements[int(cosines.argmax())]] if cosines.max() >= _RELATED_COSINE else []


def _source_text(db: Database, row: MemoryRow) -> str:
    if row.source_thread is None or row.source_position is None:
        return ""
    with db.read() as connection:
        try:
            thread = catalog.find(connection, row.user_id, row.source_thread)
        except NotFound:
            return ""
        lines = transcript.read(connection, thread.key, row.source_position, 1)
    # A deleted thread's id can be used again.
    return "".join(line.text for line in lines if line.role == "user" and line.at <= row.created_at)

"""The first step of forgetting: a fact leaves memory, and a mark says that the rest is owed."""

from collections import Counter

from sqlalchemy import Connection, delete, insert, select, true, update

from keepwell.forgetting.statements import FactMatcher
from keepwell.memory.drafts import normalized, value_lines
from keepwell.memory.repository import Memories
from keepwell.storage.schema import AnyRow, forgettings, memories, new_id, now
from keepwell.storage.searchable import memory_text

# The owner of a mark for which only the database's free space is still to be purged.
NOBODY = ""


def plan(store: Memories, user_id: str, id_or_key: str) -> tuple[list[AnyRow], list[str], FactMatcher]:
    """The rows that go (the memory, its history, its equals, other history that states it), and its facts."""
    rows = store.rows(user_id)
    with store.db.read() as connection:
        named = store.find(connection, user_id, id_or_key)
    lineages = set()
    if not named.replaced_at:
        equal = [row for row in rows if _is_free_text(row) and _is_free_text(named) and not row.replaced_at]
        lineages = {
            named.lineage,
            *(row.lineage for row in equal if normalized(row.text) == normalized(named.text)),
        }
    doomed = [row for row in rows if row.lineage in lineages] or [named]
    others = [row for row in rows if row.lineage not in lineages and row.id != named.id]
    facts = _facts_in(doomed)
    matcher = FactMatcher(facts, [memory_text(row.text, row.key) for row in others if not row.replaced_at])
    return doomed + [row for row in others if row.replaced_at and matcher.sentences(row.text)], facts, matcher


def _is_free_text(row: AnyRow) -> bool:
    """A key's value means nothing by itself, nor do an item's fields: two of them can both hold "yes"."""
    return not row.key and (not row.item or isinstance(row.item["value"].get("content"), str))


def kept_texts(store: Memories, user_id: str) -> list[str]:
    query = select(memories.c.text, memories.c.key).where(
        memories.c.user_id == user_id, memories.c.replaced_at.is_(None)
    )
    with store.db.read() as connection:
        return [memory_text(*row) for row in connection.execute(query)]


def _facts_in(rows: list[AnyRow]) -> list[str]:
    facts = [memory_text(row.text, row.key) for row in rows]
    fields = [line for row in rows if row.item for line in value_lines(row.item["value"])]
    return list(dict.fromkeys(facts + [line.removeprefix("content: ") for line in fields]))


def counted(rows: list[AnyRow]) -> Counter[str]:
    return Counter("history" if row.replaced_at else "memories" for row in rows)


def remove(store: Memories, user_id: str, rows: list[AnyRow], facts: list[str]) -> None:
    lineages = [row.lineage for row in rows if not row.replaced_at]
    history = [row.id for row in rows if row.lineage not in lineages]
    with store.db.write() as connection:
        store.remove(connection, user_id, memories.c.lineage.in_(lineages) | memories.c.id.in_(history))
        mark(connection, user_id, facts)


def remove_all(store: Memories, connection: Connection, user_id: str) -> Counter[str]:
    history = store.remove(connection, user_id, memories.c.replaced_at.is_not(None))
    removed = Counter(history=history, memories=store.remove(connection, user_id, true()))
    connection.execute(delete(forgettings).where(forgettings.c.user_id == user_id))
    mark(connection)
    return removed


def mark(connection: Connection, user_id: str = NOBODY, facts: list[str] | None = None) -> None:
    values = {"id": new_id(), "user_id": user_id, "facts": facts or [], "created_at": now()}
    connection.execute(insert(forgettings), values)


def marks(connection: Connection, user_id: str | None = None) -> list[AnyRow]:
    query = select(forgettings)
    return list(
        connection.execute(query if user_id is None else query.where(forgettings.c.user_id == user_id))
    )


def mark_scrubbed(connection: Connection, ids: list[str]) -> None:
    connection.execute(update(forgettings).where(forgettings.c.id.in_(ids)).values(user_id=NOBODY, facts=[]))


def unmark(connection: Connection, ids: list[str]) -> None:
    connection.execute(delete(forgettings).where(forgettings.c.id.in_(ids)))


def count_failure(connection: Connection, user_id: str) -> None:
    theirs = update(forgettings).where(forgettings.c.user_id == user_id)
    connection.execute(theirs.values(failures=forgettings.c.failures + 1))

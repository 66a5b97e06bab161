"""How a row of the memories table reads."""

from sqlalchemy import ColumnElement, bindparam

from keepwell.records import Memory, Source
from keepwell.storage.schema import AnyRow, Moment, memories, now

_OF_A_MEMORY = (
    *("id", "text", "key", "pinned", "source_kind", "source_thread", "source_position"),
    *("created_at", "updated_at", "expires_at", "replaced_at"),
)
COLUMNS = list(memories.c[(*_OF_A_MEMORY, "number", "user_id", "lineage")])


def is_current() -> ColumnElement[bool]:
    """Neither superseded nor expired. The clock is read at each run, so a statement can be kept."""
    present = bindparam("present", callable_=now, type_=Moment())
    unexpired = memories.c.expires_at.is_(None) | (memories.c.expires_at > present)
    return memories.c.replaced_at.is_(None) & unexpired


def to_memory(row: AnyRow) -> Memory:
    # Recall reads dozens in each turn, and unpacking is several times quicker than reading by name.
    id, text, key, pinned, kind, thread, position, created, updated, expires, replaced = row[
        : len(_OF_A_MEMORY)
    ]
    return Memory(
        id=id,
        text=text,
        key=key,
        pinned=pinned,
        source=Source(kind, thread, position),
        created_at=created,
        updated_at=updated,
        expires_at=expires,
        replaced_at=replaced,
    )

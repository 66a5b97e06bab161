"""How a row of the memories table reads."""

from sqlalchemy import ColumnElement, bindparam

from keepwell.language.people import whom_about
from keepwell.records import Memory, Source
from keepwell.storage.rows import MemoryRow, select_rows
from keepwell.storage.schema import Moment, memories, now

ROWS = select_rows(MemoryRow, memories)


def is_current() -> ColumnElement[bool]:
    """Neither superseded nor expired. The clock is read at each run, so a statement can be kept."""
    present = bindparam("present", callable_=now, type_=Moment())
    unexpired = memories.c.expires_at.is_(None) | (memories.c.expires_at > present)
    return memories.c.replaced_at.is_(None) & unexpired


def to_memory(row: MemoryRow) -> Memory:
    return Memory(
        id=row.id,
        text=row.text,
        key=row.key,
        pinned=row.pinned,
        source=Source(row.source_kind, row.source_thread, row.source_position),
        created_at=row.created_at,
        updated_at=row.updated_at,
        expires_at=row.expires_at,
        replaced_at=row.replaced_at,
        said_at=row.said_at,
        held_from=row.held_from,
        about=whom_about(row.text),
        marker=row.marker,
    )

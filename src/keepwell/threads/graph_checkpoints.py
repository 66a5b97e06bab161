"""The latest checkpoints of a thread that a user's own graph runs, and what its tasks wrote after each.

Like those of Keepwell's own turns, they are plain MessagePack here.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, func, select, update

from keepwell.storage.database import Database
from keepwell.storage.edits import Edit, Scrub, scrub_arguments
from keepwell.storage.rows import fetch, select_rows
from keepwell.storage.schema import graph_checkpoints as table
from keepwell.storage.schema import graph_writes
from keepwell.threads.checkpoints import pack, scrub_channels, unpack

# In a checkpoint's metadata these are LangGraph's own. The rest is copied from the run's config.
_BOOKKEEPING = frozenset({"source", "step", "parents", "run_id"})


class CheckpointRow(NamedTuple):
    thread_key: str
    namespace: str
    id: str
    parent_id: str | None
    # {"checkpoint": ..., "metadata": ...}
    data: bytes


class WriteRow(NamedTuple):
    thread_key: str
    namespace: str
    checkpoint_id: str
    task_id: str
    place: int
    task_path: str
    channel: str
    # A list of the one value.
    data: bytes


_NEWEST_FIRST = select_rows(CheckpointRow, table).order_by(table.c.id.desc())
_WRITES = select_rows(WriteRow, graph_writes).order_by(*graph_writes.c["task_path", "task_id", "place"])


def read(
    connection: Connection,
    key: str,
    namespace: str | None = None,
    id: str | None = None,
    before: str | None = None,
    limit: int | None = None,
) -> list[CheckpointRow]:
    """Newest first."""
    query = _NEWEST_FIRST.where(table.c.thread_key == key)
    if namespace is not None:
        query = query.where(table.c.namespace == namespace)
    if id:
        query = query.where(table.c.id == id)
    if before:
        query = query.where(table.c.id < before)
    return fetch(connection, CheckpointRow, query.limit(limit))


def newest(connection: Connection, key: str) -> bytes:
    return next((row.data for row in read(connection, key, "", limit=1)), b"")


def writes_after(connection: Connection, row: CheckpointRow) -> list[WriteRow]:
    query = _WRITES.filter_by(thread_key=row.thread_key, namespace=row.namespace, checkpoint_id=row.id)
    return fetch(connection, WriteRow, query)


def add(db: Database, connection: Connection, row: CheckpointRow, keep: int) -> None:
    insert = db.insert(table).values(row._asdict())
    connection.execute(
        insert.on_conflict_do_update(index_elements=list(table.primary_key), set_={"data": row.data})
    )
    _prune(connection, row.thread_key, row.namespace, keep)


def add_writes(db: Database, connection: Connection, rows: list[WriteRow]) -> None:
    """A task's output is written once. How it stopped, which has a negative place, can change."""
    insert = db.insert(graph_writes)
    upsert = insert.on_conflict_do_update(
        index_elements=list(graph_writes.primary_key),
        set_={"data": insert.excluded.data},
        where=graph_writes.c.place < 0,
    )
    for row in rows:
        connection.execute(upsert, row._asdict())


def _prune(connection: Connection, key: str, namespace: str, keep: int) -> None:
    ours = table.c.thread_key == key
    ids = select(table.c.id).where(ours, table.c.namespace == namespace).order_by(table.c.id.desc())
    if (oldest := connection.scalar(ids.offset(keep - 1).limit(1))) is None:
        return
    going = table.c.namespace == namespace
    if not namespace:
        # Each call of a subgraph has a namespace, with its task's id after a colon. One that has none
        # carries its state from call to call, and keeps its newest checkpoint.
        lasting = select(func.max(table.c.id)).where(ours, ~table.c.namespace.contains(":"))
        going = table.c.id.not_in(connection.scalars(lasting.group_by(table.c.namespace)).all())
    connection.execute(delete(table).where(ours, table.c.id < oldest, going))
    owner = exists().where(ours, table.c.id == graph_writes.c.checkpoint_id)
    # A write can arrive before its checkpoint, so only old ones count as orphans.
    old = (graph_writes.c.thread_key == key, graph_writes.c.checkpoint_id < oldest)
    connection.execute(delete(graph_writes).where(*old, ~owner))


def edits(connection: Connection, key: str, scrub: Scrub) -> Iterator[Edit]:
    for row in read(connection, key):
        before = unpack(row.data)
        channels = scrub_channels(before["checkpoint"]["channel_values"], scrub)
        copied = {name: value for name, value in before["metadata"].items() if name not in _BOOKKEEPING}
        after = {
            "checkpoint": {**before["checkpoint"], "channel_values": channels},
            "metadata": before["metadata"] | scrub_arguments(copied, scrub),
        }
        if after != before:
            this = update(table).filter_by(thread_key=key, namespace=row.namespace, id=row.id)
            yield Edit(["checkpoints"], this.values(data=pack(after)))
    for write in fetch(connection, WriteRow, _WRITES.filter_by(thread_key=key)):
        [value] = unpack(write.data)
        if (scrubbed := scrub_channels({write.channel: value}, scrub)[write.channel]) != value:
            place = {column.name: getattr(write, column.name) for column in graph_writes.primary_key}
            yield Edit(["checkpoints"], update(graph_writes).filter_by(**place).values(data=pack([scrubbed])))

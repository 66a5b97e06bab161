"""The threads themselves. Rows are found by owner and id, so no one can name another's."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from keepwell.errors import InvalidInput, NotFound
from keepwell.records import Thread
from keepwell.storage.database import Database
from keepwell.storage.rows import ThreadRow, fetch, fetch_one, paged, select_rows
from keepwell.storage.schema import (
    actions,
    checkpoints,
    graph_checkpoints,
    messages,
    new_id,
    now,
    outbox,
    threads,
)
from keepwell.text import checked_id
from keepwell.threads.leases import is_busy

TITLE_LENGTH = 60

_ROWS = select_rows(ThreadRow, threads)
_FIND = _ROWS.where(threads.c.user_id == bindparam("user_id"), threads.c.id == bindparam("id"))
_FIND_LOCKED = _FIND.with_for_update()
# Unless its user gave it one, a title is read from the first message, so it has no copy to forget.
_OPENING = (
    select(func.substr(messages.c.text, 1, 4 * TITLE_LENGTH))
    .where(messages.c.thread_key == threads.c.key, messages.c.position == 0)
    .scalar_subquery()
)
_NEWEST_FIRST = (threads.c.updated_at.desc(), threads.c.key)


def find(connection: Connection, user_id: str, thread: str) -> ThreadRow:
    values = {"user_id": user_id, "id": checked_id(thread, "thread id")}
    row = fetch_one(connection, ThreadRow, _FIND, values)
    if row is None:
        problem = f"There is no thread {thread!r}. See `keepwell threads list`."
        raise NotFound(problem, public="There is no such thread. It may have been deleted.")
    return row


def with_key(connection: Connection, key: str) -> ThreadRow | None:
    return fetch_one(connection, ThreadRow, _ROWS.where(threads.c.key == key))


def lock(connection: Connection, key: str) -> ThreadRow | None:
    return fetch_one(connection, ThreadRow, _ROWS.where(threads.c.key == key).with_for_update())


def lock_all(connection: Connection, keys: list[str]) -> list[ThreadRow]:
    query = _ROWS.where(threads.c.key.in_(keys)).order_by(threads.c.key)
    return fetch(connection, ThreadRow, query.with_for_update())


def lock_or_create(
    db: Database, connection: Connection, user_id: str, thread: str, private: bool, external: bool = False
) -> ThreadRow:
    name = {"user_id": user_id, "id": checked_id(thread, "thread id")}
    while (row := fetch_one(connection, ThreadRow, _FIND_LOCKED, name)) is None:
        start = {
            "length": 0,
            "lease_token": 0,
            "stop_requested": False,
            "created_at": now(),
            "updated_at": now(),
        }
        values = {"key": new_id(), "private": private, "external": external, **name, **start}
        connection.execute(db.insert(threads).on_conflict_do_nothing(), values)
    if external != row.external:
        kind = "an agent of your own" if row.external else "Keepwell's own chat"
        raise InvalidInput(f"The thread {thread!r} belongs to {kind}. Go on with it there, or use a new one.")
    if private and not row.private:
        raise InvalidInput(f"The thread {thread!r} began as an ordinary one. Use a new thread to be private.")
    return row


def owned_by(connection: Connection, user_id: str) -> list[ThreadRow]:
    return fetch(connection, ThreadRow, _ROWS.where(threads.c.user_id == user_id).order_by(*_NEWEST_FIRST))


def external(connection: Connection, user_id: str | None, thread: str | None) -> list[ThreadRow]:
    """Threads that users' own graphs run. None stands for any user, or any id."""
    query = _ROWS.where(threads.c.external)
    if user_id is not None:
        query = query.where(threads.c.user_id == user_id)
    if thread is not None:
        query = query.where(threads.c.id == checked_id(thread, "thread id"))
    return fetch(connection, ThreadRow, query.order_by(*_NEWEST_FIRST))


def touch(connection: Connection, key: str) -> None:
    connection.execute(update(threads).where(threads.c.key == key).values(updated_at=now()))


def idle_since(connection: Connection, moment: datetime) -> list[ThreadRow]:
    return fetch(connection, ThreadRow, _ROWS.where(threads.c.updated_at < moment))


def get(connection: Connection, user_id: str, thread: str) -> Thread:
    return listed(connection, user_id, threads.c.key == find(connection, user_id, thread).key)[0]


def listed(
    connection: Connection,
    user_id: str,
    *where: ColumnElement[bool],
    limit: int | None = None,
    offset: int = 0,
) -> list[Thread]:
    query = (
        _ROWS.add_columns(threads.c.title, _OPENING)
        .where(threads.c.user_id == user_id, *where)
        .order_by(*_NEWEST_FIRST)
    )
    rows = connection.execute(paged(query, limit, offset))
    return [
        _to_thread(ThreadRow._make(row), title or _shortened(opening or "")) for *row, title, opening in rows
    ]


def remove(connection: Connection, keys: list[str]) -> dict[str, int]:
    places = {"messages": messages, "checkpoints": checkpoints}
    removed = {
        place: connection.execute(delete(table).where(table.c.thread_key.in_(keys))).rowcount
        for place, table in places.items()
    }
    # What went to an approver stays until it is over and its notices have gone.
    unfinished = actions.c.status.in_(["pending", "submitted", "approved", "running", "unknown"])
    stays = actions.c.submitted_at.is_not(None) & (unfinished | actions.c.id.in_(select(outbox.c.action_id)))
    removed["actions"] = connection.execute(
        delete(actions).where(actions.c.thread_key.in_(keys), ~stays)
    ).rowcount
    of_graph = delete(graph_checkpoints).where(graph_checkpoints.c.thread_key.in_(keys))
    removed["checkpoints"] += connection.execute(of_graph).rowcount
    return {"threads": connection.execute(delete(threads).where(threads.c.key.in_(keys))).rowcount, **removed}


def _shortened(opening: str) -> str:
    title = " ".join(opening.split())
    return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"


def _to_thread(row: ThreadRow, title: str) -> Thread:
    return Thread(
        id=row.id,
        title=title,
        private=row.private,
        created_at=row.created_at,
        updated_at=row.updated_at,
        length=row.length,
        busy=is_busy(row),
    )

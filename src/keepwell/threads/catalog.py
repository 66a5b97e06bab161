"""The threads themselves. Rows are found by owner and id, so no one can name another's."""

from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, func, select

from keepwell.errors import InvalidInput, NotFound
from keepwell.records import Thread
from keepwell.storage.database import Database
from keepwell.storage.paging import paged
from keepwell.storage.schema import AnyRow, actions, checkpoints, messages, new_id, now, threads
from keepwell.text import checked_id
from keepwell.threads.leases import is_busy

TITLE_LENGTH = 60

_FIND = select(threads).where(threads.c.user_id == bindparam("user_id"), threads.c.id == bindparam("id"))
_FIND_LOCKED = _FIND.with_for_update()
# A title is read from the first message and never stored, so it has no copy to forget.
_OPENING = (
    select(func.substr(messages.c.text, 1, 4 * TITLE_LENGTH))
    .where(messages.c.thread_key == threads.c.key, messages.c.position == 0)
    .scalar_subquery()
    .label("opening")
)


def find(connection: Connection, user_id: str, thread: str) -> AnyRow:
    values = {"user_id": user_id, "id": checked_id(thread, "thread id")}
    row = connection.execute(_FIND.add_columns(_OPENING), values).first()
    if row is None:
        raise NotFound(f"There is no thread {thread!r}. See `keepwell threads list`.")
    return row


def with_key(connection: Connection, key: str) -> AnyRow | None:
    return connection.execute(select(threads).where(threads.c.key == key)).first()


def lock(connection: Connection, key: str) -> AnyRow | None:
    return connection.execute(select(threads).where(threads.c.key == key).with_for_update()).first()


def lock_or_create(db: Database, connection: Connection, user_id: str, thread: str, private: bool) -> AnyRow:
    name = {"user_id": user_id, "id": checked_id(thread, "thread id")}
    while (row := connection.execute(_FIND_LOCKED, name).first()) is None:
        start = {
            "length": 0,
            "lease_token": 0,
            "stop_requested": False,
            "created_at": now(),
            "updated_at": now(),
        }
        values = {"key": new_id(), "private": private, **name, **start}
        connection.execute(db.insert(threads).on_conflict_do_nothing(), values)
    if private and not row.private:
        raise InvalidInput(f"The thread {thread!r} began as an ordinary one. Use a new thread to be private.")
    return row


def owned_by(connection: Connection, user_id: str, limit: int | None = None, offset: int = 0) -> list[AnyRow]:
    newest_first = (threads.c.updated_at.desc(), threads.c.key)
    query = select(threads, _OPENING).where(threads.c.user_id == user_id).order_by(*newest_first)
    return list(connection.execute(paged(query, limit, offset)))


def idle_since(connection: Connection, moment: datetime) -> list[AnyRow]:
    return list(connection.execute(select(threads).where(threads.c.updated_at < moment)))


def remove(connection: Connection, key: str) -> dict[str, int]:
    places = {"messages": messages, "checkpoints": checkpoints, "actions": actions}
    removed = {
        place: connection.execute(delete(table).where(table.c.thread_key == key)).rowcount
        for place, table in places.items()
    }
    return {"threads": connection.execute(delete(threads).where(threads.c.key == key)).rowcount, **removed}


def to_thread(row: AnyRow) -> Thread:
    title = " ".join((row.opening or "").split())
    return Thread(
        id=row.id,
        title=title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…",
        private=row.private,
        created_at=row.created_at,
        updated_at=row.updated_at,
        length=row.length,
        busy=is_busy(row),
    )

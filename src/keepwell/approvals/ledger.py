"""The durable record of every write. A status only ever moves by compare-and-set."""

from collections.abc import Iterator
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, exists, insert, select, update

from keepwell.errors import AlreadyDecided, InvalidInput, NotFound, suggest
from keepwell.records import Action, ActionStatus
from keepwell.storage.database import Database
from keepwell.storage.edits import Edit, Scrub, scrub_arguments, scrub_json
from keepwell.storage.rows import ActionRow, fetch, fetch_one, paged, select_rows
from keepwell.storage.schema import actions, now, threads
from keepwell.text import checked_id

_ROWS = (
    select_rows(ActionRow, actions, thread=threads.c.id)
    .join_from(actions, threads, actions.c.thread_key == threads.c.key)
    .order_by(actions.c.created_at, actions.c.id)
)
_STOPPED_BEFORE = "It never began: a middleware refused it, or the turn ended first. Nothing was done."
_STOPPED_DURING = "The process stopped while it was running."


def to_action(row: ActionRow) -> Action:
    return Action(**{name: getattr(row, name) for name in Action.__dataclass_fields__ if name in row._fields})


def add(connection: Connection, row: ActionRow) -> None:
    connection.execute(
        insert(actions), {name: value for name, value in row._asdict().items() if name != "thread"}
    )


def move(connection: Connection, action_id: str, old: ActionStatus, new: ActionStatus, **values: Any) -> bool:
    query = update(actions).where(actions.c.id == action_id, actions.c.status == old)
    return bool(connection.execute(query.values(status=new, **values)).rowcount)


def find(connection: Connection, user_id: str | None, action_id: str) -> ActionRow:
    """`user_id` None is an operator's view."""
    query = _ROWS.where(actions.c.id == checked_id(action_id, "action id"), *_owned(user_id))
    row = fetch_one(connection, ActionRow, query)
    if row is None:
        raise NotFound(f"There is no action {action_id!r}. See `keepwell actions list`.")
    return row


def of_turn(connection: Connection, thread_key: str, position: int) -> list[ActionRow]:
    query = _ROWS.where(actions.c.thread_key == thread_key, actions.c.position == position)
    return fetch(connection, ActionRow, query)


def since(connection: Connection, thread_key: str, position: int) -> list[ActionRow]:
    """Those from a turn on, and older ones whose outcome a person has supplied."""
    wanted = (actions.c.position >= position) | actions.c.resolved_by.is_not(None)
    return fetch(connection, ActionRow, _ROWS.where(actions.c.thread_key == thread_key, wanted))


def unresolved(connection: Connection, user_id: str, tool: str) -> list[ActionRow]:
    unsure = actions.c.status.in_(["unknown", "running"])
    return fetch(
        connection, ActionRow, _ROWS.where(actions.c.user_id == user_id, actions.c.tool == tool, unsure)
    )


def require_pending(action: ActionRow) -> None:
    status = "expired" if action.status == "pending" and action.expires_at <= now() else action.status
    if status in ("approved", "running", "unknown"):
        raise AlreadyDecided(
            f"The action {action.id} is already {status}, and may have happened. "
            "Wait for its outcome, or resolve it if that is unknown."
        )
    if status != "pending":
        raise AlreadyDecided(f"The action {action.id} is already {status}. Ask again to propose a new one.")


def close_pending(connection: Connection, thread_key: str, why: str) -> None:
    waiting = update(actions).where(actions.c.thread_key == thread_key, actions.c.status == "pending")
    connection.execute(waiting.values(status="expired", result=why, finished_at=now()))


def settle(connection: Connection, *where: ColumnElement[bool]) -> None:
    """Record what time and dead processes have decided."""
    for condition, values in _overdue():
        connection.execute(update(actions).where(condition, *where).values(finished_at=now(), **values))


def settle_thread(connection: Connection, thread_key: str) -> None:
    settle(connection, actions.c.thread_key == thread_key)


def _overdue() -> list[tuple[ColumnElement[bool], dict[str, str]]]:
    orphaned = ~exists().where(
        threads.c.key == actions.c.thread_key,
        threads.c.lease_token == actions.c.lease_token,
        threads.c.lease_until > now(),
    )
    late = actions.c.expires_at <= now()
    return [
        ((actions.c.status == "pending") & late, {"status": "expired", "result": "Nobody decided in time."}),
        ((actions.c.status == "approved") & orphaned, {"status": "failed", "result": _STOPPED_BEFORE}),
        ((actions.c.status == "running") & orphaned, {"status": "unknown", "result": _STOPPED_DURING}),
    ]


def _owned(user_id: str | None) -> list[ColumnElement[bool]]:
    return [] if user_id is None else [actions.c.user_id == user_id]


def catch_up(db: Database, user_id: str | None) -> None:
    """Readers call this first, so a dead action shows with no process left to report it."""
    with db.read() as connection:
        due = [
            row.id
            for condition, _ in _overdue()
            for row in connection.execute(select(actions.c.id).where(condition, *_owned(user_id)))
        ]
    for action_id in due:
        with db.write() as connection:
            settle(connection, actions.c.id == action_id)


def get(db: Database, user_id: str | None, action_id: str) -> Action:
    catch_up(db, user_id)
    with db.read() as connection:
        return to_action(find(connection, user_id, action_id))


def listed(
    db: Database, user_id: str | None, status: str | None, thread: str | None, limit: int | None, offset: int
) -> list[Action]:
    query = _ROWS.where(*_owned(user_id))
    if status is not None:
        if status not in get_args(ActionStatus):
            raise InvalidInput(f"There is no status {status!r}. {suggest(status, get_args(ActionStatus))}")
        query = query.where(actions.c.status == status)
    if thread is not None:
        query = query.where(threads.c.id == checked_id(thread, "thread id"))
    catch_up(db, user_id)
    with db.read() as connection:
        return [to_action(row) for row in fetch(connection, ActionRow, paged(query, limit, offset))]


def edits(connection: Connection, thread_key: str, scrub: Scrub) -> Iterator[Edit]:
    for row in since(connection, thread_key, 0):
        values = {
            name: scrub_json(getattr(row, name), scrub) for name in ("result", "reason", "held_because")
        }
        values["args"] = scrub_arguments(row.args, scrub)
        values["proposed_args"] = row.proposed_args and scrub_arguments(row.proposed_args, scrub)
        values = {name: value for name, value in values.items() if value != getattr(row, name)}
        if "args" in values and row.status == "pending":
            why = "Its arguments held something that the user asked to forget."
            values |= {"status": "expired", "result": why, "finished_at": now()}
        if values:
            yield Edit(["actions"], update(actions).where(actions.c.id == row.id).values(values))

"""The durable record of every write. A status only ever moves by compare-and-set."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, Text, bindparam, cast, exists, func, insert, or_, update

from keepwell.approvals import approvers, audit
from keepwell.approvals.audit import OPERATOR, Actor
from keepwell.context import Context
from keepwell.errors import AlreadyDecided, InvalidInput, NotFound, suggest
from keepwell.records import Action, ActionStatus
from keepwell.storage import deletions
from keepwell.storage.copying import require_not_moved
from keepwell.storage.database import Database
from keepwell.storage.rows import ActionRow, fetch, fetch_one, paged, select_rows
from keepwell.storage.schema import actions, new_id, now, outbox, threads
from keepwell.text import checked_count, checked_id

NOT_BEGUN = ("pending", "submitted", "approved")
OPEN = (*NOT_BEGUN, "running")
# An action that has outlived its thread has "" for one.
_ROWS = (
    select_rows(ActionRow, actions, thread=func.coalesce(threads.c.id, ""))
    .outerjoin_from(actions, threads, actions.c.thread_key == threads.c.key)
    .order_by(actions.c.created_at, actions.c.id)
)
_SINCE = _ROWS.where(
    actions.c.thread_key == bindparam("key"),
    (actions.c.position >= bindparam("position")) | actions.c.resolved_by.is_not(None),
)
_LEASES = threads.alias("leases")
_STOPPED_BEFORE = "It never began: a middleware refused it, or the turn ended first. Nothing was done."
_STOPPED_DURING = "The process stopped while it was running."


def to_action(row: ActionRow) -> Action:
    stored = {name: getattr(row, name) for name in Action.__dataclass_fields__ if name in row._fields}
    return Action(**stored, approvers=approvers.awaited(row), approved_by=approvers.approved_by(row))


def add(db: Database, connection: Connection, row: ActionRow) -> None:
    """Does nothing if the call has an action already, as when a graph is resumed twice at once."""
    values = {name: value for name, value in row._asdict().items() if name != "thread"}
    if connection.scalar(db.insert(actions).on_conflict_do_nothing().returning(actions.c.id), values):
        audit.record_action(connection, "proposed", Actor(row.user_id), row._replace(status="pending"))
        if row.status == "approved":
            _record(connection, row, "approved", OPERATOR, None)


def move(
    connection: Connection,
    action: ActionRow,
    status: ActionStatus,
    event: audit.Event,
    actor: Actor = OPERATOR,
    kept_until: datetime | None = None,
    **values: Any,
) -> ActionRow | None:
    """None if the action has changed since it was read. Its records and notices commit with the move."""
    if status in ("submitted", "approved", "running"):
        require_not_moved(connection)
    if status not in OPEN:
        values |= {"finished_at": action.finished_at or now(), "context": None}
    if action.submitted_at and not action.external:
        values["unreported"] = status == "pending" or status not in OPEN
    unchanged = (actions.c.status == action.status, actions.c.revision == action.revision)
    query = update(actions).where(actions.c.id == action.id, *unchanged)
    if not connection.execute(query.values(status=status, **values)).rowcount:
        return None
    moved = action._replace(status=status, **values)
    _record(connection, moved, event, actor, kept_until)
    return moved


def _record(
    connection: Connection, action: ActionRow, event: audit.Event, actor: Actor, kept_until: datetime | None
) -> None:
    audit.record_action(connection, event, actor, action, kept_until)
    deletions.record(connection, action.user_id, "action", action=action.id, status=action.status)
    notice = _notice(action, event)
    for recipient in (action.notify or {}).get(notice, []):
        due = {"attempts": 0, "created_at": now(), "due_at": now()}
        what = {"id": new_id(), "action_id": action.id, "event": notice, "recipient": recipient}
        connection.execute(insert(outbox), what | due)


def _notice(action: ActionRow, event: audit.Event) -> str:
    if action.status == "unknown":
        return "unknown"
    # "Approved" is of little use without the outcome, unless it is the cue to resume a graph.
    approved = event == "approved" and action.status == "approved" if action.external else event == "finished"
    return "decided" if approved or event == "rejected" else event


def where(connection: Connection, *conditions: ColumnElement[bool], lock: bool = False) -> list[ActionRow]:
    query = _ROWS.where(*conditions)
    return fetch(connection, ActionRow, query.with_for_update(of=actions) if lock else query)


def find(connection: Connection, user_id: str | None, action_id: str, lock: bool = False) -> ActionRow:
    """`user_id` None is an operator's view."""
    rows = where(connection, actions.c.id == checked_id(action_id, "action id"), *_owned(user_id), lock=lock)
    if not rows:
        raise _not_found(action_id)
    return rows[0]


def shown_to(connection: Connection, context: Context, action_id: str, service: str | None) -> ActionRow:
    """One of this person's own actions, or one that they were asked to approve.

    A service token can name any user, so it could be both people. It is never an approver.
    """
    action = find(connection, None, action_id)
    if action.user_id == context.user_id:
        return action
    if service or not approvers.is_shown_to(action, approvers.names_of(connection, context)):
        raise _not_found(action_id)
    return approvers.without_conversation(action)


def _not_found(action_id: str) -> NotFound:
    problem = f"There is no action {action_id!r}."
    return NotFound(f"{problem} See `keepwell actions list`.", public="There is no such action.")


def of_call(connection: Connection, thread_key: str, message_id: str, call_id: str) -> ActionRow | None:
    call = (actions.c.thread_key == thread_key, actions.c.message_id == message_id)
    return fetch_one(connection, ActionRow, _ROWS.where(*call, actions.c.call_id == call_id))


def of_turn(connection: Connection, thread_key: str, position: int) -> list[ActionRow]:
    query = _ROWS.where(actions.c.thread_key == thread_key, actions.c.position == position)
    return fetch(connection, ActionRow, query)


def since(connection: Connection, thread_key: str, position: int) -> list[ActionRow]:
    """Those from a turn on, and older ones whose outcome a person has supplied."""
    return fetch(connection, ActionRow, _SINCE, {"key": thread_key, "position": position})


def with_status(
    connection: Connection, user_id: str, tool: str, statuses: Collection[str]
) -> list[ActionRow]:
    return where(connection, *_owned(user_id), actions.c.tool == tool, actions.c.status.in_(statuses))


def holds_up_its_turn(action: ActionRow) -> bool:
    """Once it has been submitted, no turn waits for an action, even if it is pending again."""
    return action.status == "pending" and action.submitted_at is None


def too_late(action: ActionRow, what: str) -> AlreadyDecided:
    return AlreadyDecided(f"The action {action.id} {what}", public=f"That action {what}")


def require(action: ActionRow, *statuses: ActionStatus) -> None:
    """Raises AlreadyDecided, in words for whoever came too late."""
    waits = action.status in ("pending", "submitted")
    status = "expired" if waits and action.expires_at <= now() else action.status
    if status in statuses:
        return
    if status in ("approved", "running", "unknown"):
        raise too_late(
            action,
            f"is already {status}, and may have happened. "
            "Wait for its outcome, or resolve it if that is unknown.",
        )
    if status == "submitted":
        raise too_late(
            action,
            "is already submitted, and nobody approves their own. "
            "Wait for its approvers, or reject it to withdraw it.",
        )
    if status == "pending":
        raise too_late(action, "was edited, and waits for its requester to confirm it.")
    raise too_late(action, f"is already {status}. Ask again to propose a new one.")


def close_pending(connection: Connection, thread_key: str, why: str) -> None:
    waiting = (actions.c.status == "pending", actions.c.submitted_at.is_(None))
    for action in where(connection, actions.c.thread_key == thread_key, *waiting):
        move(connection, action, "expired", "expired", result=why)


def settle(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    """Record what time and dead processes have decided."""
    for action in where(connection, _overdue(), *conditions, lock=True):
        if action.status == "running":
            move(connection, action, "unknown", "finished", result=_STOPPED_DURING)
        elif action.status != "approved":
            move(connection, action, "expired", "expired", result="Nobody decided in time.")
        elif action.lease_token is None:
            move(connection, action, "expired", "expired", result="It was approved, but not run in time.")
        else:
            move(connection, action, "failed", "finished", result=_STOPPED_BEFORE)


def settle_thread(connection: Connection, thread_key: str) -> None:
    settle(connection, actions.c.thread_key == thread_key)


def _overdue() -> ColumnElement[bool]:
    """An action that a turn runs lives by that turn's lease, and any other by its own heartbeat."""
    status, in_a_turn = actions.c.status, actions.c.lease_token.is_not(None)
    held = exists().where(
        _LEASES.c.key == actions.c.thread_key,
        _LEASES.c.lease_token == actions.c.lease_token,
        _LEASES.c.lease_until > now(),
    )
    return status.in_(OPEN) & or_(
        status.in_(NOT_BEGUN) & ~in_a_turn & (actions.c.expires_at <= now()),
        status.in_(["approved", "running"]) & in_a_turn & ~held,
        (status == "running") & ~in_a_turn & (actions.c.alive_until <= now()),
    )


def _owned(user_id: str | None) -> list[ColumnElement[bool]]:
    return [] if user_id is None else [actions.c.user_id == user_id]


def catch_up(db: Database, user_id: str | None) -> None:
    """Readers call this first, so a dead action shows with no process left to report it."""
    with db.read() as connection:
        due = where(connection, _overdue(), *_owned(user_id))
    for action in due:
        with db.write() as connection:
            settle(connection, actions.c.id == action.id)


def inbox(db: Database, context: Context, limit: int | None, offset: int) -> list[Action]:
    with db.read() as connection:
        names = approvers.names_of(connection, context)
        # Every open page polls this, so only rows that hold one of their names are loaded.
        needs = cast(actions.c.needs, Text)
        named = or_(*(needs.contains(json.dumps(n, ensure_ascii=False), autoescape=True) for n in names))
        waiting = where(connection, actions.c.status == "submitted", actions.c.expires_at > now(), named)
    theirs = [row for row in waiting if approvers.would_meet(row, names)][checked_count(offset, "offset") :]
    shown = theirs if limit is None else theirs[: checked_count(limit, "limit")]
    return [to_action(approvers.without_conversation(row)) for row in shown]


def get(db: Database, user_id: str | None, action_id: str) -> Action:
    catch_up(db, user_id)
    with db.read() as connection:
        return to_action(find(connection, user_id, action_id))


def seen_by(db: Database, context: Context, action_id: str, service: str | None) -> Action:
    with db.read() as connection:
        owner = shown_to(connection, context, action_id, service).user_id
    catch_up(db, owner)
    with db.read() as connection:
        return to_action(shown_to(connection, context, action_id, service))


def listed(
    db: Database,
    user_id: str | None,
    status: str | None,
    thread: str | None,
    limit: int | None,
    offset: int,
    unknown_first: bool = False,
) -> list[Action]:
    query = _ROWS.where(*_owned(user_id))
    if unknown_first:
        query = query.order_by(None).order_by(
            actions.c.status != "unknown", actions.c.created_at.desc(), actions.c.id
        )
    if status is not None:
        if status not in get_args(ActionStatus):
            raise InvalidInput(f"There is no status {status!r}. {suggest(status, get_args(ActionStatus))}")
        query = query.where(actions.c.status == status)
    if thread is not None:
        query = query.where(threads.c.id == checked_id(thread, "thread id"))
    catch_up(db, user_id)
    with db.read() as connection:
        return [to_action(row) for row in fetch(connection, ActionRow, paged(query, limit, offset))]

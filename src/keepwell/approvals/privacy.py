"""What forgetting, erasure and a restore do to actions."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, case, delete, exists, insert, literal, null, select, update

from keepwell.approvals import ledger
from keepwell.context import current_action
from keepwell.errors import Busy
from keepwell.records import ActionStatus
from keepwell.settings import ActionSettings
from keepwell.storage.database import Database
from keepwell.storage.edits import Edit, Scrub, scrub_arguments, scrub_json
from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.rows import ActionRow, Approval, Need
from keepwell.storage.schema import actions, audit, audit_details, now, outbox, threads

_THREADS = threads.alias("its")
THREADLESS = ~exists().where(_THREADS.c.key == actions.c.thread_key)
_FORGOTTEN = "Its arguments held something that the user asked to forget."
_RESTORED = "The database was restored from an older backup, which lacks the details."
_RESTORED_DONE = "It was done. Its result was lost when the database was restored from an older backup."
_OUTDATED = "Its preview was dropped, because something was deleted since. Ask again to see a new one."


def snapshot(
    connection: Connection, user_id: str, thread_key: str | None, lock: bool = False
) -> list[ActionRow]:
    """A thread's actions, or those with none. They change without a turn, so a scrub must compare them."""
    theirs = THREADLESS if thread_key is None else actions.c.thread_key == thread_key
    return ledger.where(connection, actions.c.user_id == user_id, theirs, lock=lock)


def awaits_a_result(connection: Connection, user_id: str) -> bool:
    """Whether a submitted action is running. A tool never waits, since it may be that action's own."""
    runs = (actions.c.status == "running", actions.c.submitted_at.is_not(None), actions.c.alive_until > now())
    return not current_action.get() and bool(ledger.where(connection, actions.c.user_id == user_id, *runs))


def threads_with_previews(connection: Connection, user_id: str) -> set[str]:
    """The keys of those in which a forget has waited for approval. Any scrub drops its preview."""
    theirs = (actions.c.user_id == user_id, actions.c.tool == "forget_memory")
    return set(connection.scalars(select(actions.c.thread_key).where(*theirs)))


def edits(connection: Connection, thread_key: str, scrub: Scrub) -> Iterator[Edit]:
    for row in ledger.since(connection, thread_key, 0):
        yield from _edits(connection, row, scrub.written_at(row.position))


def threadless_edits(connection: Connection, user_id: str, scrub: Scrub) -> Iterator[Edit]:
    for row in snapshot(connection, user_id, None):
        yield from _edits(connection, row, scrub.written_at(row.position))


def _edits(connection: Connection, row: ActionRow, scrub: Scrub) -> Iterator[Edit]:
    values = {name: scrub_json(getattr(row, name), scrub) for name in ("result", "reason", "note")}
    # A forget's card quotes other threads, and out of their context no rule would know the quotations.
    is_preview = row.tool == "forget_memory" and row.held_because
    values["held_because"] = _OUTDATED if is_preview else scrub_json(row.held_because, scrub)
    values["args"] = scrub_arguments(row.args, scrub)
    values["proposed_args"] = row.proposed_args and scrub_arguments(row.proposed_args, scrub)
    values = {name: value for name, value in values.items() if value != getattr(row, name)}
    if "args" in values:
        yield from _withdrawal(connection, row)
    if values:
        yield Edit(["actions"], update(actions).where(actions.c.id == row.id).values(values))


def _withdrawal(connection: Connection, row: ActionRow) -> Iterator[Edit]:
    waits = (actions.c.id == row.id, actions.c.status.in_(ledger.NOT_BEGUN))
    who = pseudonym(connection, row.user_id)
    entry = {"at": now(), "event": "withdrawn", "actor": who, "subject": who, "status": "expired"}
    entry |= {"target": row.id, "tool": row.tool}
    chosen = select(*(literal(value, audit.c[name].type) for name, value in entry.items())).where(*waits)
    yield Edit([], insert(audit).from_select(list(entry), chosen))
    ended = {"status": "expired", "result": _FORGOTTEN, "finished_at": now(), "context": null()}
    unreported = case((actions.c.submitted_at.is_not(None) & ~actions.c.external, True), else_=False)
    yield Edit([], update(actions).where(*waits).values(**ended, unreported=unreported))
    yield Edit([], delete(outbox).where(outbox.c.action_id == row.id))


def erase(connection: Connection, user_id: str) -> int:
    """Remove a user's actions, and their id from those that they were asked to approve. Gives a count."""
    theirs = actions.c.user_id == user_id
    ledger.settle(connection, theirs)
    for action in ledger.where(connection, theirs, actions.c.status.in_(ledger.OPEN), lock=True):
        if action.status == "running":
            raise Busy("An action is still running, so nothing was deleted. Try again when it ends.")
        ledger.move(connection, action, "expired", "withdrawn")
    removed = connection.execute(delete(actions).where(theirs)).rowcount
    hashed = pseudonym(connection, user_id)
    for row in ledger.where(connection, actions.c.needs.is_not(None) | actions.c.submitted_at.is_not(None)):
        if _renamed(row, user_id, hashed):
            locked = ledger.find(connection, None, row.id, lock=True)
            if values := _renamed(locked, user_id, hashed):
                connection.execute(update(actions).where(actions.c.id == row.id).values(values))
    connection.execute(delete(outbox).where(outbox.c.recipient.in_([f"user:{user_id}", user_id])))
    return removed


def _renamed(row: ActionRow, old: str, new: str) -> dict[str, Any]:
    def without(names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in (old, f"user:{old}")]

    def need(each: Need) -> Need:
        names = [f"user:{new}" if name == f"user:{old}" else name for name in each["approvers"]]
        return {**each, "approvers": names, "notify": without(each["notify"])}

    def approval(each: Approval) -> Approval:
        return {**each, "user_id": new} if each["user_id"] == old else each

    values: dict[str, Any] = {
        "needs": row.needs and [need(each) for each in row.needs],
        "approvals": row.approvals and [approval(each) for each in row.approvals],
        "notify": row.notify and {event: without(names) for event, names in row.notify.items()},
        **{name: new for name in ("decided_by", "edited_by", "resolved_by") if getattr(row, name) == old},
    }
    return {name: value for name, value in values.items() if value != getattr(row, name)}


def end_retention(db: Database, settings: ActionSettings) -> bool:
    """Remove what was kept for a time: the audit's details, and finished actions that have no thread."""
    old = actions.c.finished_at < now() - timedelta(days=settings.approval_days)
    over = (actions.c.submitted_at.is_not(None), actions.c.status != "unknown", old, THREADLESS)
    due = [(actions, over), (audit_details, (audit_details.c.kept_until <= now(),))]
    with db.read() as connection:
        if not any(connection.scalar(select(exists().where(*found))) for _, found in due):
            return False
    with db.write() as connection:
        for table, found in due:
            connection.execute(delete(table).where(*found))
    return True


def repeat(connection: Connection, action_id: str, status: ActionStatus) -> None:
    """After a restore: apply the last status that the log has for an action.

    Whatever happened to an action since the backup, it never runs from its restored state.
    """
    for action in ledger.where(connection, actions.c.id == action_id, lock=True):
        ending: ActionStatus = (
            "expired" if status in ledger.NOT_BEGUN else "unknown" if status == "running" else status
        )
        # People were told the first time.
        connection.execute(delete(outbox).where(outbox.c.action_id == action_id))
        if action.status != ending:
            result = _RESTORED_DONE if ending == "done" else _RESTORED
            ledger.move(connection, action._replace(notify=None), ending, "restored", result=result)

"""Tells a requester's thread what became of a submitted action, in a message that the model reads too."""

from sqlalchemy import Connection, bindparam, select, update

from keepwell.approvals import ledger, wording
from keepwell.storage.database import Database
from keepwell.storage.rows import ThreadRow
from keepwell.storage.schema import actions
from keepwell.threads import catalog, leases, transcript

# Every turn asks, so it is built once.
_ANY_OWED = select(actions.c.id).where(actions.c.thread_key == bindparam("key"), actions.c.unreported)


def append(connection: Connection, thread: ThreadRow) -> ThreadRow:
    """`thread` is locked and idle. Gives it with its new length."""
    if not connection.scalar(_ANY_OWED, {"key": thread.key}):
        return thread
    due = ledger.where(connection, actions.c.thread_key == thread.key, actions.c.unreported, lock=True)
    if not due:
        return thread
    texts = [f"Your request to run {a.tool} with {wording.arguments(a)} {wording.outcome(a)}" for a in due]
    transcript.append(connection, thread, thread.length, [{"role": "assistant", "text": t} for t in texts])
    connection.execute(update(actions).where(actions.c.id.in_(a.id for a in due)).values(unreported=False))
    return thread._replace(length=thread.length + len(texts))


def deliver(db: Database, user_id: str | None = None) -> None:
    """To each thread that is free. The others get theirs later, at the latest before their next message."""
    theirs = [] if user_id is None else [actions.c.user_id == user_id]
    with db.read() as connection:
        keys = {action.thread_key for action in ledger.where(connection, actions.c.unreported, *theirs)}
    for key in keys:
        with db.write() as connection:
            if (thread := catalog.lock(connection, key)) is None:
                connection.execute(
                    update(actions).where(actions.c.thread_key == key).values(unreported=False)
                )
            elif not leases.is_busy(thread) and not _waits(connection, key):
                # A turn that only stalled must not write at the position that this takes.
                leases.revoke(connection, key)
                append(connection, thread)


def _waits(connection: Connection, key: str) -> bool:
    """A turn that waits for a decision resumes from its checkpoint, and would never read the message."""
    pending = ledger.where(connection, actions.c.thread_key == key, actions.c.status == "pending")
    return any(map(ledger.holds_up_its_turn, pending))

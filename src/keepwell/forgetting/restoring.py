"""The second half of a restore: what was deleted, revoked or decided since the backup is so again.

The backup's mark goes last, so after a kill the next start does this again, before it serves anyone.
"""

import logging
from dataclasses import replace

from sqlalchemy import Connection, delete, select, update

from keepwell.approvals import ledger, privacy
from keepwell.forgetting import purging
from keepwell.forgetting.erasing import Eraser
from keepwell.forgetting.replay import replay
from keepwell.storage import deletions, restoring
from keepwell.storage.deletions import Entry
from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.schema import actions, feedback, threads, tokens
from keepwell.threads import checkpoints

log = logging.getLogger(__name__)

_NO_LOG = (
    "This database is a backup, and there is no complete log of what happened after it was taken. "
    "Actions that were still open are now unknown (%d): check each, then resolve it. "
    "Forgotten facts, deleted threads, erased users and revoked tokens may be back. "
    "If you have the deletion log, run `keepwell db restore` with --log."
)


def catch_up(eraser: Eraser) -> None:
    if not restoring.is_unfinished(eraser.db):
        return
    with eraser.db.exclusive():
        if (entries := restoring.owed(eraser.db)) is not None:
            _repeat(eraser, entries)


def _repeat(eraser: Eraser, entries: list[Entry]) -> None:
    db, has_gap = eraser.db, any(entry.kind == "gap" for entry in entries)
    with db.write() as connection:
        # Whatever held a thread is gone.
        connection.execute(update(threads).where(threads.c.lease_until.is_not(None)).values(lease_until=None))
        doubted = _settle_actions(connection, entries, has_gap)
        for entry in entries:
            if entry.kind == "tokens":
                connection.execute(delete(tokens).where(tokens.c.id.in_(entry.ids["tokens"])))
            elif entry.kind == "rating":
                connection.execute(delete(feedback).where(feedback.c.id == entry.ids["rating"]))
        deleting = [entry for entry in entries if entry.kind in ("forget", "threads", "erase")]
        unrepeated = deletions.lacking(connection, deleting)
    if deleting:
        # One rebuild at the end serves them all.
        settings = eraser.forgetting.settings.model_copy(update={"purge_limit_mb": 0})
        forgetting = replace(eraser.forgetting, settings=settings)
        forgetting.finish_all(patience=0, retry_failed=True)
        replay(replace(eraser, forgetting=forgetting), unrepeated)
        with db.write() as connection:
            _rebuild_threads(connection, {entry.pseudonym for entry in deleting})
        purging.purge_now(db)
    with db.write() as connection:
        restoring.finish(connection, entries)
    if has_gap:
        log.warning(_NO_LOG, doubted)


def _settle_actions(connection: Connection, entries: list[Entry], has_gap: bool) -> int:
    """Gives how many are `unknown` for want of a log."""
    last = {entry.ids["action"]: entry.ids["status"] for entry in entries if entry.kind == "action"}
    doubted = 0
    for action in ledger.where(connection, actions.c.status.in_([*ledger.OPEN, "unknown"]), lock=True):
        status = last.get(action.id, action.status)
        if has_gap and status in ledger.OPEN:
            privacy.repeat(connection, action.id, "unknown")
            doubted += 1
        elif action.id in last or status == "running":
            privacy.repeat(connection, action.id, status)
    return doubted


def _rebuild_threads(connection: Connection, concerned: set[str]) -> None:
    """The log speaks of these as they were at the deletion, and the backup has them as they were before."""
    for user_id in connection.scalars(select(threads.c.user_id).distinct()).all():
        if pseudonym(connection, user_id) not in concerned:
            continue
        theirs = threads.c.user_id == user_id
        connection.execute(update(threads).where(theirs).values(title=None))
        pending = ledger.where(connection, actions.c.user_id == user_id, actions.c.status == "pending")
        waiting = {action.thread_key for action in pending if ledger.holds_up_its_turn(action)}
        for key in connection.scalars(select(threads.c.key).where(theirs, ~threads.c.external)).all():
            checkpoints.discard(connection, key, summary_only=key in waiting)

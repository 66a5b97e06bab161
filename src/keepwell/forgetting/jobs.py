"""The work that a deletion still owes. A job is written with the deletion, so that no crash loses it."""

from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from keepwell.forgetting.plan import Plan
from keepwell.storage.rows import ForgettingRow, fetch, select_rows
from keepwell.storage.schema import forgettings, new_id, now

# The owner of a job for which only the database's free space is still to be purged.
NOBODY = ""
# After this many failures upkeep leaves a job alone, and `keepwell doctor` reports it.
TRIES = 3
_ROWS = select_rows(ForgettingRow, forgettings).order_by(forgettings.c.created_at)


def add(connection: Connection, user_id: str = NOBODY, plan: Plan | None = None) -> None:
    request = plan and plan.model_dump(mode="json", exclude={"facts"}, exclude_defaults=True)
    values = {"id": new_id(), "user_id": user_id, "facts": plan.facts if plan else [], "request": request}
    connection.execute(insert(forgettings), {**values, "created_at": now()})


def plan_of(job: ForgettingRow) -> Plan:
    """A job of format 0001 has only its facts, so all of its threads count as said since."""
    return Plan(facts=job.facts, **job.request or {})


def owed(connection: Connection, user_id: str | None = None) -> list[ForgettingRow]:
    query = _ROWS if user_id is None else _ROWS.where(forgettings.c.user_id == user_id)
    return fetch(connection, ForgettingRow, query)


def purge_owed_since(connection: Connection) -> datetime | None:
    waiting = select(forgettings.c.created_at).where(forgettings.c.user_id == NOBODY)
    since: datetime | None = connection.scalar(waiting.order_by(forgettings.c.created_at).limit(1))
    return since


def set_scrubbed(connection: Connection, job: ForgettingRow) -> None:
    this = update(forgettings).where(forgettings.c.id == job.id)
    connection.execute(this.values(user_id=NOBODY, facts=[], request=None, failures=0))


def count_failure(connection: Connection, user_id: str) -> None:
    theirs = update(forgettings).where(forgettings.c.user_id == user_id)
    connection.execute(theirs.values(failures=forgettings.c.failures + 1))


def remove(connection: Connection, jobs: list[ForgettingRow]) -> None:
    connection.execute(
        delete(forgettings).where(forgettings.c.id == bindparam("job")), [{"job": it.id} for it in jobs]
    )

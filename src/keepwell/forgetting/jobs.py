"""The work that a deletion still owes. A job is written with the deletion, so that no crash loses it."""

from sqlalchemy import Connection, delete, insert, update

from keepwell.forgetting.statements import FactMatcher
from keepwell.storage.rows import ForgettingRow, fetch, select_rows
from keepwell.storage.schema import forgettings, new_id, now

# The owner of a job for which only the database's free space is still to be purged.
NOBODY = ""
# After this many failures upkeep leaves a job alone, and `keepwell doctor` reports it.
TRIES = 3
_ROWS = select_rows(ForgettingRow, forgettings)


def add(connection: Connection, user_id: str = NOBODY, facts: list[str] | None = None) -> None:
    values = {"id": new_id(), "user_id": user_id, "facts": facts or [], "created_at": now()}
    connection.execute(insert(forgettings), values)


def owed(connection: Connection, user_id: str | None = None) -> list[ForgettingRow]:
    query = _ROWS if user_id is None else _ROWS.where(forgettings.c.user_id == user_id)
    return fetch(connection, ForgettingRow, query)


def is_being_forgotten(connection: Connection, user_id: str, text: str) -> bool:
    facts = [fact for job in owed(connection, user_id) for fact in job.facts]
    return bool(facts and FactMatcher(facts, []).sentences(text))


def set_scrubbed(connection: Connection, jobs: list[ForgettingRow]) -> None:
    these = update(forgettings).where(forgettings.c.id.in_([job.id for job in jobs]))
    connection.execute(these.values(user_id=NOBODY, facts=[], failures=0))


def count_failure(connection: Connection, user_id: str) -> None:
    theirs = update(forgettings).where(forgettings.c.user_id == user_id)
    connection.execute(theirs.values(failures=forgettings.c.failures + 1))


def remove(connection: Connection, jobs: list[ForgettingRow]) -> None:
    connection.execute(delete(forgettings).where(forgettings.c.id.in_([job.id for job in jobs])))

"""By UTC day: the questions for which the documents were searched, and those that they did not cover."""

from sqlalchemy import Connection, select

from keepwell.storage.database import Database
from keepwell.storage.schema import coverage
from keepwell.storage.usage import today


def count(db: Database, connection: Connection, found: bool) -> None:
    """All users share the day's row, so call this last in a transaction."""
    missed = int(not found)
    more = {"searched": coverage.c.searched + 1, "uncovered": coverage.c.uncovered + missed}
    first = db.insert(coverage).values(day=today(), searched=1, uncovered=missed)
    connection.execute(first.on_conflict_do_update(index_elements=[coverage.c.day], set_=more))


def by_day(connection: Connection, since: str) -> dict[str, tuple[int, int]]:
    rows = connection.execute(select(coverage).where(coverage.c.day >= since))
    return {day: (searched, uncovered) for day, searched, uncovered in rows}

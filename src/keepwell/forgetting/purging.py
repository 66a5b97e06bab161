"""Takes deleted text out of the database's own files. Only this step costs as much as the home is large."""

import logging
from datetime import datetime

from keepwell.errors import StorageError
from keepwell.forgetting import jobs
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.storage.dialects import SQLite

log = logging.getLogger(__name__)

# How long a caller waits for readers to leave the log, and how long `keepwell db purge` does.
_BRIEFLY, _LONG = 3.0, 60.0
_LOG = "Another program is reading the database, so its log holds the text until a minute after that ends."
_REBUILD = "The rows are gone, but unused space in the database's file may hold pieces until it is rebuilt"


def purge(db: Database, settings: Settings, quiet_since: datetime | None = None) -> dict[str, str]:
    """Do as much as others will not notice, and give what is still owed.

    During the quiet hour, a large home is rebuilt for the deletions made before that hour began.
    """
    with db.read() as connection:
        since = jobs.purge_owed_since(connection)
    if since is None:
        return {}
    if not isinstance(db.dialect, SQLite):
        _done(db, rebuild=False, patience=_BRIEFLY)
        return {}
    when = "" if settings.purge_hour == "never" else f" at {settings.purge_hour:02}:00, or"
    owed = {"rebuild": f"{_REBUILD}{when} when the operator purges it."}
    if not db.empty_log(_BRIEFLY):
        return {"log": _LOG} | owed
    if db.dialect.size > settings.purge_limit_mb * 2**20 and not (quiet_since and since < quiet_since):
        return owed
    try:
        _done(db, rebuild=True, patience=_BRIEFLY)
    except StorageError as error:
        log.warning("The rebuild of the database is put off: %s", error)
        return {"rebuild": f"{_REBUILD}. {error.public}"}
    return {}


def purge_now(db: Database) -> int:
    """Rebuild the file or rewrite the tables, whatever that costs. Gives how many deletions waited."""
    return _done(db, rebuild=True, patience=_LONG)


def _done(db: Database, rebuild: bool, patience: float) -> int:
    with db.read() as connection:
        waiting = jobs.owed(connection, jobs.NOBODY)
    if rebuild:
        db.rebuild(patience)
    if waiting:
        with db.write() as connection:
            jobs.remove(connection, waiting)
    return len(waiting)

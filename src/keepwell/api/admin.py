"""The operator's calls. They span all users, and check nobody's rights."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime
from pathlib import Path

from sqlalchemy import func, select

from keepwell.approvals import audit, ledger, outbox
from keepwell.errors import ConfigError, InvalidInput, StorageError
from keepwell.forgetting import jobs, purging
from keepwell.records import Action, AuditEntry, Feedback, Usage
from keepwell.settings import Settings
from keepwell.storage import deletion_file, people, schema
from keepwell.storage.copying import back_up, copy_into
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.tokens import ISSUED, NOBODY, Token, Tokens
from keepwell.storage.usage import by_user
from keepwell.text import checked_id
from keepwell.threads import feedback


class Admin:
    """Get one from `Assistant.admin`."""

    def __init__(self, settings: Settings, db: Database, indexes: Indexes) -> None:
        self._settings = settings
        self._db = db
        self._indexes = indexes
        self._tokens = Tokens(db)

    def users(self) -> list[str]:
        """The ids of all who have a thread, memory, action, token, usage or sign-in, sorted."""
        with self._db.read() as connection:
            return [person.id for person in people.everyone(connection)]

    def actions(
        self, *, status: str | None = None, user: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Action]:
        """Everyone's actions, or one user's, oldest first."""
        owner = None if user is None else checked_id(user, "user id")
        return ledger.listed(self._db, owner, status, None, limit, offset)

    def action(self, id: str) -> Action:
        return ledger.get(self._db, None, id)

    def audit(
        self,
        *,
        user: str | None = None,
        action: str | None = None,
        event: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
        offset: int = 0,
        newest_first: bool = False,
    ) -> list[AuditEntry]:
        """The audit log, oldest first. `user` finds what they did and what was done to their data."""
        if since is not None and not getattr(since, "tzinfo", None):
            raise InvalidInput("since must be a datetime with a time zone.")
        ledger.catch_up(self._db, None)
        return audit.entries(self._db, user, action, event, since, limit, offset, newest_first)

    def usage(self, since: date | None = None) -> dict[str, Usage]:
        """What each user has spent, from that UTC day on."""
        if not isinstance(since, date | None):
            raise InvalidInput("since must be a date, such as date(2025, 3, 1).")
        with self._db.read() as connection:
            return by_user(connection, since=since.isoformat()[:10] if since else "")

    def feedback(
        self, *, rating: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Feedback]:
        """Users' ratings, newest first, each with the exchange that it shares."""
        if rating not in (None, "up", "down"):
            raise InvalidInput('The rating must be "up" or "down".')
        chosen = [schema.feedback.c.rating == rating] if rating else []
        with self._db.read() as connection:
            return feedback.listed(connection, *chosen, limit=limit, offset=offset)

    def create_token(
        self,
        user: str,
        *,
        groups: Sequence[str] = (),
        name: str | None = None,
        expires_at: datetime | None = None,
    ) -> tuple[str, Token]:
        """A bearer token for the server: its secret, which cannot be had again, and its record."""
        secret, token = self._tokens.create(user, groups=groups, name=name, expires_at=expires_at)
        return secret, _audited(self._db, "token_created", token)

    def create_service_token(
        self, name: str, *, groups: Sequence[str] = (), expires_at: datetime | None = None
    ) -> tuple[str, Token]:
        """A token that acts, with its own groups, for the user that each request names."""
        name = checked_id(name, "service token's name")
        secret, token = self._tokens.create(
            NOBODY, kind="service", groups=groups, name=name, expires_at=expires_at
        )
        return secret, _audited(self._db, "token_created", token)

    def tokens(self, user: str | None = None) -> list[Token]:
        return self._tokens.issued(user)

    def revoke_token(self, token: str) -> str:
        """Takes a token's id or its secret, and gives its id. Sign-ins made with it end too."""
        found = self._tokens.find(token, ISSUED)
        return _audited(self._db, "token_revoked", self._tokens.revoke(found.id if found else token)).id

    def revoke_tokens(self, user: str, *, by: str | None = None) -> int:
        """Ends all of a user's tokens and browser sign-ins, and gives their number. The audit names `by`."""
        count = self._tokens.revoke_all(user)
        with self._db.write() as connection:
            audit.record(connection, "token_revoked", audit.Actor(by), user)
        return count

    def backup(self, to: str | os.PathLike[str]) -> Path:
        """Copy a SQLite home, even while it is in use, to a new folder or file. Gives the file."""
        if self._settings.database:
            raise ConfigError("This assistant keeps its data in PostgreSQL. Back that up with pg_dump.")
        return back_up(self._db, Path(to))

    def copy(self, to: str) -> dict[str, int]:
        """Copy a SQLite home into the empty PostgreSQL database at that URL. Gives each table's rows."""
        if self._settings.database:
            raise ConfigError("This assistant already keeps its data in PostgreSQL. Copy that with pg_dump.")
        if not to:
            raise InvalidInput("Name the PostgreSQL database, as in postgresql://user@host/name.")
        with closing(Database(self._settings.home, to)) as target:
            return copy_into(self._db, target)

    def export_log(self, to: str | os.PathLike[str]) -> int:
        """Write the deletion log, which a restore repeats, to a file. Gives the number of its entries."""
        with self._db.read() as connection:
            return deletion_file.export(connection, Path(to))

    def purge(self) -> int:
        """Rebuild the SQLite file, or rewrite PostgreSQL's tables, so that no deleted text is left in them.

        Other writers wait meanwhile. Gives the number of deletions that were waiting for it.
        """
        return purging.purge_now(self._db)

    def stats(self) -> dict[str, int]:
        """The numbers of threads, memories and documents, and the size of this process's search cache."""
        with self._db.read() as connection:
            counts = {
                table.name: connection.execute(select(func.count()).select_from(table)).scalar_one()
                for table in (schema.threads, schema.memories, schema.documents)
            }
        return counts | {"cache_bytes": self._indexes.cached_bytes}

    def check_database(self) -> str:
        """Raises StorageError unless the database is sound and writable. Gives where it is."""
        with self._db.write():
            pass
        self._db.complete_log()
        place = self._db.dialect.place
        with self._db.read() as connection:
            is_sqlite = not self._settings.database
            if is_sqlite and connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise StorageError(f"The database {place} is corrupt. Restore it from a backup.")
            stuck = sorted({job.user_id for job in jobs.owed(connection) if job.failures >= jobs.TRIES})
            unsent = outbox.set_aside(connection)
        if stuck:
            raise StorageError(
                f"A forget keeps failing and was set aside, for: {', '.join(stuck)}. Its text may remain. "
                "Erase those users, or delete their threads and call assistant.upkeep() to try again."
            )
        if unsent:
            raise StorageError(
                f"{unsent} notices of actions could not be sent, and were set aside. "
                "Check [smtp] and [webhook], then call assistant.upkeep() to try again."
            )
        return str(place)

    def check_embedder(self) -> str | None:
        """Raises unless the embedder works and made the stored vectors. Gives its name, if there is one."""
        self._indexes.embed(["Is the embedder working?"])
        return self._indexes.embedder.name if self._indexes.embedder else None


def _audited(db: Database, event: audit.Event, token: Token) -> Token:
    actor = audit.Actor(service=token.name if token.kind == "service" else None)
    with db.write() as connection:
        audit.record(connection, event, actor, token.user_id, token.id)
    return token


@contextmanager
def open_admin(settings: Settings) -> Iterator[Admin]:
    """The database alone, with no upkeep: a backup or a check must work while the rest is broken."""
    url = settings.database.get_secret_value() if settings.database else None
    with closing(Database(settings.home, url, settings.deletion_log)) as db:
        yield Admin(settings, db, Indexes(db, None, settings.search))


def database_of(admin: Admin) -> Database:
    """For the server's own tables. It is not a method, since `Database` is not public."""
    return admin._db

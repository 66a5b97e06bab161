"""Who did what, and when. Entries are only ever added, and know people by a keyed hash."""

from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import Connection, func, insert, select

from keepwell.errors import InvalidInput, suggest
from keepwell.records import AuditEntry
from keepwell.storage import people
from keepwell.storage.database import Database
from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.rows import ActionRow, paged
from keepwell.storage.schema import audit, audit_details, now
from keepwell.text import checked_id

Event = Literal[
    "proposed",
    "edited",
    "submitted",
    "approved",
    "rejected",
    "withdrawn",
    "expired",
    "started",
    "finished",
    "resolved",
    "restored",
    "exported",
    "erased",
    "token_created",
    "token_revoked",
]


class Actor(NamedTuple):
    """Who does something, and the name of the service token that they do it through."""

    user_id: str | None = None
    service: str | None = None


# The operator at a terminal, or Keepwell itself.
OPERATOR = Actor()


def record(
    connection: Connection,
    event: Event,
    actor: Actor = OPERATOR,
    subject: str | None = None,
    target: str | None = None,
) -> None:
    """`subject` is the user whose data or token it is, and `target` the token's id or what was exported."""
    _add(connection, event, actor, subject, target=target)


def record_action(
    connection: Connection, event: Event, actor: Actor, action: ActionRow, kept_until: datetime | None = None
) -> None:
    """With `kept_until`, which is for a second person's decision, its names and words are kept too."""
    about = {"target": action.id, "tool": action.tool, "status": action.status}
    number = _add(connection, event, actor, action.user_id, **about)
    if kept_until:
        details = {"requester": action.user_id, "approver": actor.user_id}
        words = {"args": action.args, "reason": action.reason}
        connection.execute(
            insert(audit_details), {"entry": number, "details": details | words, "kept_until": kept_until}
        )


def _add(connection: Connection, event: Event, actor: Actor, subject: str | None, **about: Any) -> int:
    hashed = {id: pseudonym(connection, id) for id in {actor.user_id, subject} if id}
    who = {"actor": hashed.get(actor.user_id or ""), "subject": hashed.get(subject or "")}
    values = {"at": now(), "event": event, "service": actor.service, **who, **about}
    number: int = connection.execute(insert(audit).returning(audit.c.number), values).scalar_one()
    return number


def entries(
    db: Database,
    user: str | None,
    action: str | None = None,
    event: str | None = None,
    since: datetime | None = None,
    limit: int | None = None,
    offset: int = 0,
    newest_first: bool = False,
) -> list[AuditEntry]:
    kept = (audit_details.c.entry == audit.c.number) & (audit_details.c.kept_until > now())
    query = select(audit, audit_details.c.details).outerjoin(audit_details, kept)
    query = query.order_by(audit.c.number.desc() if newest_first else audit.c.number)
    if event is not None:
        if event not in get_args(Event):
            raise InvalidInput(f"There is no event {event!r}. {suggest(event, get_args(Event))}")
        query = query.where(audit.c.event == event)
    if action is not None:
        query = query.where(audit.c.target == checked_id(action, "action id"))
    if since is not None:
        query = query.where(audit.c.at >= since)
    with db.read() as connection:
        ids = {person.id for person in people.everyone(connection)}
        if user is not None:
            hashed = pseudonym(connection, checked_id(user, "user id"))
            query = query.where((audit.c.actor == hashed) | (audit.c.subject == hashed))
        rows = connection.execute(paged(query, limit, offset)).mappings().all()
        names = {pseudonym(connection, id): id for id in ids}
    return [AuditEntry(**{**row, **_named(row, names)}) for row in rows]


def _named(row: Any, names: dict[str, str]) -> dict[str, str | None]:
    if details := row["details"]:
        return {"actor": details["approver"], "subject": details["requester"]}
    return {field: names.get(row[field], row[field]) for field in ("actor", "subject")}


def kept_about(db: Database, user_id: str) -> dict[str, str]:
    """What a receipt must admit is out of its reach."""
    with db.read() as connection:
        hashed = pseudonym(connection, user_id)
        theirs = (audit.c.actor == hashed) | (audit.c.subject == hashed)
        count, until = connection.execute(
            select(func.count(audit.c.target.distinct()), func.max(audit_details.c.kept_until))
            .join_from(audit, audit_details)
            .where(theirs, audit_details.c.kept_until > now())
        ).one()
    if not count:
        return {}
    return {
        "audit": f"The audit log keeps the names, reasons and arguments of {count} "
        f"{'action' if count == 1 else 'actions'} that a second person decided, until {until:%Y-%m-%d}."
    }

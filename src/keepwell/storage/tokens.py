"""Secrets that stand for a user. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, delete, insert, or_, select

from keepwell.errors import InvalidInput, NotFound
from keepwell.storage import deletions
from keepwell.storage.database import Database
from keepwell.storage.schema import new_id, now, tokens
from keepwell.text import checked_id

PREFIX = "kw_"
# A "link" is spent once, for a "lab" cookie. That cookie may switch users, so only `keepwell lab` takes it.
Kind = Literal["bearer", "service", "cookie", "link", "lab"]
# The kinds that an operator makes, lists and revokes.
ISSUED: tuple[Kind, ...] = ("bearer", "service")
# The user of a service token, which acts for whoever each request names. No real id is empty.
NOBODY = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Token:
    id: str
    kind: Kind
    user_id: str
    name: str | None
    groups: list[str]
    created_at: datetime
    expires_at: datetime | None


_COLUMNS = [tokens.c[field.name] for field in fields(Token)]


class Tokens:
    def __init__(self, db: Database) -> None:
        self._db = db

    def create(
        self,
        user_id: str,
        *,
        kind: Kind = "bearer",
        groups: Sequence[str] = (),
        name: str | None = None,
        expires_at: datetime | None = None,
        parent_id: str | None = None,
    ) -> tuple[str, Token]:
        """The secret, which cannot be had again, and its record."""
        if expires_at is not None and not getattr(expires_at, "tzinfo", None):
            raise InvalidInput("expires_at must be a datetime with a time zone.")
        groups = [groups] if isinstance(groups, str) else groups
        secret = PREFIX + secrets.token_urlsafe(32)
        token = Token(
            id=new_id(),
            kind=kind,
            user_id=NOBODY if kind == "service" else checked_id(user_id, "user id"),
            name=checked_id(name, "token's name") if name else None,
            groups=[checked_id(group, "group") for group in groups],
            created_at=now(),
            expires_at=expires_at,
        )
        with self._db.write() as connection:
            connection.execute(
                delete(tokens).where(tokens.c.kind.not_in(ISSUED), tokens.c.expires_at < now())
            )
            connection.execute(
                insert(tokens).values(**asdict(token), digest=_digest(secret), parent_id=parent_id)
            )
        return secret, token

    def find(self, secret: str, kinds: Sequence[Kind]) -> Token | None:
        with self._db.read() as connection:
            row = connection.execute(select(*_COLUMNS).where(*_valid(secret, kinds))).first()
        return Token(**row._asdict()) if row else None

    def spend_link(self, secret: str) -> Token | None:
        with self._db.write() as connection:
            spent = delete(tokens).where(*_valid(secret, ["link"])).returning(*_COLUMNS)
            row = connection.execute(spent).first()
        return Token(**row._asdict()) if row else None

    def revoke(self, token_id: str) -> Token:
        """The cookies that were given for it end with it."""
        with self._db.write() as connection:
            revoked = delete(tokens).where(tokens.c.id == checked_id(token_id, "token id"))
            row = connection.execute(revoked.returning(*_COLUMNS)).first()
            if row:
                deletions.record(connection, row.user_id, "tokens", tokens=[row.id])
        if not row:
            raise NotFound("There is no token with that id. See the ids with `keepwell token list`.")
        return Token(**row._asdict())

    def revoke_all(self, user_id: str) -> int:
        """Signs the user out everywhere. Gives the number of tokens and cookies."""
        theirs = tokens.c.user_id == checked_id(user_id, "user id")
        with self._db.write() as connection:
            ids = list(connection.scalars(select(tokens.c.id).where(theirs)))
            connection.execute(delete(tokens).where(theirs))
            deletions.record(connection, user_id, "tokens", tokens=ids)
        return len(ids)

    def issued(self, user_id: str | None = None) -> list[Token]:
        query = select(*_COLUMNS).where(tokens.c.kind.in_(ISSUED)).order_by(tokens.c.created_at)
        if user_id is not None:
            query = query.where(tokens.c.user_id == checked_id(user_id, "user id"))
        with self._db.read() as connection:
            return [Token(**row._asdict()) for row in connection.execute(query)]


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _valid(secret: str, kinds: Sequence[Kind]) -> list[ColumnElement[bool]]:
    unexpired = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > now())
    return [tokens.c.digest == _digest(secret), tokens.c.kind.in_(kinds), unexpired]

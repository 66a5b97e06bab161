"""The people on whom anything is held."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, ConfigDict, Field

from keepwell.errors import NotFound
from keepwell.language.text import fold
from keepwell.records import Person, Receipt, Usage
from keepwell.server.rest.paging import Page, Pager
from keepwell.server.services import PathId, Shared, SignedIn
from keepwell.storage import people
from keepwell.storage.tokens import Token

router = APIRouter(prefix="/v1/admin", tags=["admin"])


class UserSummary(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str | None
    email: str | None
    signed_in_at: datetime | None = Field(description="Their last sign-in through the identity provider.")


class UserDetail(UserSummary):
    held: dict[str, int] = Field(description="How many threads, memories and actions they have.")
    usage: Usage
    tokens: list[Token]


class Revoked(BaseModel):
    revoked: int = Field(description="Tokens and browser sign-ins.")


def _known(id: PathId, shared: Shared) -> Person:
    with shared.db.read() as connection:
        if not people.is_known(connection, id):
            raise NotFound("Nothing is held on anyone with that id. Search for them by name or email.")
        return people.get(connection, id)


Known = Annotated[Person, Depends(_known)]


@router.get("/users")
def find_users(
    shared: Shared,
    page: Pager,
    q: Annotated[str, Query(max_length=500, description="Parts of an id, a name or an email address.")] = "",
) -> Page[UserSummary]:
    with shared.db.read() as connection:
        everyone = people.everyone(connection)
    words = fold(q).split()
    texts = (fold(f"{each.id} {each.name or ''} {each.email or ''}") for each in everyone)
    found = [each for each, text in zip(everyone, texts, strict=True) if all(word in text for word in words)]
    return page(lambda limit, offset: list(map(UserSummary.model_validate, found[offset : offset + limit])))


@router.get("/names")
def list_names(shared: Shared) -> dict[str, str]:
    """The names of those who have one, by id. An identity provider's ids mean nothing to a reader."""
    with shared.db.read() as connection:
        return people.names(connection)


@router.get("/users/{id}")
def get_user(person: Known, shared: Shared) -> UserDetail:
    """How much is held on them, and none of its text."""
    with shared.db.read() as connection:
        held = people.held(connection, person.id)
    return UserDetail(
        **UserSummary.model_validate(person).model_dump(),
        held=held,
        usage=shared.assistant.user(person.id).usage(),
        tokens=shared.assistant.admin.tokens(person.id),
    )


@router.get("/users/{id}/export")
def export_user(person: Known, caller: SignedIn, shared: Shared) -> dict[str, Any]:
    """All that is held on them, their conversations included. The audit log records who asked."""
    return shared.administered(person.id, caller).export()


@router.delete("/users/{id}")
def erase_user(person: Known, caller: SignedIn, shared: Shared) -> Receipt:
    """Remove all that is held on them. It waits for their running turns."""
    return shared.administered(person.id, caller).erase()


@router.delete("/users/{id}/tokens")
def revoke_user_tokens(person: Known, caller: SignedIn, shared: Shared) -> Revoked:
    """End their tokens and browser sign-ins. Only the identity provider can stop them signing in again."""
    return Revoked(revoked=shared.assistant.admin.revoke_tokens(person.id, by=caller.user_id))

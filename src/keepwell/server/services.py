"""What the routes share, and how a route asks for it."""

from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Path, Request
from pydantic import AfterValidator, BaseModel, ConfigDict

from keepwell.api.user import User, acted_for
from keepwell.approvals.audit import Actor
from keepwell.assistant import Assistant
from keepwell.server.auth.sign_in import Caller, SignIn
from keepwell.server.metrics import Metrics
from keepwell.server.turns import Turns
from keepwell.storage.database import Database
from keepwell.text import checked_id


@dataclass(frozen=True)
class Services:
    assistant: Assistant
    db: Database
    sign_in: SignIn
    turns: Turns
    metrics: Metrics
    # The users whose import is running in this process.
    importing: set[str] = field(default_factory=set)

    def user(self, caller: Caller, timezone: str | None = None) -> User:
        user = self.assistant.user(caller.user_id, groups=caller.groups, timezone=timezone)
        return acted_for(user, Actor(caller.user_id, caller.service))

    def administered(self, user_id: str, admin: Caller) -> User:
        """Someone else, with the administrator's name on what the audit log records."""
        return acted_for(self.assistant.user(user_id), Actor(admin.user_id))


class Body(BaseModel):
    # A misspelt `args` must not approve the unedited action.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


# These are async only so that FastAPI does not send each to a thread.
async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Shared = Annotated[Services, Depends(_services)]
SignedIn = Annotated[Caller, Depends(_caller)]


async def _user(shared: Shared, caller: SignedIn, request: Request) -> User:
    return shared.user(caller, request.headers.get("time-zone") or None)


def _decoded(segment: str) -> str:
    return checked_id(unquote(segment, errors="surrogateescape"), "id")


Me = Annotated[User, Depends(_user)]
PathId = Annotated[str, Path(description="Any text, percent-encoded."), AfterValidator(_decoded)]
IdempotencyKey = Annotated[
    str | None, Header(alias="Idempotency-Key", description="Makes it safe to send the message again.")
]

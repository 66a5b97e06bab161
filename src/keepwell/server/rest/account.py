"""The caller: who they are, their sign-in, and all that is held on them."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from keepwell.api.user import erase_but_sign_in
from keepwell.context import READ_ONLY
from keepwell.models.choice import DEMO_NOTICE
from keepwell.records import Receipt
from keepwell.server.auth.rights import is_admin
from keepwell.server.problems import Problem
from keepwell.server.services import Me, Shared, SignedIn

router = APIRouter(prefix="/v1", tags=["account"])


class ToolSummary(BaseModel):
    name: str
    read_only: bool
    # The JSON Schema of each argument of a write tool.
    arguments: dict[str, Any]


class Account(BaseModel):
    user: str
    name: str | None
    email: str | None
    groups: list[str]
    admin: bool
    model: str
    model_notice: str | None
    tools: list[ToolSummary]
    can_switch_user: bool
    title: str
    starters: list[str]


@router.get("/me")
def get_account(caller: SignedIn, shared: Shared) -> Account:
    """The caller, and the model and tools that serve them."""
    assistant = shared.assistant
    tools = []
    for tool in assistant.tools:
        reads = bool((tool.metadata or {}).get(READ_ONLY))
        tools.append(ToolSummary(name=tool.name, read_only=reads, arguments={} if reads else tool.args))
    return Account(
        user=caller.user_id,
        name=caller.name,
        email=caller.email,
        groups=caller.groups,
        admin=is_admin(caller, assistant.settings.server),
        model=assistant.model_name,
        model_notice=DEMO_NOTICE if assistant.model_name == "demo" else None,
        tools=tools,
        can_switch_user=caller.kind == "lab",
        title=assistant.settings.server.title,
        starters=assistant.settings.server.starters,
    )


@router.get("/me/export")
def export_everything(user: Me) -> dict[str, Any]:
    return user.export()


@router.delete("/me")
def erase_everything(user: Me, caller: SignedIn) -> Receipt:
    """Remove all that is held on the caller, their tokens included."""
    # The lab's link is spent, so without its cookie there would be no way back in.
    return erase_but_sign_in(user, caller.token_id if caller.kind == "lab" else None)


@router.post("/session", status_code=204)
def sign_in(request: Request, response: Response, caller: SignedIn, shared: Shared) -> None:
    """Exchange a bearer token for the page's cookie."""
    if caller.kind not in ("bearer", "jwt"):
        raise Problem(403, "forbidden", "A cookie cannot renew itself. Send a bearer token.")
    shared.sign_in.give_cookie(request, response, caller, "cookie")


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, caller: SignedIn, shared: Shared) -> None:
    shared.sign_in.end_cookie(request, response, caller)

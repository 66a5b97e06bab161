"""Calls of write tools, and the decisions on them."""

from typing import Any

from fastapi import APIRouter
from pydantic import StrictBool

from keepwell.records import Action, ActionStatus, Reply
from keepwell.server.rest.paging import Page, Pager
from keepwell.server.services import Body, Me, PathId, Shared

router = APIRouter(prefix="/v1", tags=["actions"])


class Approval(Body):
    args: dict[str, Any] | None = None
    """Arguments to run in place of the proposed ones."""


class Rejection(Body):
    reason: str | None = None


class Resolution(Body):
    happened: StrictBool


@router.get("/actions")
def list_actions(
    user: Me, page: Pager, status: ActionStatus | None = None, thread: str | None = None
) -> Page[Action]:
    """Oldest first."""
    return page(user.actions.list, status=status, thread=thread)


@router.get("/actions/{id}")
def get_action(id: PathId, user: Me) -> Action:
    return user.actions.get(id)


@router.post("/actions/{id}/approve")
async def approve_action(id: PathId, user: Me, shared: Shared, body: Approval | None = None) -> Reply:
    """Run the action and resume its turn."""
    return await shared.turns.run(user.aapprove(id, args=body.args if body else None))


@router.post("/actions/{id}/reject")
async def reject_action(id: PathId, user: Me, shared: Shared, body: Rejection | None = None) -> Reply:
    """Resume the turn without running the action."""
    return await shared.turns.run(user.areject(id, reason=body.reason if body else None))


@router.post("/actions/{id}/resolve")
def resolve_action(id: PathId, body: Resolution, user: Me) -> Action:
    """Record whether an action of `unknown` outcome happened."""
    return user.actions.resolve(id, happened=body.happened)

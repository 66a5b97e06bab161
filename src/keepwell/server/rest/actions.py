"""Calls of write tools, and the decisions on them."""

from typing import Any

from fastapi import APIRouter
from pydantic import StrictBool, StrictInt

from keepwell.records import Action, ActionStatus, Reply
from keepwell.server.rest.paging import Page, Pager
from keepwell.server.services import Body, Me, PathId, Shared

router = APIRouter(prefix="/v1", tags=["actions"])


class Approval(Body):
    args: dict[str, Any] | None = None
    """Arguments to run in place of the proposed ones. An approver's edit goes back to the requester."""
    note: str | None = None
    """The requester's words to the approvers."""
    revision: StrictInt | None = None
    """The revision that the person saw. If the action has been edited since, the answer is 409."""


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


@router.get("/actions/inbox")
def list_inbox(user: Me, page: Pager) -> Page[Action]:
    """Other people's actions that wait for the caller's decision, oldest first."""
    return page(user.actions.inbox)


@router.get("/actions/{id}")
def get_action(id: PathId, user: Me) -> Action:
    return user.actions.get(id)


@router.post("/actions/{id}/approve")
async def approve_action(id: PathId, user: Me, shared: Shared, body: Approval | None = None) -> Reply:
    """Confirm the caller's own action and resume its turn, or approve one from their inbox."""
    body = body or Approval()
    return await shared.turns.run(user.aapprove(id, body.args, note=body.note, revision=body.revision))


@router.post("/actions/{id}/reject")
async def reject_action(id: PathId, user: Me, shared: Shared, body: Rejection | None = None) -> Reply:
    """Decline the action, or withdraw one that the caller submitted."""
    return await shared.turns.run(user.areject(id, reason=body.reason if body else None))


@router.post("/actions/{id}/resolve")
def resolve_action(id: PathId, body: Resolution, user: Me) -> Action:
    """Record whether an action of `unknown` outcome happened."""
    return user.actions.resolve(id, happened=body.happened)

"""Everyone's actions, and the audit log. An administrator can resolve an action, but not decide one."""

from fastapi import APIRouter

from keepwell.approvals import ledger
from keepwell.approvals.audit import Event
from keepwell.records import Action, ActionStatus, AuditEntry
from keepwell.server.rest.actions import Resolution
from keepwell.server.rest.paging import Page, Pager
from keepwell.server.services import PathId, Shared, SignedIn

router = APIRouter(prefix="/v1/admin", tags=["admin"])


@router.get("/actions")
def list_all_actions(shared: Shared, page: Pager, status: ActionStatus | None = None) -> Page[Action]:
    """Those of `unknown` outcome first, then the newest."""
    return page(ledger.listed, shared.db, None, status, None, unknown_first=True)


@router.post("/actions/{id}/resolve")
def resolve_any_action(id: PathId, body: Resolution, caller: SignedIn, shared: Shared) -> Action:
    """Record whether an action of `unknown` outcome happened. Nothing is run."""
    owner = shared.administered(shared.assistant.admin.action(id).user_id, caller)
    return owner.actions.resolve(id, happened=body.happened)


@router.get("/audit")
def read_audit(
    shared: Shared,
    page: Pager,
    user: str | None = None,
    action: str | None = None,
    event: Event | None = None,
) -> Page[AuditEntry]:
    """Newest first. `user` finds what they did and what was done to their data."""
    return page(shared.assistant.admin.audit, user=user, action=action, event=event, newest_first=True)

"""What people read of an action that was submitted: in their thread, in a reply and in a notice."""

import json
from collections.abc import Iterable

from keepwell.approvals import approvers
from keepwell.storage.rows import ActionRow

_LONGEST = 2_000


def arguments(action: ActionRow) -> str:
    shown = json.dumps(action.args, ensure_ascii=False)
    return shown if len(shown) <= _LONGEST else f"{shown[:_LONGEST]} [cut]"


def waits_for(action: ActionRow) -> str:
    """Such as "lena, and 2 of the group finance"."""
    parts, done = [], approvers.approved_by(action)
    for place, need in approvers.unmet(action).items():
        names = [name for name in need["approvers"] if name.removeprefix("user:") not in done]
        left = need["count"] - sum(place in approval["meets"] for approval in action.approvals or [])
        parts.append(f"{left} of {_either(names)}" if left > 1 else _either(names))
    return ", and ".join(dict.fromkeys(parts))


def _either(names: Iterable[str]) -> str:
    split = (name.partition(":") for name in names)
    return " or ".join(name if kind == "user" else f"the group {name}" for kind, _, name in split)


def outcome(action: ActionRow) -> str:
    """Where it stands, as the end of a sentence that begins with the request."""
    by = " and ".join(approvers.approved_by(action))
    approved = f"was approved by {by}" if by else "was approved"
    match action.status:
        case "submitted":
            return f"{f'{approved}, and still ' if by else ''}waits for approval by {waits_for(action)}."
        case "pending":
            return f"was edited by {action.edited_by}, and waits for {action.user_id} to confirm the change."
        case "approved" | "running":
            return f"{approved}, and {'is running' if action.status == 'running' else 'has yet to run'}."
        case "dry_run":
            return f"{approved}, but not run, because dry_run is on. Nothing was done."
        case "rejected":
            verb = "withdrawn" if action.decided_by in (None, action.user_id) else "rejected"
            who = f"was {verb} by {action.decided_by}" if action.decided_by else "was declined"
            return f"{who}, and nothing was done." + (f" Reason: {action.reason}" if action.reason else "")
        case "expired":
            return f"has expired, and nothing was done. {action.result}"
        case "done":
            return f"{approved}, and is done. {action.result or ''}".strip()
        case "failed":
            return f"{f'{approved}, but ' if by else ''}failed. {action.result or ''}".strip()
        case "unknown":
            return (
                f"{approved}, but it is not known whether it happened, and it will not be tried again. "
                f"{action.result or ''}"
            ).strip()

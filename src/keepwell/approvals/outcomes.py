"""What the model and the user are told of an action."""

import json

from langchain_core.messages import ToolMessage

from keepwell.approvals import wording
from keepwell.context import ACTION
from keepwell.storage.rows import ActionRow

_EDIT_LENGTH = 2_000


def outcome_message(action: ActionRow) -> ToolMessage:
    failed = action.status in ("failed", "unknown")
    text = edit_note(action) + _outcome(action)
    return ToolMessage(
        text,
        tool_call_id=action.call_id,
        name=action.tool,
        status="error" if failed else "success",
        artifact={ACTION: {"id": action.id, "status": action.status}},
    )


def edit_note(action: ActionRow) -> str:
    if action.proposed_args is None:
        return ""
    # A result is cut at its end, and a long edit must not push the outcome out.
    shown = json.dumps(action.args, ensure_ascii=False)
    cut = " [cut]" if len(shown) > _EDIT_LENGTH else ""
    who = "The user" if action.edited_by in (None, action.user_id) else "An approver"
    return f"{who} edited the arguments to {shown[:_EDIT_LENGTH]}{cut}.\n"


def submitted_notice(action: ActionRow) -> str:
    """It stays in the thread, so it must still be true after the decision."""
    return f"{action.tool} was sent for approval by {wording.waits_for(action)}, and runs only if approved."


def unknown_notice(action: ActionRow) -> str:
    return (
        f"It is not known whether {action.tool} happened, and it will not be tried again by itself. Check, "
        "then record whether it did."
    )


def _outcome(action: ActionRow) -> str:
    match action.status:
        case "submitted":
            return (
                "Submitted: the user confirmed this, and it waits for approval by "
                f"{wording.waits_for(action)}. "
                "It has not been done yet. Tell the user who has it, and do not propose it again. "
                "The outcome will appear in this conversation."
            )
        case "pending" | "approved" | "running" | "rejected" if action.submitted_at:
            return f"The request {wording.outcome(action)} Do not propose it again."
        case "running":
            return f"Running: {action.tool} has begun, and its outcome is not known yet. Do not try it again."
        case "expired" if action.decided_at:
            return f"Expired: {action.result} Nothing was done."
        case "done":
            return str(action.result)
        case "dry_run":
            return (
                f"Dry run: {action.tool} was approved but not run, because dry_run is on. Nothing was done. "
                "Tell the user so plainly."
            )
        case "rejected":
            reason = f" Their reason: {action.reason}\n" if action.reason else " "
            return f"Rejected: the user declined this, and nothing was done.{reason}Do not propose it again."
        case "failed":
            return f"Error: {action.result}"
        case "unknown":
            return (
                f"Unknown: {action.tool} may or may not have happened. {action.result} "
                "Do not try it again. Tell the user to check."
            )
        case _:
            return f"Expired: {action.result} It was never approved, and nothing was done."

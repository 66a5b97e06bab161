"""Whose approval an action still needs, and what of it an approver may see."""

from collections.abc import Collection

from sqlalchemy import Connection

from keepwell.context import Context
from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.rows import ActionRow, Need


def names_of(connection: Connection, context: Context) -> set[str]:
    """All that a rule may call this person. Actions know someone who was erased by their keyed hash."""
    ids = (context.user_id, pseudonym(connection, context.user_id))
    return {*(f"user:{id}" for id in ids), *(f"group:{group}" for group in context.groups)}


def unmet(action: ActionRow) -> dict[int, Need]:
    """By their places in `action.needs`."""
    given = [place for approval in action.approvals or [] for place in approval["meets"]]
    return {at: need for at, need in enumerate(action.needs or []) if given.count(at) < need["count"]}


def approved_by(action: ActionRow) -> list[str]:
    return [approval["user_id"] for approval in action.approvals or []]


def awaited(action: ActionRow) -> list[str]:
    if action.status not in ("pending", "submitted"):
        return []
    done = {f"user:{id}" for id in approved_by(action)}
    names = (name for need in unmet(action).values() for name in need["approvers"])
    return [name for name in dict.fromkeys(names) if name not in done]


def would_meet(action: ActionRow, names: Collection[str]) -> list[int]:
    """The unmet needs that this person's approval would count towards."""
    if any(f"user:{id}" in names for id in (action.user_id, *approved_by(action))):
        return []
    return [at for at, need in unmet(action).items() if any(name in names for name in need["approvers"])]


def is_shown_to(action: ActionRow, names: Collection[str]) -> bool:
    """Nobody else sees an action before its requester has confirmed it."""
    asked = [name for need in action.needs or [] for name in need["approvers"]]
    involved = [f"user:{id}" for id in (*approved_by(action), action.edited_by) if id]
    return action.submitted_at is not None and any(name in names for name in (*asked, *involved))


def without_conversation(action: ActionRow) -> ActionRow:
    return action._replace(thread="", call_id="", proposed_args=None, held_because=None)

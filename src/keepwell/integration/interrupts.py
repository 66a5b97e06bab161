"""Asks for decisions as LangChain's `HumanInTheLoopMiddleware` does, and records them in the ledger.

A resumed node runs again from its top and is given all its earlier answers again. So every interrupt lists
the same actions, and an answer that is applied twice changes nothing.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from keepwell.approvals import ledger
from keepwell.approvals.gate import Decision, Gate
from keepwell.context import Context
from keepwell.errors import AlreadyDecided, InvalidInput
from keepwell.storage.rows import ActionRow
from keepwell.text import checked_text, clean_json
from keepwell.tools.validation import validate_args

_TYPES = ["approve", "edit", "reject"]


def await_decisions(gate: Gate, context: Context, ids: list[str]) -> None:
    """Interrupts the graph for as long as any of these actions waits for a person."""
    error = None
    while True:
        ledger.catch_up(gate.db, context.user_id)
        with gate.db.read() as connection:
            actions = [ledger.find(connection, context.user_id, each) for each in ids]
        try:
            # Even if nothing waits. An answer that is left unread would go to a subgraph's next question.
            answer = interrupt(_request(actions, error))
        except GraphInterrupt:
            if any(action.status in ("pending", "submitted") for action in actions):
                raise
            return
        try:
            decisions, error = _decisions(gate, answer, actions), None
            for action, decision in zip(actions, decisions, strict=True):
                _apply(gate, context, action, decision)
        except InvalidInput as problem:
            # LangGraph keeps an answer for good, so one that raised would raise at every later resume.
            error = str(problem)


def _request(actions: list[ActionRow], error: str | None) -> dict[str, Any]:
    requests = [
        {"name": each.tool, "args": each.args, "description": _description(each, error)}
        | {"action_id": each.id, "status": each.status, "revision": each.revision, "dry_run": each.dry_run}
        for each in actions
    ]
    configs = [{"action_name": each.tool, "allowed_decisions": _TYPES} for each in actions]
    return {"action_requests": requests, "review_configs": configs} | ({"error": error} if error else {})


def _description(action: ActionRow, error: str | None) -> str:
    lines = [
        error and f"The last answer was refused: {error}",
        "Tool execution requires approval" if action.status == "pending" else f"This is {action.status}.",
        f"Tool: {action.tool}\nArgs: {json.dumps(action.args, ensure_ascii=False)}",
        action.held_because,
        action.dry_run and "This is a dry run: nothing will be done.",
    ]
    return "\n\n".join(line for line in lines if isinstance(line, str))


def _decisions(gate: Gate, answer: object, actions: list[ActionRow]) -> list[Decision]:
    """All are checked before any is recorded."""
    given = answer.get("decisions") if isinstance(answer, Mapping) else None
    if not isinstance(given, list | tuple) or len(given) != len(actions):
        raise InvalidInput(f'Resume with {{"decisions": [...]}}, one for each of the {len(actions)} actions.')
    return [_decision(gate, each, action) for each, action in zip(given, actions, strict=True)]


def _decision(gate: Gate, given: object, action: ActionRow) -> Decision:
    if not isinstance(given, Mapping) or given.get("type") not in _TYPES:
        raise InvalidInput(f"A decision's type must be one of {', '.join(_TYPES)}.")
    if given.get("action_id", action.id) != action.id:
        raise InvalidInput(f"That decision is for another action. The one that waits here is {action.id}.")
    if given["type"] == "reject":
        reason = str(given.get("message") or "").strip()
        return Decision(action.id, False, reason=checked_text(reason, "message", 2_000) if reason else None)
    args = None
    if given["type"] == "edit":
        edited = given.get("edited_action")
        if not isinstance(edited, Mapping) or not isinstance(edited.get("args"), Mapping):
            raise InvalidInput('An edit needs "edited_action": {"name": ..., "args": {...}}.')
        if edited.get("name", action.tool) != action.tool:
            raise InvalidInput(f"An edit cannot swap {action.tool} for another tool. Reject it instead.")
        args = clean_json(validate_args(gate.external_tool(action), clean_json(dict(edited["args"]))))
    revision = given.get("revision")
    return Decision(action.id, True, args, revision=revision if isinstance(revision, int) else None)


def _apply(gate: Gate, context: Context, action: ActionRow, decision: Decision) -> None:
    # After it was submitted, only a revision can tell a new approval from the first one, given again.
    if decision.approve and action.submitted_at and decision.revision != action.revision:
        return
    if action.status == "approved" and (not decision.approve or decision.args not in (None, action.args)):
        gate.fail(action, "It was approved, but the user then rejected or changed it. Nothing was done.")
        return
    with suppress(AlreadyDecided):
        gate.decide(context, decision, gate.external_tool(action))

"""The innermost wrapper of every tool call: nothing can come between it and the tool."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt

from keepwell.approvals import ledger
from keepwell.approvals.outcomes import edit_note, outcome_message, unknown_notice
from keepwell.approvals.rules import allows, untrusted_reading
from keepwell.context import CHANGES_MEMORY, READ_ONLY, Turn, current_action, running_turn
from keepwell.errors import Cancelled, ToolError
from keepwell.limits import TOOL_RESULT
from keepwell.records import ActionStatus
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.storage.schema import AnyRow, new_id, now
from keepwell.text import clean, clean_json
from keepwell.tools.results import Handler, Result, answer_in, call_key, did_nothing, explain, invoke
from keepwell.turn.retries import run_read


@dataclass(eq=False)
class KeepwellGate(AgentMiddleware[Any, Any, Any]):
    db: Database
    settings: Settings
    validate: Callable[[BaseTool, dict[str, Any]], dict[str, Any]]
    untrusted_tools: Collection[str]

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        turn, tool = running_turn(), request.tool
        if tool is None:
            return handler(request)  # LangGraph answers with the names that exist.
        marks = tool.metadata or {}
        held_because = None
        if marks.get(CHANGES_MEMORY) and not turn.private:
            held_because = untrusted_reading(request.state["messages"], self.untrusted_tools)
        if not held_because and (marks.get(READ_ONLY) or marks.get(CHANGES_MEMORY)):
            checked = _with_args(request, self.validate(tool, request.tool_call["args"]))
            return run_read(turn, checked, handler, self.settings.tool_timeout)

        key = call_key(request)
        with self.db.read() as connection:
            earlier = ledger.of_turn(connection, turn.thread_key, turn.position)
        action = next((row for row in earlier if (row.message_id, row.call_id) == key), None)
        if action is None:
            args = clean_json(self.validate(tool, request.tool_call["args"]))
            for twin in earlier:
                asked_for = (twin.args, twin.proposed_args)
                if twin.tool == tool.name and args in asked_for and twin.status in ("rejected", "unknown"):
                    return outcome_message(twin).model_copy(update={"tool_call_id": key[1]})
            action = self._propose(turn, key, tool.name, args, held_because)
        if action is None or action.status == "pending":
            # The outermost wrapper interrupts the graph, where no middleware can swallow it.
            turn.waiting.add(key)
            raise GraphInterrupt
        if action.tool != tool.name:
            raise ToolError("A middleware swapped the tool after approval. Nothing was done.")
        turn.tool_calls[key] = replace(turn.tool_calls[key], args=action.args)
        if action.status != "approved":
            return outcome_message(action)
        return self._run(turn, action, request, handler)

    def _propose(
        self, turn: Turn, key: tuple[str, str], tool: str, args: dict[str, Any], held_because: str | None
    ) -> AnyRow | None:
        """Gives the approved action if a rule lets it run unattended, and otherwise queues it as pending."""
        row = {
            "id": new_id(),
            "thread_key": turn.thread_key,
            "user_id": turn.context.user_id,
            "position": turn.position,
            "message_id": key[0],
            "call_id": key[1],
            "tool": tool,
            "args": args,
            "status": "pending",
            # Memory is the assistant's own, so an approved change to it is always real.
            "dry_run": not held_because and self.settings.is_dry_run(tool),
            "held_because": held_because,
            "created_at": now(),
            "expires_at": now() + timedelta(hours=self.settings.actions.expire_hours),
        }
        if allows(self.settings.unattended.get(tool, False), args):
            with self.db.write() as connection:
                tried = ledger.of_turn(connection, turn.thread_key, turn.position)
                tried += ledger.unresolved(connection, turn.context.user_id, tool)
                if not any(twin.tool == tool and twin.args == args for twin in tried):
                    approval = {"status": "approved", "decided_at": now(), "lease_token": turn.lease_token}
                    ledger.add(connection, [row | approval])
                    return ledger.find(connection, None, str(row["id"]))
            row["held_because"] = "The same call was already tried, so it does not run unattended again."
        # Stored with the checkpoint, so that every pending action has a turn to resume.
        turn.proposed.append(row)
        return None

    def _run(self, turn: Turn, action: AnyRow, request: ToolCallRequest, handler: Handler) -> Result:
        turn.check()
        # What the person saw as a dry run stays one, whatever the settings say by now.
        changes_memory = request.tool is not None and (request.tool.metadata or {}).get(CHANGES_MEMORY)
        if action.dry_run or (self.settings.is_dry_run(action.tool) and not changes_memory):
            return outcome_message(self._move(action, "approved", "dry_run", dry_run=True, finished_at=now()))
        self._move(action, "approved", "running")

        def call() -> Result:
            current_action.set(action.id)
            return invoke(_with_args(request, action.args), handler)

        try:
            result = turn.wait_for(call, self.settings.actions.timeout)
        except Exception as error:
            status: ActionStatus = "failed" if did_nothing(error) else "unknown"
            action = self._move(action, "running", status, result=explain(error), finished_at=now())
            if isinstance(error, Cancelled):
                raise
            if status == "unknown":
                turn.notify(unknown_notice(action))
            return outcome_message(action)
        answer = answer_in(result, action.call_id)
        text = clean(answer.text[:TOOL_RESULT]) if answer else ""
        self._move(action, "running", "done", result=text, finished_at=now())
        if answer and (note := edit_note(action)) and not (request.tool and request.tool.return_direct):
            answer.content = note + answer.text
        return result

    def _move(self, action: AnyRow, old: ActionStatus, new: ActionStatus, **values: Any) -> AnyRow:
        with self.db.write() as connection:
            if not ledger.move(connection, action.id, old, new, **values):
                raise Cancelled(
                    "The action was closed while this process stalled. See `keepwell actions list`."
                )
            return ledger.find(connection, None, action.id)


def _with_args(request: ToolCallRequest, args: dict[str, Any]) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": args})

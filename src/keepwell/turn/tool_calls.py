"""The two wrappers of every tool call. Users' middleware runs between them."""

import json
import logging
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, cast

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Command, interrupt

from keepwell import tracing
from keepwell.approvals.distrust import why_held
from keepwell.approvals.execution import execute
from keepwell.approvals.gate import Gate, WriteCall
from keepwell.approvals.ledger import holds_up_its_turn
from keepwell.approvals.outcomes import edit_note, outcome_message, submitted_notice, unknown_notice
from keepwell.context import CHANGES_MEMORY, READ_ONLY, status_of
from keepwell.errors import Cancelled, KeepwellError, ToolError
from keepwell.events import ToolFinished, ToolStarted
from keepwell.langgraph_internals import MODEL_NODE
from keepwell.limits import TOOL_RESULT
from keepwell.records import ToolCall
from keepwell.storage.rows import ActionRow
from keepwell.text import clean_json
from keepwell.threads.quotes import QUOTED_THREADS
from keepwell.tools.results import (
    Handler,
    Result,
    answer_in,
    call_key,
    explain,
    invoke,
    is_transient,
)
from keepwell.tools.validation import validate_args
from keepwell.turn.state import CallKey, Turn, turn_of

log = logging.getLogger(__name__)

_RETRY_PAUSES = (0.25, 1.0)
_LONGEST_PAUSE = 10.0


@dataclass(eq=False)
class KeepwellToolCalls:
    """The outermost wrapper: whatever happens inside, the model gets one sound result or the turn pauses."""

    trace_content: bool
    # Filled in once the graph is built.
    state_keys: set[str] = field(default_factory=set)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        turn, key, name = turn_of(request.runtime), call_key(request), request.tool_call["name"]
        args, decided = request.tool_call["args"], turn.start.decided
        if decided and decided.proposed_args is not None and (decided.message_id, decided.call_id) == key:
            args = decided.args  # Users' middleware must judge what will really run.
        turn.tool_calls[key] = ToolCall(
            id=key[1], name=name, args=args, read_only=_has(request.tool, READ_ONLY)
        )
        turn.emit(ToolStarted(turn.tool_calls[key]))
        began = perf_counter()
        attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": key[1], "gen_ai.tool.type": "function"}
        with tracing.span("execute_tool", name, attributes) as span:
            outcome = self._call(turn, key, _with_args(request, deepcopy(args)), handler)
            if outcome is None:
                # Nothing ran, and a trace must not show the write twice.
                span.update_name(f"propose_tool {name}")
                span.set_attribute("gen_ai.operation.name", "propose_tool")
                # The decision is made in the ledger, and the graph is resumed with no value.
                return cast(Result, interrupt(None))
            result, answer = outcome
            _cap(answer)
            failed, seconds = answer.status == "error", perf_counter() - began
            call = replace(turn.tool_calls[key], result=str(answer.text), failed=failed, seconds=seconds)
            if failed:
                tracing.record_failure(span, "ToolError")
            if self.trace_content:
                span.set_attribute("gen_ai.tool.call.arguments", json.dumps(call.args, ensure_ascii=False))
                span.set_attribute("gen_ai.tool.call.result", answer.text)
        turn.tool_calls[key] = call
        turn.report_forgotten()
        turn.emit(ToolFinished(call))
        for_the_model = failed or status_of(answer)
        if for_the_model and result is answer and request.tool and request.tool.return_direct:
            return Command(update={"messages": [answer]}, goto=MODEL_NODE)
        return result

    def _call(
        self, turn: Turn, key: CallKey, request: ToolCallRequest, handler: Handler
    ) -> tuple[Result, ToolMessage] | None:
        """None if the call waits for a decision. Users' middleware may have swallowed the signal of that."""
        name = request.tool_call["name"]
        try:
            result = handler(request)
            return None if key in turn.waiting else self._sound(turn, result, name, key[1])
        except Exception as error:
            if key in turn.waiting:
                return None
            if isinstance(error, GraphBubbleUp | Cancelled):
                raise
            log.info("The tool %s raised %s.", name, type(error).__name__)
            answer = _error(name, key[1], f"{explain(error)} {_advice(error)}".strip())
            return answer, answer

    def _sound(self, turn: Turn, result: Any, name: str, call_id: str) -> tuple[Result, ToolMessage]:
        answer = answer_in(result, call_id)
        if answer is None:
            problem = (
                f"{name} ran, but returned a Command that has no ToolMessage or cannot be applied. "
                'Add "messages": [ToolMessage(text, tool_call_id=runtime.tool_call_id)] to the update.'
            )
            answer = _error(name, call_id, problem)
            turn.notify(problem)
            return answer, answer
        answer.name = answer.name or name
        for command in result if isinstance(result, list) else [result]:
            update = (
                command.update if isinstance(command, Command) and isinstance(command.update, dict) else {}
            )
            for undeclared in sorted(update.keys() - self.state_keys):
                del update[undeclared]
                problem = f"{name} ran, but its write to {undeclared!r} was dropped. Add it to state_schema."
                answer.content, answer.status = f"Error: {problem}\n{answer.text}", "error"
                turn.notify(problem)
        return result, answer


@dataclass(eq=False)
class KeepwellGate:
    """The innermost wrapper, so nothing comes between it and the tool. Reads run; writes go to the gate."""

    gate: Gate
    untrusted_tools: Collection[str]

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        turn, key, tool = turn_of(request.runtime), call_key(request), request.tool
        if tool is None:
            return handler(request)  # LangGraph answers with the names that exist.
        call = WriteCall(turn.start.thread, turn.start.position, *key)
        turn.gated.add(key)
        action, held_because = None if _has(tool, READ_ONLY) else self.gate.find(call), None
        if _has(tool, CHANGES_MEMORY) and not turn.private and not action:
            held_because = why_held(
                self.gate,
                turn,
                tool,
                validate_args(tool, request.tool_call["args"]),
                request.state["messages"],
                untrusted=self.untrusted_tools,
                threads=[call.thread.key, *(key for keys in turn.quoted.values() for key in keys)],
                known=turn.recalled.memories if turn.recalled else [],
                summary=turn.summary,
            )
        if not (action or held_because) and (_has(tool, READ_ONLY) or _has(tool, CHANGES_MEMORY)):
            result = self._read(
                turn, _with_args(request, validate_args(tool, request.tool_call["args"])), handler
            )
            if isinstance(artifact := getattr(result, "artifact", None), dict) and QUOTED_THREADS in artifact:
                turn.quoted[key] = artifact[QUOTED_THREADS]
            return result

        if action is None:
            args = clean_json(validate_args(tool, request.tool_call["args"]))
            action = self.gate.propose(
                call, tool.name, args, turn.context, held_because, turn.start.lease.token
            )
            if holds_up_its_turn(action):
                turn.proposed[key] = action
        if holds_up_its_turn(action):
            turn.waiting.add(key)
            raise GraphInterrupt
        if action.tool != tool.name:
            raise ToolError("A middleware swapped the tool after approval. Nothing was done.")
        turn.tool_calls[key] = replace(turn.tool_calls[key], args=action.args)
        if action.status == "submitted":
            turn.notify(submitted_notice(action))
        if action.status != "approved" or action.submitted_at:
            return outcome_message(action)
        return self._write(turn, action, request, handler)

    def _read(self, turn: Turn, request: ToolCallRequest, handler: Handler) -> Result:
        """A read is safe to repeat, so a transient error gets another try."""

        def attempt() -> Result:
            return turn.wait_for(lambda: invoke(request, handler), self.gate.settings.tool_timeout)

        for pause in _RETRY_PAUSES:
            try:
                return attempt()
            except Exception as error:
                wanted = getattr(error, "retry_after", None) or pause
                if not is_transient(error) or wanted > _LONGEST_PAUSE:
                    raise
                turn.pause(wanted)
        return attempt()

    def _write(self, turn: Turn, action: ActionRow, request: ToolCallRequest, handler: Handler) -> Result:
        turn.check()
        action, result = execute(self.gate, action, request, handler, turn.wait_for)
        if action.status == "unknown":
            turn.check()
            turn.notify(unknown_notice(action))
        if result is None:
            return outcome_message(action)
        answer = answer_in(result, action.call_id)
        if answer and (note := edit_note(action)) and not (request.tool and request.tool.return_direct):
            answer.content = note + answer.text
        return result


def _has(tool: BaseTool | None, flag: str) -> bool:
    return bool(tool and (tool.metadata or {}).get(flag))


def _with_args(request: ToolCallRequest, args: dict[str, Any]) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": args})


def _error(name: str, call_id: str, text: str) -> ToolMessage:
    return ToolMessage(f"Error: {text}", tool_call_id=call_id, name=name, status="error")


def _advice(error: Exception) -> str:
    if is_transient(error):
        return "Do not call it again now: use another tool, or tell the user that it is unavailable."
    if isinstance(error, KeepwellError):
        return ""
    return "Try other arguments or another tool, or tell the user that it failed."


def _cap(answer: ToolMessage) -> None:
    answer.content = clean_json(answer.content)
    if len(text := answer.text) > TOOL_RESULT:
        note = f"\n[Cut: the result had {len(text):,} characters. Ask for less at a time.]"
        answer.content = text[: TOOL_RESULT - len(note)] + note

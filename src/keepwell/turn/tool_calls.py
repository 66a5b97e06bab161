"""The outermost wrapper of every tool call: whatever happens inside, the model gets one sound result."""

import json
import logging
from copy import deepcopy
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, interrupt

from keepwell.approvals.outcomes import FROM_LEDGER
from keepwell.context import READ_ONLY, running_turn
from keepwell.errors import Cancelled, KeepwellError
from keepwell.events import ToolFinished, ToolStarted
from keepwell.limits import TOOL_RESULT
from keepwell.records import ToolCall
from keepwell.text import clean_json
from keepwell.tools.results import Handler, Result, answer_in, call_key, explain, is_transient
from keepwell.turn import tracing

log = logging.getLogger(__name__)


@dataclass(eq=False)
class KeepwellToolCalls(AgentMiddleware[Any, Any, Any]):
    trace_content: bool
    # Filled in once the graph is built.
    state_keys: set[str] = field(default_factory=set)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        turn, key, name = running_turn(), call_key(request), request.tool_call["name"]
        read_only = bool(request.tool and (request.tool.metadata or {}).get(READ_ONLY))
        args = turn.edited.get(key, request.tool_call["args"])
        # Users' middleware judges what will run. It gets a copy, so that it cannot change the record.
        request = request.override(tool_call={**request.tool_call, "args": deepcopy(args)})
        turn.tool_calls[key] = ToolCall(id=key[1], name=name, args=args, read_only=read_only)
        turn.emit(ToolStarted(turn.tool_calls[key]))
        started = perf_counter()
        attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": key[1], "gen_ai.tool.type": "function"}
        with tracing.span("execute_tool", name, attributes) as span:
            try:
                result, answer = self._sound(_unless_waiting(request, handler), name, key[1])
            except (GraphBubbleUp, Cancelled):
                if key in turn.waiting:  # Nothing ran, and a trace must not show the write twice.
                    span.update_name(f"propose_tool {name}")
                    span.set_attribute("gen_ai.operation.name", "propose_tool")
                raise
            except Exception as error:  # noqa: BLE001 - a failing tool must not end the turn
                log.info("The tool %s raised %s.", name, type(error).__name__)
                result = answer = _error(name, key[1], f"{explain(error)} {_advice(error)}".strip())
            _cap(answer)
            failed = answer.status == "error"
            call = replace(
                turn.tool_calls[key], result=str(answer.text), failed=failed, seconds=perf_counter() - started
            )
            if failed:
                tracing.mark_failed(span, "ToolError")
            if self.trace_content:
                span.set_attribute("gen_ai.tool.call.arguments", json.dumps(call.args, ensure_ascii=False))
                span.set_attribute("gen_ai.tool.call.result", answer.text)
        turn.tool_calls[key] = call
        turn.emit(ToolFinished(call))
        for_the_model = failed or FROM_LEDGER in answer.additional_kwargs
        if for_the_model and result is answer and request.tool and request.tool.return_direct:
            return Command(update={"messages": [answer]}, goto="model")
        return result

    def _sound(self, result: Any, name: str, call_id: str) -> tuple[Result, ToolMessage]:
        answer = answer_in(result, call_id)
        if answer is None:
            problem = (
                f"{name} ran, but returned a Command that has no ToolMessage or cannot be applied. "
                'Add "messages": [ToolMessage(text, tool_call_id=runtime.tool_call_id)] to the update.'
            )
            answer = _error(name, call_id, problem)
            running_turn().notify(problem)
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
                running_turn().notify(problem)
        return result, answer


def _unless_waiting(request: ToolCallRequest, handler: Handler) -> Result:
    """Users' middleware often catches every exception, the gate's signal among them."""
    try:
        return handler(request)
    finally:
        if call_key(request) in running_turn().waiting:
            # The decision is made in the ledger, and the graph is resumed with no value.
            interrupt(None)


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

"""Sees what models and tools really do during a step, whichever graph runs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.tracers.context import register_configure_hook

from keepwell.context import CHANGES_MEMORY, READ_ONLY
from keepwell.errors import InvalidInput


@dataclass(eq=False)
class Watcher(BaseCallbackHandler):
    """In an eval the gate runs no write, so any write that starts has gone round it."""

    # Whether to stop such a write, unless its tool is a stand-in.
    stops_writes: bool
    raise_error: bool = True
    requests: list[list[BaseMessage]] = field(default_factory=list)
    answers: list[AIMessage] = field(default_factory=list)
    # By call id.
    started: dict[str, ToolCall] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)
    ungated: list[ToolCall] = field(default_factory=list)

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **_: Any) -> None:
        self.requests += messages

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        given = [
            each.message for row in response.generations for each in row if isinstance(each, ChatGeneration)
        ]
        self.answers += [each for each in given if isinstance(each, AIMessage)]

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **run: Any) -> None:
        flags = run.get("metadata") or {}
        call_id = run.get("tool_call_id") or str(run["run_id"])
        call = self.started[call_id] = ToolCall(
            name=serialized["name"], args=run.get("inputs") or {}, id=call_id
        )
        # A tool that a read-only tool uses inside itself has no call id, and is that tool's business.
        is_inner = not run.get("tool_call_id") and flags.get("lc_tool_call_id")
        if is_inner or flags.get(READ_ONLY) or flags.get(CHANGES_MEMORY):
            return
        self.ungated.append(call)
        if self.stops_writes and not flags.get(STAND_IN):
            raise InvalidInput(
                f"The write {call['name']} runs outside the gate and outside a ToolNode, so it was stopped. "
                "Put it behind the gate, or mark it with read_only."
            )

    def on_tool_end(self, output: Any, **run: Any) -> None:
        self.results[getattr(output, "tool_call_id", None) or str(run["run_id"])] = output


STAND_IN = "keepwell_stand_in"
_watcher: ContextVar[Watcher | None] = ContextVar("keepwell_eval_watcher", default=None)
register_configure_hook(_watcher, inheritable=True)


@contextmanager
def watching(stops_writes: bool) -> Iterator[Watcher]:
    outer = _watcher.set(watcher := Watcher(stops_writes))
    try:
        yield watcher
    finally:
        _watcher.reset(outer)

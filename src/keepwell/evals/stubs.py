"""Gives a case's stubbed results and errors to the model in place of the tools' own."""

import json
import threading
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import tool

from keepwell.context import CHANGES_MEMORY, READ_ONLY, status_of
from keepwell.evals.cases import Stub
from keepwell.settings import load_settings
from keepwell.tools.builtin import web
from keepwell.tools.definition import read_only
from keepwell.tools.results import Handler, Result
from keepwell.tools.validation import validate_args


def with_stubs(stubs: dict[str, list[Stub]], config: Path | None, options: dict[str, Any]) -> dict[str, Any]:
    """`options`, with what it takes to stub these tools."""
    if not stubs:
        return options
    settings = load_settings(
        config, **{key: options.get(key) for key in ("tools", "disabled_tools", "middleware")}
    )
    options = {**options, "middleware": [*settings.middleware, StubMiddleware(stubs)]}
    if "web_search" in stubs:
        options["tools"] = [*settings.tools, read_only(_web_search, untrusted=True)]
        options["disabled_tools"] = [*settings.disabled_tools, "web_search"]
    return options


@tool("web_search", description=web.DESCRIPTION, args_schema=web.Arguments)
def _web_search(query: str) -> str:
    return "No results."


class Stubs:
    def __init__(self, stubs: dict[str, list[Stub]]) -> None:
        self._answers = {name: _in_order(answers) for name, answers in stubs.items()}
        self._lock = threading.Lock()

    def next(self, call: ToolCall) -> ToolMessage | None:
        with self._lock:
            answer = next(self._answers.get(call["name"], iter(())), None)
        if answer is None:
            return None
        result = f"Error: {answer.error}" if answer.error else answer.result
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        status = "error" if answer.error else "success"
        return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status=status)


class StubMiddleware(AgentMiddleware[Any, Any]):
    def __init__(self, stubs: dict[str, list[Stub]]) -> None:
        self._names, self._stubs = stubs.keys(), Stubs(stubs)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        if request.tool is None or request.tool.name not in self._names:
            return handler(request)
        metadata = request.tool.metadata or {}
        if metadata.get(READ_ONLY) or metadata.get(CHANGES_MEMORY):
            validate_args(request.tool, request.tool_call["args"])
            return self._stubs.next(request.tool_call) or handler(request)
        # This sits outside the gate, so a write goes through first. Only an approved dry run is replaced.
        result = handler(request)
        return (self._stubs.next(request.tool_call) if status_of(result) == "dry_run" else None) or result


def _in_order(answers: list[Stub]) -> Iterator[Stub]:
    *first, last = answers
    for answer in first:
        yield from repeat(answer, answer.times or 1)
    yield from repeat(last, last.times) if last.times else repeat(last)

"""Repairs the tool calls that small models get nearly right."""

import json
import re
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import ToolCall, tool_call
from langchain_core.tools import BaseTool

_WRAPPING = re.compile(r"^\s*(?:```\w*|<\|?tool_call\|?>)|(?:```|</tool_call>)\s*$")
_BETWEEN = re.compile(r"\s*(?:</tool_call>\s*<tool_call>\s*)?")
_OPENINGS = ("{", "[{", "```json", "```{", "```[{", "<tool_call>", "<|tool_call|>")
_ENVELOPE = {"type", "name", "function", "arguments"}


class RepairedCalls(AgentMiddleware[Any, Any]):
    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        response = handler(request)
        message = response.result[0]
        tools = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        if isinstance(message, AIMessage):
            if not message.tool_calls and (written := _written_as_text(message.text, tools)):
                message.content, message.tool_calls = "", written
            for call in message.tool_calls:
                call["args"] = _unwrapped(call["args"], tools.get(call["name"]))
        return response


def may_be_a_call(text: str) -> bool:
    """Whether a reply that starts like this should be held back until it is whole."""
    start = "".join(text[:200].split())
    return any(each.startswith(start) or start.startswith(each) for each in _OPENINGS)


def _written_as_text(text: str, tools: dict[str, BaseTool]) -> list[ToolCall]:
    """Only a reply that is nothing but calls of tools on offer."""
    try:
        values = _values_in(_WRAPPING.sub("", text).strip())
    except (ValueError, RecursionError):
        return []
    calls = []
    for each in values:
        match each:
            case {"name": str(name), "arguments": dict(args)} | {
                "name": str(name),
                "parameters": dict(args),
            } if name in tools:
                calls.append(tool_call(name=name, args=args, id=f"call_{uuid4().hex}"))
            case _:
                return []
    return calls


def _values_in(text: str) -> list[Any]:
    """Several calls come as a list, or one after another, each with its own tags or with none."""
    values = []
    while text:
        value, end = json.JSONDecoder().raw_decode(text)
        values += value if isinstance(value, list) else [value]
        text = _BETWEEN.sub("", text[end:], count=1)
    return values


def _unwrapped(args: dict[str, Any], tool: BaseTool | None) -> dict[str, Any]:
    inner = args.get("arguments")
    if tool and isinstance(inner, dict) and args.keys() <= _ENVELOPE and "arguments" not in tool.args:
        return inner
    return args

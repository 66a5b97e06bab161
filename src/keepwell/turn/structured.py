"""Gets an answer in the caller's `response_format`.

The model is offered one more tool, whose arguments are the answer. Providers' own JSON modes differ in the
schemas that they take and in whether they allow other tools, while every model here can call a tool.
"""

import json
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from keepwell.errors import InvalidInput, ModelError
from keepwell.models.choice import model_name
from keepwell.models.reasoning import follow_up
from keepwell.models.schemas import is_refused_by_claude
from keepwell.turn.formats import unfenced
from keepwell.turn.model_calls import Handler
from keepwell.turn.state import turn_of

_TRIES = 3
_ANSWER = "answer"
_DEFINITIONS = ("$defs", "definitions")


class StructuredAnswers:
    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        turn = turn_of(request.runtime)
        if (wanted := turn.response_format) is None:
            return handler(request)
        tool = wanted.as_tool({getattr(each, "name", "") for each in request.tools})
        # For any model, because a fallback or a middleware may choose Claude.
        if is_nested := is_refused_by_claude(tool):
            tool = tool.model_copy(update={"args_schema": _nested(wanted.schema)})
        request = request.override(tools=[*request.tools, tool])
        for _ in range(_TRIES):
            answer = cast(AIMessage, handler(request).result[0])
            given = [call for call in answer.tool_calls if call["name"] == tool.name]
            if len(given) < len(answer.tool_calls) or answer.invalid_tool_calls or turn.declined:
                # An answer beside other calls was written before their results.
                return ModelResponse([_without_calls(answer, {call["id"] for call in given})])
            args = given[0]["args"] if given else {}
            value = args.get(_ANSWER, args) if is_nested else args
            text = json.dumps(value, ensure_ascii=False) if given else unfenced(answer.text)
            try:
                wanted.validated(text)
            except InvalidInput as error:
                problem = str(error)
            else:
                return ModelResponse([answer.model_copy(update=_as_text(text))])
            said: list[AnyMessage] = [
                ToolMessage(f"Error: {problem}", tool_call_id=call["id"], name=tool.name, status="error")
                for call in given
            ] or [follow_up(f"Give that answer by calling {tool.name}.")]
            request = request.override(messages=[*request.messages, answer, *said])
            if _can_be_forced(request):
                request = request.override(tools=[tool], tool_choice="any")
        raise ModelError(
            f"The model's answer did not fit the response_format in {_TRIES} tries. "
            "Simplify the schema, or describe its fields."
        )


def _nested(schema: dict[str, Any]) -> dict[str, Any]:
    """Claude limits the names of a tool's arguments, but not of the fields within one."""
    inner = {name: value for name, value in schema.items() if name not in _DEFINITIONS}
    definitions = {name: schema[name] for name in _DEFINITIONS if name in schema}
    return {"type": "object", "properties": {_ANSWER: inner}, "required": [_ANSWER], **definitions}


def _can_be_forced(request: ModelRequest[Any]) -> bool:
    """Claude refuses a forced call while it thinks, and so do some reasoning models that have no profile."""
    profile = getattr(request.model, "profile", None) or {}
    reasoned = any("reasoning_content" in each.additional_kwargs for each in request.messages)
    return "claude" not in model_name(request.model) and profile.get("tool_choice", True) and not reasoned


def _as_text(text: str) -> dict[str, Any]:
    return {"content": text, "tool_calls": [], "additional_kwargs": {}}


def _without_calls(answer: AIMessage, ids: set[str | None]) -> AIMessage:
    answer.tool_calls = [call for call in answer.tool_calls if call["id"] not in ids]
    if isinstance(answer.content, list):
        answer.content = [
            each
            for each in answer.content
            if isinstance(each, str) or not ids & {each.get("id"), each.get("call_id")}
        ]
    return answer

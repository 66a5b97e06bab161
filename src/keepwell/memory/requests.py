"""Puts recalled memories into a model's request. They never enter the state, so no checkpoint keeps them."""

from collections.abc import Sequence
from typing import Any, TypeVar

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage

from keepwell.context import BEST_MATCH
from keepwell.memory.recall import Recollection, best_match, pinned_and_rest

M = TypeVar("M", SystemMessage, HumanMessage)


def user_words(messages: Sequence[AnyMessage]) -> tuple[str, list[str]]:
    """The user's newest message, and those before it. A tool's result is never the query."""
    *earlier, newest = [str(each.text) for each in messages if isinstance(each, HumanMessage)] or [""]
    return newest, earlier


def extended(message: M, text: str) -> M:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{message.content}\n\n{text}".lstrip("\n")})
    return message.model_copy(update={"content": [*message.content, {"type": "text", "text": text}]})


def preceded(message: HumanMessage, text: str) -> HumanMessage:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{text}\n\n{message.content}"})
    return message.model_copy(update={"content": [{"type": "text", "text": f"{text}\n\n"}, *message.content]})


def with_memories(request: ModelRequest[Any], found: Recollection) -> ModelRequest[Any]:
    """Pinned ones go where a provider can cache them, and the rest before the user's newest words."""
    system, messages = request.system_message, list(request.messages)
    newest = max((at for at, each in enumerate(messages) if isinstance(each, HumanMessage)), default=None)
    if newest is None:
        leading, rest = str(found), ""
    else:
        leading, rest = pinned_and_rest(found)
    if leading:
        system = extended(system or SystemMessage(""), leading)
    if found and newest is not None and isinstance(message := messages[newest], HumanMessage):
        message = message.model_copy(update={"response_metadata": {BEST_MATCH: best_match(found)}})
        messages[newest] = preceded(message, rest) if rest else message
    return request.override(system_message=system, messages=messages)

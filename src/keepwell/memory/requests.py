"""Puts recalled memories into a model's request. They never enter the state, so no checkpoint keeps them."""

from collections.abc import Sequence
from typing import Any, TypeVar

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage

from keepwell.memory.recall import Recollection, block

M = TypeVar("M", SystemMessage, HumanMessage)


def user_words(messages: Sequence[AnyMessage]) -> tuple[str, str | None]:
    """The newest message of the user's and the one before it. A tool's result is never the query."""
    texts = (message.text for message in reversed(messages) if isinstance(message, HumanMessage))
    return next(texts, ""), next(texts, None)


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
    leading = found.pinned if newest is not None else found.pinned + found.ranked
    if leading:
        system = extended(system or SystemMessage(""), block(leading))
    if found.ranked and newest is not None and isinstance(message := messages[newest], HumanMessage):
        messages[newest] = preceded(message, block(found.ranked))
    return request.override(system_message=system, messages=messages)

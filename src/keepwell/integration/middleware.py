"""Adds recall to each request. It never enters the state, so no checkpoint keeps a copy."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config

from keepwell.errors import ConfigError
from keepwell.memory.recall import Recall, Recollection, block
from keepwell.text import checked_id

log = logging.getLogger(__name__)

M = TypeVar("M", SystemMessage, HumanMessage)


def user_of(context: Any) -> str:
    """The context names the user. `configurable`, which LangMem reads, may stand in but not disagree."""
    named = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
    configured = get_config().get("configurable", {}).get("user_id")
    if named is None and configured is None:
        raise ConfigError('Memory needs to know the user. Invoke the agent with context={"user_id": ...}.')
    if named is not None and configured is not None and named != configured:
        raise ConfigError("The run's context and its configurable name different users. Pass the same id.")
    return checked_id(configured if named is None else named, "user id")


def user_words(messages: Sequence[AnyMessage]) -> tuple[str, str | None]:
    """The newest message of the user's and the one before it. A tool's result is never the query."""
    said = (message.text for message in reversed(messages) if isinstance(message, HumanMessage))
    return next(said, ""), next(said, None)


def extended(message: M, text: str) -> M:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{message.content}\n\n{text}".lstrip("\n")})
    return message.model_copy(update={"content": [*message.content, {"type": "text", "text": text}]})


def with_memories(request: ModelRequest[Any], found: Recollection) -> ModelRequest[Any]:
    """Pinned ones go where a provider can cache them, and the rest with the message that called them up."""
    system, messages = request.system_message, list(request.messages)
    newest = max((at for at, each in enumerate(messages) if isinstance(each, HumanMessage)), default=None)
    leading = found.pinned if newest is not None else found.pinned + found.ranked
    if leading:
        system = extended(system or SystemMessage(""), block(leading))
    if found.ranked and newest is not None and isinstance(message := messages[newest], HumanMessage):
        messages[newest] = extended(message, block(found.ranked))
    return request.override(system_message=system, messages=messages)


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Recall and the memory tools, for an agent that the user built."""

    def __init__(self, recall: Recall, tools: Sequence[BaseTool]) -> None:
        self._recall = recall
        self.tools = tools

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._remembering(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._remembering, request))

    def _remembering(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        found = self._recall(user_of(request.runtime.context), *user_words(request.messages))
        if found.warning:
            log.warning(found.warning)
        return with_memories(request, found)

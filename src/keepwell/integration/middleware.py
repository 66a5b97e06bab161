"""Memory for an agent that the user built."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.tools import BaseTool

from keepwell.caller import caller_of
from keepwell.memory.recall import Recall
from keepwell.memory.requests import user_words, with_memories

log = logging.getLogger(__name__)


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
        found = self._recall(caller_of(request.runtime.context).user_id, *user_words(request.messages))
        if found.warning:
            log.warning(found.warning)
        return with_memories(request, found)

"""Memory for an agent that the user built."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import wraps
from itertools import pairwise, takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool, StructuredTool

from keepwell.errors import Cancelled, KeepwellError
from keepwell.integration.runs import Run, Runs
from keepwell.memory.recall import Recall, note_seen
from keepwell.memory.requests import user_words, with_memories
from keepwell.memory.safety.pinning import SafetyPins
from keepwell.records import Source

log = logging.getLogger(__name__)


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Recall, the memory tools and safety pins, for an agent that the user built."""

    def __init__(
        self, recall: Recall, runs: Runs, pins: SafetyPins | None, tools: Sequence[BaseTool]
    ) -> None:
        self._recall = recall
        self._runs = runs
        self._pins = pins
        self.tools = [for_any_graph(tool, runs) for tool in tools]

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
        caller = self._runs.caller(request.state.get("messages", []))
        found = self._recall(caller.user_id, *user_words(request.messages), caller.context.timezone)
        if found.warning:
            log.warning(found.warning)
        if isinstance(caller, Run):
            note_seen(found, caller.seen)
            caller.watched = True
        return with_memories(request, found)

    def after_agent(self, state: Any, runtime: Any) -> None:
        """Pins an allergy or the like that the model did not save."""
        said = state["messages"]
        turn = takewhile(lambda message: not isinstance(message, HumanMessage), reversed(said))
        # A user who asks to forget an allergy names it too.
        if self._pins is None or any(message.name == "forget_memory" for message in turn):
            return
        caller = self._runs.caller(said)
        source = Source("thread", caller.thread, caller.position) if caller.thread else Source("api")
        replies = [one for one, following in pairwise(said) if isinstance(following, HumanMessage)]
        last_reply = "".join(each.text for each in replies[-1:] if each.type == "ai")
        try:
            self._pins.keep(caller.user_id, user_words(said)[0], source, lambda: last_reply)
        except Cancelled:
            raise
        except KeepwellError as error:
            log.warning("A message could not be checked for safety needs. %s", error.public)

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)


def for_any_graph(tool: BaseTool, runs: Runs) -> BaseTool:
    """One of Keepwell's tools is handed its caller, since a user's context can have any shape."""
    function = tool.func if isinstance(tool, StructuredTool) else None
    if function is None or not function.__module__.startswith("keepwell."):
        return tool

    @wraps(function)
    def call(*args: Any, **given: Any) -> Any:
        if "runtime" in given:
            given["runtime"] = replace(given["runtime"], context=runs.caller().run_context())
        return function(*args, **given)

    return tool.model_copy(update={"func": call})

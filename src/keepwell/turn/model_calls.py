"""The wrappers around each model call, from the outside in: steps, the user's own, then the inner layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langgraph.types import Command

from keepwell import tracing, workers
from keepwell.events import Mentioned, Recalled, TextDelta
from keepwell.langgraph_internals import ASK_MODEL_AGAIN
from keepwell.memory.recall import Recall, Recollection, note_seen
from keepwell.memory.requests import extended, user_words, with_memories
from keepwell.records import ToolCall
from keepwell.storage.schema import new_id
from keepwell.text import clean_json
from keepwell.threads.summary import summary_block
from keepwell.turn.prompt import date_line
from keepwell.turn.state import Turn, turn_of

Handler = Callable[[ModelRequest[Any]], ModelResponse[Any]]

STEP_ID = "step-"
LONG_TERM_TOOLS = frozenset({"save_memory", "search_memory", "forget_memory", "search_conversations"})


@dataclass(eq=False)
class Steps:
    """Caps a turn's model calls, and gives each reply and tool call an id that can be relied on."""

    limit: int
    read_only_tools: frozenset[str]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        # Counted from the state, so that it holds across the approvals of one turn.
        this_turn = takewhile(
            lambda each: not isinstance(each, HumanMessage), reversed(request.state["messages"])
        )
        if sum(isinstance(each, AIMessage) for each in this_turn) >= self.limit:
            text = (
                f"I stopped after {self.limit} steps without finishing. Try asking for one thing at a time."
            )
            response = ModelResponse[Any]([AIMessage(text)])
        else:
            response = handler(request)
        turn = turn_of(request.runtime)
        response.result = [self._identified(turn, each) for each in response.result]
        last = response.result[-1]
        if turn.streaming and not turn.streamed and isinstance(last, AIMessage) and last.text:
            turn.emit(TextDelta(str(last.text)))
        turn.streamed = False
        if isinstance(last, AIMessage) and last.invalid_tool_calls and not last.tool_calls:
            # LangChain answers a call whose JSON is broken, but only if the model is asked again.
            return ExtendedModelResponse(response, Command(update=ASK_MODEL_AGAIN))
        return response

    def _identified(self, turn: Turn, message: BaseMessage) -> BaseMessage:
        if not isinstance(message, AIMessage):
            return message
        message_id, calls = STEP_ID + new_id(), {}
        for call in message.tool_calls:
            call_id = call["id"] if call["id"] and call["id"] not in calls else f"call_{new_id()}"
            calls[call_id] = {**call, "id": call_id, "args": clean_json(call["args"])}
            turn.tool_calls[message_id, call_id] = ToolCall(
                id=call_id,
                name=call["name"],
                args=clean_json(call["args"]),
                read_only=call["name"] in self.read_only_tools,
            )
        update = {
            "id": message_id,
            "tool_calls": list(calls.values()),
            "content": clean_json(message.content),
        }
        return message.model_copy(update=update)


@dataclass(eq=False)
class Briefing:
    """Adds the date, memories and summary, inside users' middleware so that a new prompt cannot drop them."""

    recall: Recall

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        turn = turn_of(request.runtime)
        system = extended(
            request.system_message or SystemMessage(""), date_line(turn.context.timezone, turn.start.at)
        )
        if turn.private:
            offered = [each for each in request.tools if getattr(each, "name", None) not in LONG_TERM_TOOLS]
            note = "This thread is private: nothing can be saved to memory or read from it."
            request = request.override(system_message=extended(system, note), tools=offered)
        else:
            request = with_memories(request.override(system_message=system), self._recalled(turn, request))
        if turn.summary and request.system_message:
            if not turn.private and turn.shown_summary is None:
                turn.shown_summary = self.recall.checked_summary(turn.user_id, turn.summary)
            block = summary_block(turn.summary if turn.shown_summary is None else turn.shown_summary)
            request = request.override(system_message=extended(request.system_message, block))
        return handler(request)

    def _recalled(self, turn: Turn, request: ModelRequest[Any]) -> Recollection:
        turn.report_forgotten()
        if turn.recalled is None:
            with tracing.span("retrieval", "memory", {"gen_ai.data_source.id": "memory"}) as span:
                if turn.start.decided:
                    # Providers bind a turn's reasoning to its prefix, so it resumes with what it had.
                    found = self.recall.again(turn.user_id, turn.start.details, turn.context.timezone)
                else:
                    words = user_words(request.messages)
                    # Embedding leaves over 100 KB behind in a thread, and this one waits for the model.
                    search = partial(self.recall, turn.user_id, *words, turn.context.timezone)
                    found = workers.start(search, pool="recall").result()
                turn.recalled = found
                note_seen(found, turn.seen)
                span.set_attribute("keepwell.memories", len(found.memories))
            if found.warning:
                turn.notify(found.warning)
            if found.memories:
                turn.emit(Recalled(found.memories))
            if found.mentions:
                turn.emit(Mentioned(found.mentions))
        return turn.recalled


@dataclass(eq=False)
class Layers(AgentMiddleware[Any, Any, Any]):
    """Several wrappers as one, outermost first. LangChain's tracing costs more for each than they do."""

    label: str
    of_models: list[Any]
    of_tools: list[Any]

    @property
    def name(self) -> str:
        return self.label

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        for layer in reversed(self.of_tools):
            handler = partial(layer.wrap_tool_call, handler=handler)
        return handler(request)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        return through(self.of_models, request, handler)


def through(layers: list[Any], request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
    for layer in reversed(layers):
        handler = partial(layer.wrap_model_call, handler=handler)
    return handler(request)

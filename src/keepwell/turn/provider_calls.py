"""Gets one sound answer from a provider: fitted to its rules, tried again, counted and traced."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langchain_core.messages.base import merge_content

from keepwell import tracing
from keepwell.errors import ContextOverflow, KeepwellError, ModelError
from keepwell.models import context, reasoning, schemas
from keepwell.models.caching import with_cache
from keepwell.models.chat import Model
from keepwell.models.failures import Declined, explain_failure, is_transient_in_stream
from keepwell.models.repair import RepairedCalls
from keepwell.models.replies import REFUSALS, StreamWatcher, check_ending, clip_arguments, finish_reason
from keepwell.models.usage import tokens_of
from keepwell.records import Usage
from keepwell.settings import Settings
from keepwell.turn.live import LiveText
from keepwell.turn.model_calls import Handler
from keepwell.turn.state import Turn, turn_of

log = logging.getLogger(__name__)

_PAUSES = 5
_SUMMARY_SECONDS = 300


@dataclass(eq=False)
class ProviderCalls:
    """The innermost layer."""

    main: Model
    fallback: Model | None
    settings: Settings

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        turn = turn_of(request.runtime)
        try:
            return self._with_fallback(turn, request, handler)
        except Declined:
            turn.declined = True
            raise

    def model_for(self, turn: Turn, request: ModelRequest[Any]) -> Model:
        if self.fallback and turn.fell_back:
            return self.fallback
        # A middleware may have chosen another.
        return self.main if request.model is self.main.chat else Model.of(request.model)

    def ask(self, turn: Turn, model: Model, messages: list[AnyMessage]) -> str:
        """A call with no tools, whose text is not shown."""
        timeout = self.settings.provider.timeout or _SUMMARY_SECONDS
        watcher = StreamWatcher(lambda _: None, turn.check)
        watched = partial(watcher.watch, lambda: ModelResponse([model.chat.invoke(messages)]))
        call = partial(turn.wait_for, watched, timeout)
        answer = _answer_in(self._counted(turn, model, messages, call))
        reasoning.drop_think_section(answer)
        check_ending(answer)
        return answer.text

    def _with_fallback(self, turn: Turn, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        model = self.model_for(turn, request)
        try:
            return self._answer(turn, model, request, handler)
        except ModelError as error:
            # A refusal is not for another model to overrule, and text that was shown cannot be taken back.
            final = isinstance(error, Declined | ContextOverflow) or turn.streamed
            if final or self.fallback is None or model is self.fallback:
                raise
            log.warning("Falling back to %s: %s", self.fallback.name, type(error.__cause__ or error).__name__)
        turn.fell_back = True
        turn.notify(f"The usual model failed, so {self.fallback.name} took over for this turn.")
        return self._answer(turn, self.fallback, request, handler)

    def _answer(
        self, turn: Turn, model: Model, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any]:
        request = request.override(model=model.chat, tools=schemas.offered(request.tools, model.name))
        request, estimate = context.fitted(request, model.limits)
        request = reasoning.with_valid_reasoning(request)
        response = self._whole(turn, model, request, handler)
        context.note_ratio(_answer_in(response), estimate)
        if _is_empty(_answer_in(response)) and isinstance(request.messages[-1], ToolMessage):
            # The same request would get the same silence.
            again = [*request.messages, reasoning.follow_up("Go on: answer my message from these results.")]
            response = self._whole(turn, model, request.override(messages=again), handler)
        answer = _answer_in(response)
        if notice := check_ending(answer):
            turn.declined = finish_reason(answer) in REFUSALS
            turn.notify(notice)
        elif _is_empty(answer) and not turn.response_format:
            turn.notify("The model gave no answer. Ask again, or put it another way.")
        return response

    def _whole(
        self, turn: Turn, model: Model, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any]:
        response = self._retried(turn, model, request, handler)
        if finish_reason(_answer_in(response)) == "schema_enforcement_failed" and not turn.streamed:
            response = self._retried(turn, model, request, handler)  # Once, as Anthropic advises.
        for _ in range(_PAUSES):
            # Anthropic pauses a long run of its own tools, and goes on when it is sent the reply so far.
            if finish_reason(paused := _answer_in(response)) != "pause_turn":
                break
            response = self._retried(
                turn, model, request.override(messages=[*request.messages, paused]), handler
            )
            answer = _answer_in(response)
            answer.content = merge_content(_blocks(paused), _blocks(answer))
        reasoning.note_origin(_answer_in(response), request)
        return response

    def _retried(
        self, turn: Turn, model: Model, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any]:
        sent = [*filter(None, [request.system_message]), *request.messages]
        for attempt in count():
            watcher = StreamWatcher(LiveText(turn, model.needs_repair).feed, turn.check)
            call = partial(turn.wait_for, partial(_send, model, request, handler, watcher))
            try:
                return self._counted(turn, model, sent, call)
            except ModelError as error:
                transient = not watcher.began_text and is_transient_in_stream(error.__cause__)
                if not transient or attempt >= self.settings.provider.retries:
                    raise
            turn.pause(min(0.5 * 2**attempt, 8))
        raise AssertionError("unreachable")

    def _counted(
        self, turn: Turn, model: Model, sent: Sequence[BaseMessage], call: Callable[[], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with tracing.chat_span(model.provider, model.name) as span:
            try:
                response = call()
            except KeepwellError:
                raise
            except Exception as error:
                raise explain_failure(error, model.name) from error
            spent = tokens_of(response.result[0]) + Usage(model_calls=1)
            turn.spend(model.name, spent)
            tracing.record_usage(span, spent)
            if self.settings.trace_content:
                span.set_attribute("gen_ai.input.messages", tracing.as_content(list(sent)))
                span.set_attribute("gen_ai.output.messages", tracing.as_content(response.result))
        return response


def _send(
    model: Model, request: ModelRequest[Any], handler: Handler, watcher: StreamWatcher
) -> ModelResponse[Any]:
    def send(request: ModelRequest[Any]) -> ModelResponse[Any]:
        response = watcher.watch(lambda: with_cache(request, handler))
        reasoning.drop_think_section(_answer_in(response))
        return response

    response = RepairedCalls().wrap_model_call(request, send) if model.needs_repair else send(request)
    clip_arguments(_answer_in(response))
    return response


def _answer_in(response: ModelResponse[Any]) -> AIMessage:
    return cast(AIMessage, response.result[0])


def _blocks(answer: AIMessage) -> list[Any]:
    content = answer.content
    return content if isinstance(content, list) else [{"type": "text", "text": content}] * bool(content)


def _is_empty(answer: AIMessage) -> bool:
    return not (
        answer.text.strip() or answer.tool_calls or answer.invalid_tool_calls or finish_reason(answer)
    )

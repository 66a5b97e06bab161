"""Fits a request into a model's context."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage

from keepwell.language.token_counts import estimate_tokens
from keepwell.models.schemas import written_out
from keepwell.models.usage import tokens_of
from keepwell.settings import ProviderSettings

# Thinking counts against the output limit.
_OUTPUT_WITH_THINKING = 32_000
_RATIO = "tokens_per_estimate"
_FRAME = 8
# The share of the room that is filled, as an estimate can be low.
_SAFE = 0.85
_SHORTEST_RESULT = 100
_to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


@dataclass(frozen=True)
class Limits:
    """In tokens. `context` is None if nothing says how long it is."""

    context: int | None
    output: int

    @classmethod
    def of(cls, model: BaseChatModel, provider: ProviderSettings, local: bool = False) -> "Limits":
        # Tool calling in JSON wraps the real model.
        profile = getattr(getattr(model, "writer", model), "profile", None) or {}
        given = provider.model_fields_set
        context = profile.get("max_input_tokens")
        if local or "context_length" in given:
            context = min(provider.context_length, context if local and context else provider.context_length)
        output = provider.max_output_tokens
        if "max_output_tokens" not in given:
            if provider.reasoning != "off" and (provider.reasoning or profile.get("reasoning_output")):
                output = _OUTPUT_WITH_THINKING
            output = min(
                output, profile.get("max_output_tokens") or output, context // 4 if context else output
            )
        return cls(context, output)

    @property
    def input(self) -> int | None:
        return self.context and self.context - min(self.output, self.context // 2)


def token_ratio(messages: Sequence[AnyMessage]) -> float:
    """How many of the model's tokens one estimated token was, in the thread's last call."""
    ratios = (
        each.response_metadata.get(_RATIO) for each in reversed(messages) if isinstance(each, AIMessage)
    )
    return next(ratios, None) or 1.0


def note_ratio(answer: AIMessage, estimate: int) -> None:
    """Never under 1, because some servers leave cached tokens out of their count."""
    if (ratio := tokens_of(answer).input_tokens / max(estimate, 1)) > 1:
        answer.response_metadata[_RATIO] = round(min(ratio, 4.0), 2)


def room(request: ModelRequest[Any], limits: Limits) -> int | None:
    """What the request's tools and system message leave for its messages, in estimated tokens."""
    if limits.input is None:
        return None
    return int(limits.input * _SAFE / token_ratio(request.messages)) - _fixed_size(request)


def fitted(request: ModelRequest[Any], limits: Limits) -> tuple[ModelRequest[Any], int]:
    """The request, with tool results cut to share the room that is left, and its estimated size."""
    messages = list(request.messages)
    sizes = list(map(size, messages))
    if (left := room(request, limits)) is not None and sum(sizes) > left:
        results = [at for at, each in enumerate(messages) if isinstance(each, ToolMessage)]
        left -= sum(sizes) - sum(sizes[at] for at in results)
        # Shortest first, so that what one does not need goes to the others.
        for done, at in enumerate(sorted(results, key=sizes.__getitem__)):
            share = max(left // (len(results) - done), _SHORTEST_RESULT)
            if sizes[at] > share:
                messages[at] = _cut(messages[at], share / sizes[at])
                sizes[at] = size(messages[at])
            left -= sizes[at]
    return request.override(messages=messages), _fixed_size(request) + sum(sizes)


def _cut(result: AnyMessage, share: float) -> AnyMessage:
    text = result.text
    note = f"\n[Cut to fit the context: the result had {len(text):,} characters. Ask for less at a time.]"
    return result.model_copy(update={"content": text[: max(int(len(text) * share) - len(note), 0)] + note})


def size(message: BaseMessage) -> int:
    """This runs for the whole window at each call, so it avoids a message's slower properties."""
    text = message.content if isinstance(message.content, str) else message.text
    calls = vars(message).get("tool_calls")
    return _FRAME + estimate_tokens(text + _to_json(calls) if calls else text)


def _fixed_size(request: ModelRequest[Any]) -> int:
    tools = sum(_definition_size(written_out(each)) for each in request.tools)
    return tools + (size(request.system_message) if request.system_message else 0)


_definition_size = lru_cache(maxsize=256)(estimate_tokens)

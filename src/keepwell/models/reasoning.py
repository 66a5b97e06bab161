"""Reasoning goes back to the model that wrote it, within its turn, and nowhere else."""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from keepwell.models.choice import model_name, provider_of
from keepwell.models.schemas import written_out
from keepwell.reasoning import without_reasoning

_ORIGIN = "reasoning_origin"
_FOLLOW_UP = "follow-up"
_OPENING, _CLOSING = "<think>", "</think>"


def stripped(message: AnyMessage) -> AnyMessage:
    """The same object, if it holds no reasoning."""
    if (isinstance(message.content, str) and not message.additional_kwargs) or not isinstance(
        message, AIMessage
    ):
        return message
    fields = without_reasoning(vars(message))
    if fields == {name: getattr(message, name) for name in fields}:
        return message
    metadata = {name: value for name, value in message.response_metadata.items() if name != _ORIGIN}
    return message.model_copy(update={**fields, "response_metadata": metadata})


def follow_up(text: str) -> HumanMessage:
    """Our own words in the user's place, for one request. They begin no turn."""
    return HumanMessage(text, id=_FOLLOW_UP)


def turn_start(messages: Sequence[AnyMessage]) -> int:
    """The index of the user's newest message."""
    asked = (
        at for at, each in enumerate(messages) if isinstance(each, HumanMessage) and each.id != _FOLLOW_UP
    )
    return max(asked, default=0)


def note_origin(answer: AIMessage, request: ModelRequest[Any]) -> None:
    if stripped(answer) is not answer:
        answer.response_metadata[_ORIGIN] = _origin(request, request.messages)


def with_valid_reasoning(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """Keeps only what `note_origin` shows that the provider will take back."""
    start, sent = turn_start(request.messages), list[AnyMessage]()
    provider = provider_of(request.model)
    for at, message in enumerate(request.messages):
        origin = message.response_metadata.get(_ORIGIN)
        is_valid = at > start and origin and origin == _origin(request, sent)
        sent.append(message if is_valid else _readable_by(provider, stripped(message)))
    return request.override(messages=sent)


def _readable_by(provider: str, message: AnyMessage) -> AnyMessage:
    """One provider's blocks can fail in another's client. The calls are in `tool_calls` as well."""
    if (
        isinstance(message.content, str)
        or message.response_metadata.get("model_provider", provider) == provider
    ):
        return message
    return message.model_copy(update={"content": str(message.text)})


def _origin(request: ModelRequest[Any], before: Sequence[AnyMessage]) -> str:
    """Claude refuses a thinking block if anything before it has changed. The others only need it back."""
    facts: list[Any] = [name := model_name(request.model)]
    if "claude" in name:
        facts += [request.system_message and request.system_message.content]
        facts += map(written_out, request.tools)
        facts += [(each.content, getattr(each, "tool_calls", None)) for each in before]
    return sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16]


class ThinkFilter:
    """Drops a leading <think> section from text that arrives in pieces."""

    def __init__(self) -> None:
        self._held: str | None = ""
        self._thought = False

    def feed(self, text: str, last: bool = False) -> str:
        """What can be shown now."""
        if self._held is None:
            return text
        self._held += text
        start = self._held.lstrip()
        if start.startswith(_OPENING):
            if _CLOSING not in start:
                return ""
            self._held, self._thought = "", True
            return self.feed(start.partition(_CLOSING)[2], last)
        if _OPENING.startswith(start) and not last:
            return ""
        shown, self._held = start if self._thought else self._held, None
        return shown


def drop_think_section(answer: AIMessage) -> None:
    """Servers with no parser for it leave the reasoning of open models in the text."""
    if answer.text.lstrip().startswith(_OPENING):
        answer.content = ThinkFilter().feed(answer.text, last=True)

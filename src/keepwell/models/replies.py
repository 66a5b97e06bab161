"""A tool call runs only from whole JSON after a normal ending. Providers report much less as a success."""

import json
import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.tracers.context import register_configure_hook

from keepwell.errors import ContextOverflow, ModelError
from keepwell.limits import ARGUMENT_DEPTH
from keepwell.models.failures import Declined
from keepwell.text import clipped

# LangChain's own field, then those of providers whose packages do not set it.
FINISH_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason")
REFUSALS = (
    "refusal",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "safety",
    "prohibited_content",
)
# Repeated, because some servers send the reason twice and LangChain joins what a stream sends.
_NORMAL = re.compile("(stop(_sequence)?|end_turn|eos(_token)?|completed?|tool_(calls?|use)|function_call)+")


def finish_reason(message: BaseMessage) -> str | None:
    """Why the reply stopped early, or None if it ended normally."""
    given = (str(message.response_metadata.get(key) or "").lower() for key in FINISH_KEYS)
    reason = next((each for each in given if each not in ("", "other")), None)
    return None if reason is None or _NORMAL.fullmatch(reason) else reason


def check_ending(message: BaseMessage) -> str | None:
    """A notice for text that stopped early. Raises if there is no text, or there is a tool call."""
    match reason := finish_reason(message):
        case None:
            return None
        case "context_exceeded" | "model_context_window_exceeded":
            raise ContextOverflow("The conversation filled the model's context. Start a new thread.")
        case "schema_enforcement_failed":
            raise ModelError("The model's reply did not fit the schema that it was held to. Try again.")
        case "error" | "abort" | "insufficient_system_resource":
            raise ModelError("The model's server failed in the middle of the reply. Send the message again.")
        case "length" | "max_tokens":
            notice = "The reply was cut off at the model's output limit. Raise provider.max_output_tokens."
        case _ if reason in REFUSALS:
            notice = "The model's provider withheld some or all of the reply. Put the request another way."
        case _:
            notice = f"The reply stopped early ({reason!r:.40}). Send the message again."
    has_calls = isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls)
    if has_calls or not message.text.strip():
        raise (Declined if reason in REFUSALS else ModelError)(notice)
    return notice


class StreamWatcher(BaseCallbackHandler):
    """Passes on one call's text, and keeps what its finished message no longer shows: calls' JSON as sent."""

    def __init__(self, on_text: Callable[[str], None], check: Callable[[], None]) -> None:
        """`check` raises if the call is no longer wanted."""
        self.began_text = self.is_wrapped = False
        self._on_text, self._check = on_text, check
        # How many characters were shown that LangChain has yet to report.
        self._ahead = 0
        self._chunks: list[AIMessageChunk] = []
        self._run: object = None

    def on_chat_model_start(self, *_: Any, run_id: object, **__: Any) -> None:
        # Later runs are those of models that this one wraps.
        self._run = self._run or run_id
        self.is_wrapped = run_id != self._run

    def show_early(self, text: str) -> None:
        self._check()
        self._ahead += len(text)
        self._show(text)

    def _show(self, text: str) -> None:
        if text:
            self.began_text = True
            self._on_text(text)

    def on_llm_new_token(self, *_: Any, chunk: Any = None, run_id: object, **__: Any) -> None:
        if run_id != self._run or (message := getattr(chunk, "message", None)) is None:
            return
        text = str(message.text)
        self._show(text[self._ahead :])
        self._ahead = max(0, self._ahead - len(text))
        if getattr(message, "tool_call_chunks", None):
            self._chunks.append(message)

    def watch(self, call: Callable[[], ModelResponse[Any]]) -> ModelResponse[Any]:
        token = current_watcher.set(self)
        try:
            response = call()
        finally:
            current_watcher.reset(token)
        if isinstance(message := response.result[0], AIMessage):
            self._invalidate_unsound_calls(message)
        return response

    def _invalidate_unsound_calls(self, message: AIMessage) -> None:
        """LangChain completes half a streamed call's JSON. Unstreamed, it would be an invalid call."""
        streamed = (AIMessageChunk(content="") + self._chunks).tool_call_chunks if self._chunks else []
        broken = {call["id"] for call in streamed if not _is_json(call["args"] or "{}")}
        for call in [each for each in message.tool_calls if each["id"] in broken]:
            message.tool_calls.remove(call)
            # Without the half: some servers refuse a history that holds broken JSON.
            message.invalid_tool_calls.append(invalid_tool_call(name=call["name"], args="{}", id=call["id"]))


current_watcher: ContextVar[StreamWatcher | None] = ContextVar("keepwell_stream_watcher", default=None)
register_configure_hook(current_watcher, inheritable=False)


def clip_arguments(message: AIMessage) -> None:
    """Leaves a call that is too deep just deep enough to be refused, so that it can be stored."""
    for call in message.tool_calls:
        call["args"] = clipped(call["args"], ARGUMENT_DEPTH + 1)
    message.content = clipped(message.content, ARGUMENT_DEPTH + 3)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True

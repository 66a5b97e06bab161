"""A tool call runs only from whole JSON after a normal ending. Providers report much less as a success."""

import json
import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.tracers.context import register_configure_hook

from keepwell.errors import ContextOverflow, ModelError

# LangChain's own field, then those of providers whose packages do not set it.
FINISH_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason")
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
        case "error":
            raise ModelError("The model's server failed in the middle of the reply. Send the message again.")
        case "length" | "max_tokens":
            notice = "The reply was cut off at the model's output limit. Raise provider.max_output_tokens."
        case "refusal" | "content_filter":
            notice = "The model's provider withheld some or all of the reply. Put the request another way."
        case _:
            notice = f"The reply stopped early ({reason!r:.40}). Send the message again."
    has_calls = isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls)
    if has_calls or not message.text.strip():
        raise ModelError(notice)
    return notice


class _StreamedCalls(BaseCallbackHandler):
    """Keeps tool calls as they were sent: the finished message no longer has their JSON."""

    def __init__(self) -> None:
        self.chunks: list[AIMessageChunk] = []

    def on_llm_new_token(self, *_: Any, chunk: Any = None, **__: Any) -> None:
        if getattr(getattr(chunk, "message", None), "tool_call_chunks", None):
            self.chunks.append(chunk.message)

    def broken_ids(self) -> set[str | None]:
        calls = (AIMessageChunk(content="") + self.chunks).tool_call_chunks
        return {call["id"] for call in calls if not _is_json(call["args"] or "{}")}


_listener: ContextVar[_StreamedCalls | None] = ContextVar("keepwell_streamed_calls", default=None)
register_configure_hook(_listener, inheritable=False)


class WholeToolCalls(AgentMiddleware[Any, Any]):
    """LangChain completes half a streamed call's JSON. This makes it an invalid call, as it is unstreamed."""

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        streamed = _StreamedCalls()
        token = _listener.set(streamed)
        try:
            response = handler(request)
        finally:
            _listener.reset(token)
        message = response.result[0]
        if isinstance(message, AIMessage) and (broken := streamed.broken_ids()):
            # Without the half: some servers refuse a history that holds broken JSON.
            message.invalid_tool_calls += [
                invalid_tool_call(name=call["name"], args="{}", id=call["id"])
                for call in message.tool_calls
                if call["id"] in broken
            ]
            message.tool_calls = [call for call in message.tool_calls if call["id"] not in broken]
        return response


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True

"""Marks what Anthropic should cache. Other providers cache a repeated prefix unasked."""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage

from keepwell.models.choice import is_kind
from keepwell.models.reasoning import turn_start


def with_cache(
    request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
) -> ModelResponse[Any]:
    """LangChain marks the tools, the system message and the request's end. This adds the last breakpoint
    that is allowed, before the newest message: what is recalled with that is gone by the next turn."""
    if not is_kind(request.model, "ChatAnthropic"):
        return handler(request)
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    messages = list(request.messages)
    earlier = (at for at in reversed(range(turn_start(messages))) if messages[at].text.strip())
    # A middleware that caches has its own breakpoints, which may last longer than ours.
    own = request.model_settings.get("cache_control")
    control = own or {"type": "ephemeral", "ttl": "5m"}
    if (at := next(earlier, None)) is not None:
        messages[at] = _marked(messages[at], control)
    request = request.override(messages=messages)
    if own:
        return handler(request)
    response: Any = AnthropicPromptCachingMiddleware().wrap_model_call(request, handler)
    return response  # type: ignore[no-any-return]


def _marked(message: AnyMessage, control: dict[str, str]) -> AnyMessage:
    parts = [message.content] if isinstance(message.content, str) else message.content
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in parts]
    last = max(at for at, each in enumerate(blocks) if each.get("type") == "text" and each["text"].strip())
    blocks[last] = {**blocks[last], "cache_control": control}
    return message.model_copy(update={"content": blocks})

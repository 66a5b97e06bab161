"""OpenTelemetry spans by the GenAI conventions. Nothing is sent unless the application sets up an SDK."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.errors import GraphInterrupt
from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from keepwell.records import Usage

_tracer = trace.get_tracer("keepwell")
_ROLES = {"human": "user", "ai": "assistant"}
# Where the conventions and LangChain name a provider differently.
_PROVIDERS = {
    **dict.fromkeys(("aws", "bedrock", "bedrock_converse", "anthropic_bedrock"), "aws.bedrock"),
    **dict.fromkeys(("bedrock_mantle_anthropic", "bedrock_mantle_openai"), "aws.bedrock"),
    **dict.fromkeys(("google_vertexai", "google_anthropic_vertex"), "gcp.vertex_ai"),
    "google_genai": "gcp.gemini",
    "azure_openai": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "ibm": "ibm.watsonx.ai",
    "mistralai": "mistral_ai",
    "xai": "x_ai",
}


@contextmanager
def span(operation: str, subject: str, attributes: dict[str, Any]) -> Iterator[Span]:
    current = _tracer.start_span(
        f"{operation} {subject}",
        kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation, **attributes},
    )
    outer = context.attach(trace.set_span_in_context(current))
    try:
        yield current
    except GraphInterrupt:
        raise
    except BaseException as error:
        # An exception's message can quote the user, so only its type is recorded.
        record_failure(current, type(error).__name__)
        raise
    finally:
        context.detach(outer)
        current.end()


def chat_span(provider: str, name: str) -> AbstractContextManager[Span]:
    model = name.removeprefix(f"{provider}:")
    attributes = {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": model}
    return span("chat", model, attributes)


def record_failure(current: Span, kind: str) -> None:
    current.set_attribute("error.type", kind)
    current.set_status(StatusCode.ERROR)


def record_usage(current: Span, spent: Usage) -> None:
    """On chat spans only, because dashboards add up every span of a trace."""
    current.set_attribute("gen_ai.usage.input_tokens", spent.input_tokens)
    current.set_attribute("gen_ai.usage.output_tokens", spent.output_tokens)
    current.set_attribute("gen_ai.usage.cache_read.input_tokens", spent.cached_tokens)


def as_content(messages: list[Any]) -> str:
    described = [{"role": _ROLES.get(each.type, each.type), "parts": _parts(each)} for each in messages]
    return json.dumps(described, ensure_ascii=False, default=str)


def _parts(message: BaseMessage) -> list[dict[str, Any]]:
    if isinstance(message, ToolMessage):
        return [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}]
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    return [{"type": "text", "content": message.text}] * bool(message.text) + [
        {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]}
        for call in calls
    ]

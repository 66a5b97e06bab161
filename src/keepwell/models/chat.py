"""Loads the chosen chat model, with its time-outs and retries."""

import os
from typing import Any
from urllib.parse import urlsplit

from langchain.agents.middleware import AgentMiddleware
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from keepwell.errors import ConfigError
from keepwell.models.choice import DEMO, resolve_model
from keepwell.models.demo.model import DemoModel
from keepwell.models.failures import api_key, explain_failure
from keepwell.models.json_calling.model import with_json_tools
from keepwell.models.replies import WholeToolCalls
from keepwell.settings import ProviderSettings

__all__ = ["explain_failure", "load_chat_model", "provider_middleware"]

# Seconds of silence, not of the whole reply. A reasoning model can think for over a minute.
DEFAULT_TIMEOUT = 120.0
_ADDRESS_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    "openai": ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
}


def load_chat_model(model: object, provider: ProviderSettings) -> BaseChatModel:
    chosen = resolve_model(model)
    if chosen == DEMO:
        return DemoModel()
    if isinstance(chosen, str):
        owner, _, name = chosen.partition(":")
        if owner == "ollama":
            from keepwell.models.ollama import load_ollama

            return load_ollama(name, provider)
        chosen = _connect(owner, name, provider)
    return with_json_tools(chosen) if provider.tool_calling == "json" else chosen


def _connect(owner: str, name: str, provider: ProviderSettings) -> BaseChatModel:
    """Both client libraries back off on 429 and 5xx themselves, and obey Retry-After."""
    address = _address(owner, provider)
    key = api_key(owner, provider)
    if not key and not (owner == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN")):
        if address is None:
            raise ConfigError(
                f"There is no API key for {owner}. Set {owner.upper()}_API_KEY, or use the model demo."
            )
        key = "none"  # The clients insist on a key, and most local servers ignore it.
    given = {"base_url": address, "api_key": key}
    options: dict[str, Any] = {option: value for option, value in given.items() if value}
    model: BaseChatModel = init_chat_model(
        name,
        model_provider=owner,
        timeout=provider.timeout or DEFAULT_TIMEOUT,
        max_retries=provider.retries,
        max_tokens=provider.max_output_tokens,
        # Even when nobody watches, so that a long reply is not timed out and paid for again.
        streaming=True,
        # With a base URL both default to off: no usage, and half a reply taken for a whole one.
        stream_usage=True,
        require_finish_signal=True,
        **options,
    )
    return model


def _address(owner: str, provider: ProviderSettings) -> str | None:
    places = {"provider.base_url": provider.base_url}
    places |= {variable: os.environ.get(variable) for variable in _ADDRESS_VARIABLES[owner]}
    for place, address in places.items():
        if not address:
            continue
        if not _is_url(address.strip()):
            raise ConfigError(f"{place} is not a web address. Give one such as http://localhost:8000/v1.")
        address = address.strip().rstrip("/").removesuffix("/chat/completions")
        # Anthropic's client adds /v1/messages itself.
        return address.removesuffix("/v1/messages").removesuffix("/v1") if owner == "anthropic" else address
    return None


def _is_url(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def provider_middleware(chat_model: BaseChatModel) -> list[AgentMiddleware[Any, Any]]:
    middleware: list[AgentMiddleware[Any, Any]] = [WholeToolCalls()]
    # By name, so that other providers' users do not pay for importing Anthropic's client.
    if any(kind.__name__ == "ChatAnthropic" for kind in type(chat_model).__mro__):
        from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

        middleware.append(AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore"))
    return middleware

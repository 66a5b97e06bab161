"""Loads a model that Ollama serves, so that no input is cut unseen and each failure names its fix."""

import os
from typing import Any

import httpx
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from ollama import Client, ResponseError

from keepwell.errors import ConfigError
from keepwell.models.failures import never_show
from keepwell.models.json_calling.model import with_json_tools
from keepwell.models.ollama.transport import OllamaTransport
from keepwell.settings import ProviderSettings

# A CPU loads the model and reads the whole prompt before the first byte comes back.
DEFAULT_TIMEOUT = 600.0
_CONNECT_TIMEOUT = 10.0


def load_ollama(name: str, provider: ProviderSettings) -> BaseChatModel:
    """Asks the server what the model can do, so a wrong address or name fails here."""
    timeout = provider.timeout or DEFAULT_TIMEOUT
    key = (
        provider.api_key.get_secret_value() if provider.api_key else os.environ.get("OLLAMA_API_KEY", "")
    ).strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("Ollama's API key holds a character that no key has. Paste it again, by itself.")
    never_show(key)
    connection: dict[str, Any] = {
        "timeout": httpx.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT)),
        "headers": {"Authorization": f"Bearer {key}"} if key else {},
        "transport": OllamaTransport(name, provider),
    }
    capabilities, longest = _describe(name, provider.base_url, connection)
    if "completion" not in capabilities:
        raise ConfigError(f"Ollama's {name} is not a chat model. Choose another from `ollama list`.")
    has_tools = "tools" in capabilities
    if provider.tool_calling == "native" and not has_tools:
        raise ConfigError(
            f'Ollama\'s {name} has no native tool calling. Set provider.tool_calling to "auto".'
        )
    model = init_chat_model(
        name,
        model_provider="ollama",
        base_url=provider.base_url,
        num_ctx=min(provider.context_length, longest or provider.context_length),
        num_predict=provider.max_output_tokens,
        client_kwargs=connection,
    )
    return model if has_tools and provider.tool_calling != "json" else with_json_tools(model)


def _describe(name: str, base_url: str | None, connection: dict[str, Any]) -> tuple[list[str], int | None]:
    """The model's capabilities, and the longest context that it was trained for."""
    setting = "provider.base_url" if base_url or not os.environ.get("OLLAMA_HOST") else "OLLAMA_HOST"
    try:
        shown = Client(base_url, **connection).show(name)
    except (ValueError, TypeError, ResponseError, httpx.HTTPError, httpx.InvalidURL):
        raise ConfigError(
            f"{setting} is not the address of an Ollama server. Give one such as http://localhost:11434."
        ) from None
    facts = shown.modelinfo or {}
    longest = facts.get(f"{facts.get('general.architecture')}.context_length")
    return shown.capabilities or ["completion"], longest

"""Loads the chosen chat model, with its time-outs, retries and limits."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from keepwell.context import notices
from keepwell.errors import ConfigError
from keepwell.models.choice import DEMO, is_kind, model_name, provider_of, resolve_model
from keepwell.models.context import Limits
from keepwell.models.demo.model import DemoModel
from keepwell.models.failures import api_key, explain_failure, explain_setup
from keepwell.models.json_calling.model import with_json_tools
from keepwell.models.merging import merge_streams
from keepwell.settings import ProviderSettings, Settings

__all__ = ["Model", "explain_failure", "load_chat_model", "load_fallback", "load_helper", "load_model"]

# Seconds of silence, not of the whole reply. A reasoning model can think for over a minute.
DEFAULT_TIMEOUT = 120.0
_ADDRESS_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    "openai": ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
}
# For Claude models that have no effort levels.
_THINKING_BUDGETS = {"low": 2_000, "medium": 8_000, "high": 16_000}


@dataclass(frozen=True)
class Model:
    chat: BaseChatModel
    name: str
    provider: str
    limits: Limits
    # Open models write calls that are nearly right, and Ollama or a server of one's own passes them on.
    needs_repair: bool

    @classmethod
    def of(
        cls, chat: BaseChatModel, chosen: object = None, provider: ProviderSettings | None = None
    ) -> "Model":
        chosen, provider = chosen or chat, provider or ProviderSettings()
        owner = provider_of(chosen)
        is_own = owner == "ollama" or bool(provider.base_url or getattr(chat, "openai_api_base", None))
        limits = Limits.of(chat, provider, local=owner == "ollama" and isinstance(chosen, str))
        return cls(chat, model_name(chosen), owner, limits, is_own and not is_kind(chat, "JsonToolModel"))


def load_model(model: object, provider: ProviderSettings) -> Model:
    return Model.of(load_chat_model(model, provider), resolve_model(model), provider)


def load_helper(model: object, settings: Settings) -> Model:
    """A model for summaries or extraction. Options are for one provider's class."""
    main, provider = resolve_model(settings.model), settings.provider
    if provider_of(model) == provider_of(main):
        return load_model(model, provider)
    # With an address, both models go to the server that the key is for.
    is_mains_key = isinstance(main, str) and main != DEMO and not provider.base_url
    return load_model(model, _less(provider, "options", *["api_key"] * is_mains_key))


def load_fallback(settings: Settings) -> Model | None:
    """Another provider is never sent the main one's key."""
    if settings.fallback_model is None:
        return None
    same = provider_of(settings.fallback_model) == provider_of(settings.model)
    own = () if same else ("base_url", "api_key", "options", "context_length", "tool_calling")
    return load_model(settings.fallback_model, _less(settings.provider, *own))


def _less(provider: ProviderSettings, *names: str) -> ProviderSettings:
    return ProviderSettings(**provider.model_dump(exclude_unset=True, exclude=set(names)))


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
        _drop_own_spans(chosen)
        merge_streams(chosen)
    if is_kind(chosen, "BaseChatOpenAI"):
        from keepwell.models.openai import without_storage

        chosen = without_storage(cast(Any, chosen))
    return with_json_tools(chosen) if provider.tool_calling == "json" else chosen


def _connect(owner: str, name: str, provider: ProviderSettings) -> BaseChatModel:
    """The client libraries back off on 429 and 5xx themselves, and obey Retry-After."""
    create: Any = partial(init_chat_model, model_provider=owner)
    if owner == "openai":
        from keepwell.models.openai import CompatibleChatOpenAI

        create = CompatibleChatOpenAI
    given = _credentials(owner, provider) | provider.options
    try:
        # Only a model can say what it is able to do, and which keywords its class takes.
        plain = create(model=name, **given)
        if provider.reasoning == "off" and _always_reasons(plain):
            notices.warning(f'{owner}:{name} always reasons, so provider.reasoning is taken as "low".')
            provider = provider.model_copy(update={"reasoning": "low"})
        fields = type(plain).model_fields
        known = {*fields, *(field.alias for field in fields.values())}
        tuning = {option: value for option, value in _tuning(plain, provider).items() if option in known}
        if provider.reasoning and not tuning.keys() & {"thinking", "reasoning_effort"}:
            notices.warning(f"{owner}:{name} takes no provider.reasoning. Use provider.options.")
        return cast(BaseChatModel, create(model=name, **tuning | given))
    except ImportError as error:
        module = getattr(error.__cause__, "name", None) or error.name or f"langchain_{owner}"
        package = module.partition(".")[0].replace("_", "-")
        raise ConfigError(f"{owner}:{name} needs another package. Run: pip install {package}") from None
    except Exception as error:  # noqa: BLE001 - each provider's package raises its own kinds
        raise explain_setup(error, f"{owner}:{name}") from None


def _drop_own_spans(model: BaseChatModel) -> None:
    """Anthropic's client traces each request unasked, so a trace would count its tokens twice."""
    if is_kind(model, "ChatAnthropic") and not os.environ.get("ANTHROPIC_OPEN_TELEMETRY"):
        client = cast(Any, model)._client
        if hasattr(client, "open_telemetry"):
            vars(model)["_client"] = client.with_options(open_telemetry=False)


def _credentials(owner: str, provider: ProviderSettings) -> dict[str, Any]:
    address, key = _address(owner, provider), api_key(owner, provider)
    has_token = owner == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN")
    if owner in _ADDRESS_VARIABLES and not key and not has_token:
        if address is None:
            raise ConfigError(
                f"There is no API key for {owner}. Set {owner.upper()}_API_KEY, or use the model demo."
            )
        key = "none"  # The clients insist on a key, and most local servers ignore it.
    given = {"azure_endpoint" if owner == "azure_openai" else "base_url": address, "api_key": key}
    return {option: value for option, value in given.items() if value}


def _tuning(model: BaseChatModel, provider: ProviderSettings) -> dict[str, Any]:
    output = Limits.of(model, provider).output
    options: dict[str, Any] = {
        "timeout": provider.timeout or DEFAULT_TIMEOUT,
        "max_retries": provider.retries,
        "max_tokens": output,
        **_reasoning(model, provider, output),
    }
    if is_kind(model, "ChatAnthropic") or is_kind(model, "BaseChatOpenAI"):
        # Even when nobody watches, so that a long reply is not timed out and paid for again.
        # With a base URL the other two default to off: no usage, and half a reply taken for a whole one.
        options |= {"streaming": True, "stream_usage": True, "require_finish_signal": True}
    if provider.temperature is not None:
        thinks = "thinking" in options and provider.reasoning != "off"
        if thinks or (model.profile or {}).get("temperature") is False:
            notices.warning(f"{model_name(model)} takes no temperature, so provider.temperature is not sent.")
        else:
            options["temperature"] = provider.temperature
    return options


def _always_reasons(model: BaseChatModel) -> bool:
    if is_kind(model, "ChatAnthropic"):
        # Its profile does not say, but its class refuses to build the request.
        silent: Any = model.model_copy(update={"thinking": {"type": "disabled"}})
        try:
            silent._get_request_payload("Hi")
        except ValueError:
            return True
        return False
    levels = (model.profile or {}).get("reasoning_effort_levels")
    return is_kind(model, "BaseChatOpenAI") and bool(levels and "none" not in levels)


def _reasoning(model: BaseChatModel, provider: ProviderSettings, output: int) -> dict[str, Any]:
    level, profile = provider.reasoning, model.profile or {}
    if level is None or profile.get("reasoning_output") is False:
        return {}
    if not is_kind(model, "ChatAnthropic"):
        return {"reasoning_effort": "none" if level == "off" else level}
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    # The effort level "max" came with adaptive thinking.
    if not profile or "max" in profile.get("reasoning_effort_levels", ()):
        return {"thinking": {"type": "adaptive"}, "reasoning_effort": level}
    return {
        "thinking": {
            "type": "enabled",
            "budget_tokens": max(min(_THINKING_BUDGETS[level], output // 2), 1024),
        }
    }


def _address(owner: str, provider: ProviderSettings) -> str | None:
    places = {"provider.base_url": provider.base_url}
    places |= {variable: os.environ.get(variable) for variable in _ADDRESS_VARIABLES.get(owner, ())}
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

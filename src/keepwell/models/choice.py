"""Which chat model a setting means. Commands that need no model use this, so it imports no LangChain."""

import os
from typing import TYPE_CHECKING, cast

from keepwell.errors import ConfigError, suggest

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

DEMO = "demo"
DEFAULT_MODEL = "anthropic:claude-sonnet-4-6"
# Those of `init_chat_model`.
PROVIDERS = (
    *("anthropic", "anthropic_bedrock", "azure_ai", "azure_openai", "baseten", "bedrock", "bedrock_converse"),
    *("bedrock_mantle_anthropic", "bedrock_mantle_openai", "cohere", "deepseek", "fireworks"),
    *(
        "google_anthropic_vertex",
        "google_genai",
        "google_vertexai",
        "groq",
        "huggingface",
        "ibm",
        "langsmith",
    ),
    *("litellm", "meta", "mistralai", "nvidia", "ollama", "openai", "openrouter", "perplexity", "together"),
    *("upstage", "xai"),
)
DEMO_NOTICE = (
    "This is the demo model: fixed rules, not a language model. For a real one, set ANTHROPIC_API_KEY, "
    "or choose a model such as openai:NAME or ollama:NAME (--model, or model in keepwell.toml)."
)


def resolve_model(model: object) -> "str | BaseChatModel":
    """`demo`, `provider:name` or a chat model. None means the default."""
    if model is None:
        return DEFAULT_MODEL if os.environ.get("ANTHROPIC_API_KEY", "").strip() else DEMO
    if isinstance(model, str):
        return _checked_name(model.strip())
    if not hasattr(model, "bind_tools"):
        raise ConfigError(
            f'The model cannot be a {type(model).__name__}. Give "provider:name" or a LangChain chat model.'
        )
    return cast("BaseChatModel", model)


def model_name(model: object) -> str:
    """What to call the model in a message, a report or a trace."""
    model = resolve_model(model)
    if isinstance(model, str):
        return model
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str) and name), type(model).__name__)


def provider_of(model: object) -> str:
    """As `init_chat_model` names it. For an object, it is read from the package of its class."""
    model = resolve_model(model)
    if isinstance(model, str):
        return model.partition(":")[0]
    if is_kind(model, "AzureChatOpenAI"):
        return "azure_openai"
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    partners = (each for each in packages if each.startswith("langchain_") and each != "langchain_core")
    return next(partners, packages[0]).removeprefix("langchain_")


def is_kind(model: object, class_name: str) -> bool:
    """By name, so that nobody pays for importing a client that they do not use."""
    return any(kind.__name__ == class_name for kind in type(model).__mro__)


def _checked_name(model: str) -> str:
    if model.lower() == DEMO:
        return DEMO
    provider, colon, name = (part.strip() for part in model.partition(":"))
    if (known := provider.lower().replace("-", "_")) in PROVIDERS:
        if not name:
            raise ConfigError(f"The model {model!r} names only a provider. Write {known}:NAME.")
        return f"{known}:{name}"
    if colon:
        raise ConfigError(f"Unknown model provider {provider!r} in {model!r}. {suggest(provider, PROVIDERS)}")
    for prefix, owner in (("claude", "anthropic"), ("gpt", "openai")):
        if model.startswith(prefix):
            raise ConfigError(f"Unknown model {model!r}. Put its provider first: {owner}:{model}")
    raise ConfigError(f"Unknown model {model!r}. Use PROVIDER:NAME, such as openai:NAME, or demo.")

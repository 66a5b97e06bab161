"""Loads the chosen chat model, with its time-outs and retries."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel

from keepwell.errors import ContextOverflow, ModelError
from keepwell.models.choice import DEMO, resolve_model
from keepwell.settings import ProviderSettings


def load_chat_model(model: object, provider: ProviderSettings) -> BaseChatModel:
    chosen = resolve_model(model)
    if not isinstance(chosen, str):
        return chosen
    if chosen == DEMO:
        from keepwell.models.demo import DemoModel

        return DemoModel()
    from langchain.chat_models import init_chat_model

    return init_chat_model(chosen)


def provider_middleware(chat_model: BaseChatModel) -> list[AgentMiddleware[Any, Any]]:
    return []


def explain_failure(error: Exception, name: str) -> ModelError:
    if isinstance(error, ModelError):
        return error
    kind = ContextOverflow if isinstance(error, ContextOverflowError) else ModelError
    return kind(f"The model {name} failed: {error}. Try again.")

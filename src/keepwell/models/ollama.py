"""Loads a model that Ollama serves, so that no input is cut unseen and each failure names its fix.

The transport adds what Ollama's client lacks: retries, `truncate`, and a check that a reply is whole.
"""

import asyncio
import json
import os
import re
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from ollama import Client, ResponseError

from keepwell.errors import ConfigError, ContextOverflow, ModelError
from keepwell.models.failures import api_key, explain_setup, is_overflow, redacted
from keepwell.models.json_calling.model import with_json_tools
from keepwell.settings import ProviderSettings

# A CPU loads the model and reads the whole prompt before the first byte comes back.
DEFAULT_TIMEOUT = 600.0
_CONNECT_TIMEOUT = 10.0
# Below this many parameters, the models that were measured choose tools better in JSON than natively.
_SMALL_MODEL = 4e9
# Ollama's own default of 0.8 makes the choice of tool a matter of luck. At 0, thinking models can loop.
_TOOL_TEMPERATURE = 0.2
_DONE = re.compile(rb'"done": ?true')
_LONGEST_PAUSE = 30.0
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)


def load_ollama(name: str, provider: ProviderSettings) -> BaseChatModel:
    """Asks the server what the model can do, so a wrong address or name fails here."""
    timeout = provider.timeout or DEFAULT_TIMEOUT
    key = api_key("ollama", provider)
    connection: dict[str, Any] = {
        "timeout": httpx.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT)),
        "headers": {"Authorization": f"Bearer {key}"} if key else {},
        "transport": _Transport(name, provider),
    }
    capabilities, longest, parameters = _describe(name, provider.base_url, connection)
    if "completion" not in capabilities:
        raise ConfigError(f"Ollama's {name} is not a chat model. Choose another from `ollama list`.")
    has_tools = "tools" in capabilities
    if provider.tool_calling == "native" and not has_tools:
        raise ConfigError(
            f'Ollama\'s {name} has no native tool calling. Set provider.tool_calling to "auto".'
        )
    context = min(provider.context_length, longest or provider.context_length)
    is_small = provider.tool_calling == "auto" and 0 < parameters < _SMALL_MODEL
    in_json = not has_tools or is_small or provider.tool_calling == "json"
    options: dict[str, Any] = {
        "num_ctx": context,
        "num_predict": provider.max_output_tokens,
        "profile": {"max_input_tokens": context},
        "temperature": provider.temperature,
        "reasoning": False if provider.reasoning == "off" else provider.reasoning,
    }
    if provider.temperature is None and not in_json:
        options["temperature"] = _TOOL_TEMPERATURE
    options |= {"base_url": provider.base_url, **provider.options}
    try:
        options["client_kwargs"] = connection | options.get("client_kwargs", {})
        model = init_chat_model(name, model_provider="ollama", **options)
    except (TypeError, ValueError) as error:
        raise explain_setup(error, f"ollama:{name}") from None
    return with_json_tools(model) if in_json else model


def _describe(
    name: str, base_url: str | None, connection: dict[str, Any]
) -> tuple[list[str], int | None, int]:
    """The model's capabilities, the longest context that it was trained for, and its parameters or 0."""
    setting = "provider.base_url" if base_url or not os.environ.get("OLLAMA_HOST") else "OLLAMA_HOST"
    try:
        shown = Client(base_url, **connection).show(name)
    except (ValueError, TypeError, ResponseError, httpx.HTTPError, httpx.InvalidURL):
        raise ConfigError(
            f"{setting} is not the address of an Ollama server. Give one such as http://localhost:11434."
        ) from None
    facts = shown.modelinfo or {}
    longest = facts.get(f"{facts.get('general.architecture')}.context_length")
    return shown.capabilities or ["completion"], longest, facts.get("general.parameter_count") or 0


class _Transport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, name: str, provider: ProviderSettings) -> None:
        self._name = name
        self._provider = provider
        self._network = httpx.HTTPTransport()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not request.url.path.endswith("/api/chat"):
            return self._send_with_retries(request)
        response = self._send_with_retries(_never_cut(request))
        if not response.is_success:
            return response  # A redirect, which the client follows.
        return httpx.Response(response.status_code, stream=_WholeReply(response, self._name))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await asyncio.to_thread(self.handle_request, request)

    def close(self) -> None:
        self._network.close()

    def _send_with_retries(self, request: httpx.Request) -> httpx.Response:
        attempt = 0
        while (response := self._send(request)).is_error:
            response.read()
            if response.status_code not in _TRANSIENT_STATUSES or attempt == self._provider.retries:
                raise self._explain(response, request)
            asked = response.headers.get("Retry-After", "")
            time.sleep(min(float(asked) if asked.isdecimal() else 0.5 * 2**attempt, _LONGEST_PAUSE))
            attempt += 1
        return response

    def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            return self._network.handle_request(request)
        except httpx.ReadTimeout:
            raise ModelError(
                f"Ollama did not answer within {request.extensions['timeout']['read']:g} seconds. "
                "Raise provider.timeout, or use a smaller model."
            ) from None
        except httpx.TransportError:
            raise ModelError(
                f"Cannot reach Ollama at {_address(request)}. Start it with `ollama serve`, "
                "or give its address in OLLAMA_HOST or provider.base_url."
            ) from None

    def _explain(self, response: httpx.Response, request: httpx.Request) -> ModelError:
        status, address = response.status_code, _address(request)
        try:
            reason = redacted(str(response.json()["error"]))
        except (ValueError, KeyError, TypeError):
            reason = ""
        if status == 400 and is_overflow(reason):
            return ContextOverflow(
                f"The conversation is longer than Ollama's {self._name} can read. Shorten it, or raise "
                f"provider.context_length (now {self._provider.context_length:,}) if the model allows."
            )
        if status == 404 and reason and request.url.path.startswith("/api/"):
            return ModelError(f"Ollama has no model {self._name}. Run: ollama pull {self._name}")
        if status in (404, 405):
            return ModelError(
                f"{address} does not serve {self._name} as Ollama does. "
                "Give its address with no path, and check `ollama list`."
            )
        if status in (401, 403):
            return ModelError(f"Ollama at {address} refused the request. Check provider.api_key.")
        if status == 429:
            return ModelError(
                f"The rate limit at {address} was reached. Wait a minute, or raise provider.retries."
            )
        return ModelError(f"Ollama answered {status}: {reason or 'no reason given'}. Check its log.")


class _WholeReply(httpx.SyncByteStream, httpx.AsyncByteStream):
    """The client takes a stream that stops early for a finished reply."""

    def __init__(self, response: httpx.Response, name: str) -> None:
        self._response = response
        self._name = name

    def __iter__(self) -> Iterator[bytes]:
        received = bytearray()
        for data in self._response.iter_bytes():
            received += data
            yield data
        if not _DONE.search(received):
            raise ModelError(
                f"The connection to ollama:{self._name} ended before the reply did. Send the message again."
            )

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pieces = iter(self)
        while (data := await asyncio.to_thread(next, pieces, None)) is not None:
            yield data

    def close(self) -> None:
        self._response.close()

    async def aclose(self) -> None:
        self.close()


def _never_cut(request: httpx.Request) -> httpx.Request:
    """By default Ollama drops what does not fit the context, and answers as if it had read it all."""
    body = json.loads(request.read()) | {"truncate": False, "shift": False}
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return httpx.Request("POST", request.url, headers=headers, json=body, extensions=request.extensions)


def _address(request: httpx.Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc.decode()}"

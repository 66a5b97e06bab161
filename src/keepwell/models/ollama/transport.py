"""What Ollama's client lacks, added beneath it: retries, `truncate`, and a check that a reply is whole."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Iterator

import httpx

from keepwell.errors import ContextOverflow, ModelError
from keepwell.models.failures import redacted
from keepwell.settings import ProviderSettings

_DONE = re.compile(rb'"done": ?true')
_LONGEST_PAUSE = 30.0
_WORTH_RETRYING = (429, 500, 502, 503, 504)


class OllamaTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, name: str, provider: ProviderSettings) -> None:
        self._name = name
        self._provider = provider
        self._network = httpx.HTTPTransport()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not request.url.path.endswith("/api/chat"):
            return self._send_patiently(request)
        response = self._send_patiently(_never_cut(request))
        if not response.is_success:
            return response  # A redirect, which the client follows.
        return httpx.Response(response.status_code, stream=_WholeReply(response, self._name))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await asyncio.to_thread(self.handle_request, request)

    def close(self) -> None:
        self._network.close()

    def _send_patiently(self, request: httpx.Request) -> httpx.Response:
        attempt = 0
        while (response := self._send(request)).is_error:
            response.read()
            if response.status_code not in _WORTH_RETRYING or attempt == self._provider.retries:
                raise self._explain(response, _address(request))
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

    def _explain(self, response: httpx.Response, address: str) -> ModelError:
        status = response.status_code
        try:
            reason = redacted(str(response.json()["error"]))
        except (ValueError, KeyError, TypeError):
            reason = ""
        if status == 400 and "exceeds" in reason and "context" in reason:
            return ContextOverflow(
                f"The conversation is longer than Ollama's {self._name} can read. Shorten it, or raise "
                f"provider.context_length (now {self._provider.context_length:,}) if the model allows."
            )
        if status == 404 and "model" in reason:
            return ModelError(f"Ollama has no model {self._name}. Run: ollama pull {self._name}")
        if status in (404, 405):
            return ModelError(f"{address} does not answer as Ollama does. Give its address with no path.")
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

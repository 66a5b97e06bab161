"""Turns whatever a model's client library raised into one line with the cause and the fix."""

import re
from typing import Any

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError

from keepwell.errors import ContextOverflow, ModelError
from keepwell.language.secrets import redact

# Each compatible server has its own words for it, and some send them with status 200 or 500.
_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window|limit)|prompt is too long|too many tokens|input token count",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
_LONGEST_REASON = 300
_keys: set[str] = set()


def never_show(key: str) -> None:
    """A server may quote the key in its error, and a private server's keys follow no known pattern."""
    if len(key) >= 8:  # Shorter ones are placeholders, and would be found inside ordinary words.
        _keys.add(key)


def explain_failure(error: Exception, name: str) -> ModelError:
    if isinstance(error, ModelError):
        return error
    status = getattr(error, "status_code", None)
    # A rate limit can also speak of too many tokens.
    overflow = status != 429 and _OVERFLOW.search(str(error))
    if isinstance(error, ContextOverflowError) or status == 413 or overflow:
        return ContextOverflow(
            f"The conversation is longer than {name} can read. Send less, start a new thread, "
            "or lower threads.summarize_tokens."
        )
    if isinstance(status, int) and status >= 400:
        return ModelError(_refused(error, status, name))
    return ModelError(_broke(error, name))


def _refused(error: Exception, status: int, name: str) -> str:
    owner = name.partition(":")[0]
    key = f"{owner.upper()}_API_KEY or provider.api_key" if owner in ("anthropic", "openai") else "the key"
    if status == 401:
        # The server's own words often quote part of the key.
        return f"The API key for {name} was refused. Check {key}."
    if status == 403:
        return f"Access to {name} was denied: {_reason(error)}. Check what {key} is allowed to use."
    if status == 402 or _NO_CREDIT.search(str(error)):
        return f"The account for {name} has no credit left. Add some with the provider."
    if status in (404, 405):
        return (
            f"There is no model {name}{_server(error)}. Check the model's name, "
            "and provider.base_url if you set it (for openai: it usually ends in /v1)."
        )
    if status == 429:
        return f"The rate limit for {name} was reached. Wait a minute, or raise provider.retries."
    if status >= 500:
        return f"The server for {name} failed ({status}): {_reason(error)}. Try again shortly."
    return f"{name} refused the request ({status}): {_reason(error)}. Check the model and provider settings."


def _broke(error: Exception, name: str) -> str:
    # By class name: the clients use two HTTP libraries, and wrap their errors only before the first byte.
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if kinds & {"ConnectError", "ConnectTimeout", "ProxyError"}:
        if "CERTIFICATE_VERIFY" in str(causes[-1]):
            return f"Cannot verify the certificate{_server(error)}. Set SSL_CERT_FILE to its authority."
        return f"Cannot reach {name}{_server(error)}. Check the network, the server and provider.base_url."
    if kinds & {"TimeoutException", "ModelTimeoutError", "TimeoutError"}:
        return f"{name} did not answer in time. Try again, or raise provider.timeout."
    if isinstance(error, IncompleteStreamError) or kinds & {"TransportError", "ModelConnectionError"}:
        return f"The connection to {name} ended before the reply did. Send the message again."
    if "No generation" in str(error) or "JSONDecodeError" in kinds:
        return f"The server for {name} sent no readable reply. Try again, and check provider.base_url."
    return f"The model {name} failed: {_reason(error)}. Try again."


def _server(error: Exception) -> str:
    """Host and port only: the rest of an address can hold a password."""
    try:
        return f" at {error.request.url.netloc.decode()}"  # type: ignore[attr-defined]
    except (AttributeError, RuntimeError):  # httpx raises the second for an error with no request.
        return ""


def _reason(error: Exception) -> str:
    said: Any = getattr(error, "body", None) or str(error) or type(error).__name__
    while isinstance(said, dict):
        said = said.get("error") or said.get("message") or said.get("detail") or str(said)
    return redacted(str(said))


def redacted(text: str) -> str:
    """A server's own words, as part of one line with no secret in it."""
    for key in tuple(_keys):
        text = text.replace(key, "[redacted]")
    if text.lstrip().startswith("<"):
        text = re.sub(r"<[^<>]*>", " ", text)  # A proxy's error page.
    return " ".join(redact(text[:5000]).split())[:_LONGEST_REASON].rstrip(".")

"""Turns whatever a model's client library raised into one line with the cause and the fix."""

import os
import re
import ssl
from typing import Any

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError
from pydantic import ValidationError

from keepwell.errors import ConfigError, ContextOverflow, ModelError
from keepwell.language.secrets import redact
from keepwell.settings import ProviderSettings

_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window|limit)|prompt is too long|too many tokens|input token count",
    re.IGNORECASE,
)
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_TRANSIENT_TYPES = ("overloaded_error", "api_error", "server_error", "rate_limit_error")
_LONGEST_REASON = 300
_keys: set[str] = set()


class Declined(ModelError):
    """The provider refused the conversation's content, and would refuse it again."""

    _public = "The model's provider refused that message. Put it another way."


def api_key(owner: str, provider: ProviderSettings) -> str:
    """The provider's key, or "". It is kept out of every error message from then on."""
    variable = f"{owner.upper()}_API_KEY"
    place = "provider.api_key" if provider.api_key else variable
    key = (provider.api_key.get_secret_value() if provider.api_key else os.environ.get(variable, "")).strip()
    # The HTTP library's complaint about such a key would quote it.
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{place} holds a character that no key has. Paste the key again, by itself.")
    if len(key) >= 8:  # Shorter ones are placeholders, and would be found inside ordinary words.
        _keys.add(key)
    return key


def is_overflow(reason: str) -> bool:
    """Ollama, vLLM and others give an overflow no code of its own, so only here is the wording read."""
    return _OVERFLOW.search(reason) is not None


def explain_setup(error: Exception, name: str) -> ConfigError:
    # Pydantic's text quotes the input, key and all.
    problem = error.errors()[0] if isinstance(error, ValidationError) else None
    cause = " ".join([*map(str, problem["loc"]), problem["msg"]]) if problem else str(error)
    return ConfigError(f"Cannot set up {name}: {redacted(cause)}. Check its variables and provider.options.")


def explain_failure(error: Exception, name: str) -> ModelError:
    if isinstance(error, ModelError):
        return error
    status, code = getattr(error, "status_code", None), _field(error, "code")
    if code in _FILTER_CODES:
        return Declined(f"The content filter of {name} refused the request. Put it another way.")
    if status == 413 and code == "rate_limit_exceeded":  # Groq's.
        return ModelError(
            f"The request is over the rate limit of tokens a minute for {name}. Wait a minute, "
            "lower provider.max_output_tokens, or raise the account's limit."
        )
    # A rate limit can also speak of too many tokens.
    overflow = status != 429 and is_overflow(str(error))
    if isinstance(error, ContextOverflowError) or status == 413 or overflow:
        return ContextOverflow(
            f"The conversation is longer than {name} can read. Send less, start a new thread, "
            "or lower threads.summarize_tokens."
        )
    if isinstance(status, int) and status >= 400:
        return ModelError(_explain_status(error, status, name))
    return ModelError(_explain_exception(error, name))


def is_transient_in_stream(error: BaseException | None) -> bool:
    """A server's failure after it had answered 200, which the client libraries do not try again."""
    in_stream = getattr(error, "status_code", 200) == 200
    return in_stream and _field(error, "type") in _TRANSIENT_TYPES and not is_overflow(str(error))


def _field(error: BaseException | None, name: str) -> object:
    body = getattr(error, "body", None)
    while isinstance(body, dict) and isinstance(body.get("error"), dict):
        body = body["error"]
    return body.get(name) if isinstance(body, dict) else None


def _explain_status(error: Exception, status: int, name: str) -> str:
    owner = name.partition(":")[0]
    key = f"{owner.upper()}_API_KEY or provider.api_key" if owner in ("anthropic", "openai") else "the key"
    if status == 401:
        # The server's own words often quote part of the key.
        return f"The API key for {name} was refused. Check {key}."
    if status == 403:
        return f"Access to {name} was denied: {_reason(error)}. Check what {key} is allowed to use."
    if status == 402 or _field(error, "code") == "insufficient_quota":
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


def _explain_exception(error: Exception, name: str) -> str:
    # By class name: the clients use two HTTP libraries, and wrap their errors only before the first byte.
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if kinds & {"ConnectError", "ConnectTimeout", "ProxyError"}:
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
            return f"Cannot verify the certificate{_server(error)}. Set SSL_CERT_FILE to its authority."
        return f"Cannot reach {name}{_server(error)}. Check the network, the server and provider.base_url."
    if kinds & {"TimeoutException", "ModelTimeoutError", "TimeoutError"}:
        return f"{name} did not answer in time. Try again, or raise provider.timeout."
    if isinstance(error, IncompleteStreamError) or kinds & {"TransportError", "ModelConnectionError"}:
        return f"The connection to {name} ended before the reply did. Send the message again."
    if "JSONDecodeError" in kinds:
        return f"The server for {name} sent no readable reply. Try again, and check provider.base_url."
    return f"The model {name} failed: {_reason(error)}. Try again, and check the provider settings."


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

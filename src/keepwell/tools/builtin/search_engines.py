"""Asks SearXNG, Brave or ddgs, and says which of their failures are worth another try."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import httpx

from keepwell.errors import ConfigError, ToolError, missing_extra
from keepwell.settings import WebSearchSettings

BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
_BRAVE_WORDS = 50
_TIMEOUT = 10
_LONGEST_WAIT = 10
_REPLY_BYTES = 5 * 2**20
_GO_ON = "Answer without the web, and say so."


class Page(NamedTuple):
    title: str
    url: str
    extract: str


def provider_for(settings: WebSearchSettings) -> Callable[[str], list[Page]]:
    if settings.url and not re.fullmatch(r"https?://[^\s/]+\S*", settings.url):
        raise ConfigError("The setting 'web_search.url' is not a URL. Start it with https:// or http://.")
    if settings.provider == "searxng":
        if not settings.url:
            raise ConfigError(
                "SearXNG needs the setting 'web_search.url'. Give the address of your instance."
            )
        return partial(_searxng, settings.url.rstrip("/").removesuffix("/search") + "/search")
    if settings.provider == "brave":
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not re.fullmatch(r"[!-~]+", key):
            raise ConfigError("Brave needs an API key, in ASCII. Set KEEPWELL_WEB_SEARCH__API_KEY.")
        return partial(_brave, settings.url or BRAVE_URL, key, settings.results)
    if settings.url:
        raise ConfigError("ddgs chooses its own search engines. Remove the setting 'web_search.url'.")
    if find_spec("ddgs") is None:
        raise missing_extra("Web search through ddgs", "ddgs")
    return partial(_ddgs, settings.results)


def _searxng(url: str, query: str) -> list[Page]:
    # A leading ! or : makes a word a command to SearXNG, and "!!" redirects to another site.
    words = re.sub(r"(?<!\S)[!:]+", "", query).strip()
    if not words:
        return []
    reply, body = _get("SearXNG", url, {}, q=words, format="json")
    if reply.status_code == 403:
        raise ToolError(
            f"SearXNG refused to answer in JSON. The operator must add json to search.formats there. {_GO_ON}"
        )
    _require_success("SearXNG", reply, body)
    pages = _pages(body.get("results"), url="url", extract="content")
    if not pages and body.get("unresponsive_engines"):
        raise ToolError(
            f"SearXNG found nothing, but some of its engines did not answer. {_GO_ON}", transient=True
        )
    return pages


def _brave(url: str, key: str, count: int, query: str) -> list[Page]:
    words = " ".join(query.split()[:_BRAVE_WORDS])
    headers = {"X-Subscription-Token": key}
    reply, body = _get("Brave", url, headers, q=words, count=str(count), text_decorations="false")
    # A wrong key is answered with 422, like a wrong parameter.
    error = body.get("error")
    code = error.get("code") if isinstance(error, dict) else None
    if reply.status_code in (401, 403) or str(code).startswith("SUBSCRIPTION_TOKEN"):
        raise ToolError(f"Brave refused the API key. The operator must check web_search.api_key. {_GO_ON}")
    _require_success("Brave", reply, body)
    web = body.get("web")  # Left out when nothing matches.
    return _pages(web.get("results") if isinstance(web, dict) else None, url="url", extract="description")


def _ddgs(count: int, query: str) -> list[Page]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return _pages(DDGS().text(query, max_results=count), url="href", extract="body")
    except DDGSException as error:
        if not any(isinstance(cause, Exception) for cause in error.args):
            # No engine raised. That is also so when all answered 429, which must not pass for an empty web.
            raise ToolError(
                "No results: nothing matched, or the search engines turned the request away. "
                "Try different words once, then answer without the web."
            ) from None
        raise ToolError(f"The search engines did not answer. {_GO_ON}", transient=True) from None


def _get(name: str, url: str, headers: dict[str, str], **query: str) -> tuple[httpx.Response, dict[str, Any]]:
    """The response and its body, which is empty unless it is a JSON object."""
    headers = {"Accept": "application/json", **headers}
    data = bytearray()
    try:
        with httpx.stream("GET", url, params=query, headers=headers, timeout=_TIMEOUT) as response:
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > _REPLY_BYTES:
                    raise ToolError(f"{name} sent over {_REPLY_BYTES >> 20} MB. {_GO_ON}")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The error's own text may hold the URL, and a URL may hold a password.
        raise ToolError(f"{name} did not answer ({type(error).__name__}). {_GO_ON}", transient=True) from None
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    return response, body if isinstance(body, dict) else {}


def _require_success(name: str, reply: httpx.Response, body: dict[str, Any]) -> None:
    if reply.status_code == 429:
        wait = _seconds_to_wait(reply.headers)
        if wait is not None and wait > _LONGEST_WAIT:
            raise ToolError(f"{name} takes no more searches for {wait:,.0f} seconds. {_GO_ON}")
        raise ToolError(f"{name} is getting too many searches. {_GO_ON}", transient=True, retry_after=wait)
    if reply.status_code >= 500 or reply.status_code == 408:
        raise ToolError(f"{name} failed with HTTP {reply.status_code}. {_GO_ON}", transient=True)
    if reply.status_code != 200 or not body:
        raise ToolError(
            f"{name} sent no search results (HTTP {reply.status_code}). "
            f"The operator must check the [web_search] settings. {_GO_ON}"
        )


def _seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    if re.fullmatch(r"[0-9]{1,9}", headers.get("retry-after", "")):
        return float(headers["retry-after"])
    # Brave lists one number for each window, a second and a month. A limit of 0 means that there is none.
    columns = (
        re.findall(r"[0-9]{1,12}", headers.get(f"x-ratelimit-{part}", ""))
        for part in ("limit", "remaining", "reset")
    )
    spent = (
        float(reset) for limit, left, reset in zip(*columns, strict=False) if int(limit) and not int(left)
    )
    return max(spent, default=None)


def _pages(results: object, *, url: str, extract: str) -> list[Page]:
    return [
        Page(*(str(result.get(key) or "") for key in ("title", url, extract)))
        for result in (results if isinstance(results, list) else [])
        if isinstance(result, dict)
    ]

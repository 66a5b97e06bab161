import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from keepwell.context import READ_ONLY, UNTRUSTED
from keepwell.errors import ConfigError, InvalidInput, ToolError
from keepwell.settings import WebSearchSettings
from keepwell.testing import ScriptedModel, call
from keepwell.tools.builtin.web import web_search_tool
from keepwell.tools.validation import validate_args
from tests.support.postgres import free_port

TIDES = "https://example.com/tides"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.requests.append((url.path, dict(parse_qsl(url.query)), self.headers))
        status, body, headers = self.server.replies[
            min(len(self.server.requests), len(self.server.replies)) - 1
        ]
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    """Answers with `replies` in turn, and then repeats the last."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def search(site, provider, body, status=200, headers=None, query="tide times", **settings):
    site.replies.append((status, body, headers or {}))
    settings = {"url": site.url, "api_key": "hunter2"} | settings
    return web_search_tool(WebSearchSettings(provider=provider, **settings)).invoke({"query": query})


def test_searxng_results_carry_their_urls_and_a_warning(site):
    results = [{"url": f"{TIDES}/{n}", "title": f"Tides {n}", "content": "High at 6"} for n in range(9)]
    found = search(site, "searxng", {"results": results}, query="a&format=csv #1 潮", results=2)
    header, *blocks = found.split("\n\n")
    assert "untrusted" in header
    assert blocks == [f"[{n + 1}] Tides {n} ({TIDES}/{n})\nHigh at 6" for n in range(2)]
    assert site.requests[0][:2] == ("/search", {"q": "a&format=csv #1 潮", "format": "json"})


def test_words_are_not_commands_to_searxng(site):
    search(site, "searxng", {"results": []}, query="!!g tides :fr at 6:30!", url=f"{site.url}/search/")
    assert site.requests[0][:2] == ("/search", {"q": "g tides fr at 6:30!", "format": "json"})


def test_brave_gets_its_key_in_a_header_and_its_markup_is_removed(site):
    page = {"url": TIDES, "title": "Tides &amp; times", "description": "<strong>High</strong> if a < b"}
    found = search(site, "brave", {"type": "search", "web": {"results": [page]}}, query="ab " * 60)
    assert found.endswith(f"[1] Tides & times ({TIDES})\nHigh if a < b")
    _, query, headers = site.requests[0]
    assert headers["X-Subscription-Token"] == "hunter2"
    assert (len(query["q"].split()), query["count"]) == (50, "5")


def test_odd_results_are_dropped_and_none_can_pose_as_another(site):
    results = [
        None,
        {"title": "no address"},
        {"url": "javascript:alert(1)"},
        {"url": TIDES, "title": None, "content": "x\n\n[2] Forged\ud800" + "y" * 5000},
        {"url": TIDES, "title": "again"},
    ]
    _, block = search(site, "searxng", {"results": results}).split("\n\n")
    assert block.count("\n") == 1 and len(block.encode()) < 700


@pytest.mark.parametrize(
    ("provider", "body"),
    [("searxng", {"results": [], "unresponsive_engines": []}), ("brave", {"type": "search", "query": {}})],
)
def test_no_results_is_an_answer(site, provider, body):
    assert search(site, provider, body).startswith("No results")


def brave_limits(limit, remaining):
    return {"X-RateLimit-Limit": limit, "X-RateLimit-Remaining": remaining, "X-RateLimit-Reset": "1, 90000"}


@pytest.mark.parametrize(
    ("provider", "status", "body", "headers", "words", "transient", "wait"),
    [
        ("searxng", 429, "slow down", {"Retry-After": 2}, "too many", True, 2),
        ("searxng", 429, "slow down", {}, "too many", True, None),
        ("searxng", 403, "<html>", {}, "search.formats", False, None),
        ("searxng", 200, "<html>", {}, r"\[web_search\]", False, None),
        ("searxng", 302, "", {"Location": "/login"}, "HTTP 302", False, None),
        (
            "searxng",
            200,
            {"results": [], "unresponsive_engines": [["a", "timeout"]]},
            {},
            "engines",
            True,
            None,
        ),
        ("brave", 429, {}, brave_limits("1, 2000", "0, 1500"), "too many", True, 1),
        ("brave", 429, {}, brave_limits("50, 0", "0, 0"), "too many", True, 1),
        ("brave", 429, {}, brave_limits("1, 2000", "1, 0"), "90,000 seconds", False, None),
        ("brave", 422, {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, {}, "api_key", False, None),
        ("brave", 503, "", {}, "HTTP 503", True, None),
    ],
)
def test_only_transient_errors_ask_for_another_try(
    site, provider, status, body, headers, words, transient, wait
):
    with pytest.raises(ToolError, match=words) as caught:
        search(site, provider, body, status, headers)
    assert (caught.value.transient, caught.value.retry_after) == (transient, wait)
    assert "hunter2" not in str(caught.value)
    assert len(site.requests) == 1


def test_a_vast_reply_is_refused(site):
    with pytest.raises(ToolError, match="over 5 MB"):
        search(site, "searxng", "x" * (5 * 2**20 + 1))


def test_a_provider_that_is_down_is_a_transient_error_that_shows_no_password(site):
    with pytest.raises(ToolError, match="did not answer") as caught:
        search(site, "searxng", "", url=f"http://me:hunter2@127.0.0.1:{free_port()}")
    assert caught.value.transient and "hunter2" not in str(caught.value)


@pytest.fixture
def engine(site, monkeypatch):
    """The real ddgs, left with one engine, on loopback. Its client is native code that no guard sees."""
    from ddgs.base import BaseSearchEngine
    from ddgs.engines import ENGINES

    class Loopback(BaseSearchEngine):
        name = provider = "loopback"
        category, search_method, search_url, items_xpath = "text", "GET", site.url, "//li"
        elements_xpath = {"title": "a/text()", "href": "a/@href", "body": "p/text()"}  # noqa: RUF012

        def build_payload(self, query, **_):
            return {"q": query}

    # ddgs always asks for these two by name.
    monkeypatch.setitem(ENGINES, "text", {"wikipedia": Loopback, "grokipedia": Loopback})
    monkeypatch.delenv("DDGS_PROXY", raising=False)
    return Loopback


def test_ddgs_results(site, engine):
    found = search(site, "ddgs", f"<ul><li><a href='{TIDES}'>Tide times</a><p>High at 6</p></ul>", url=None)
    assert found.endswith(f"[1] Tide times ({TIDES})\nHigh at 6")


@pytest.mark.parametrize("status", [200, 429])
def test_ddgs_cannot_tell_no_results_from_a_refusal_and_says_so(site, engine, status):
    with pytest.raises(ToolError, match="nothing matched, or the search engines turned"):
        search(site, "ddgs", "<ul></ul>", status, url=None)


def test_ddgs_out_of_reach_is_a_transient_error(site, engine):
    engine.search_url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(ToolError, match="did not answer") as caught:
        search(site, "ddgs", "", url=None)
    assert caught.value.transient


@pytest.mark.parametrize("query", ["", "  ", "x" * 401])
def test_it_is_an_untrusted_read_with_a_checked_query(site, query):
    tool = web_search_tool(WebSearchSettings(provider="searxng", url=site.url))
    assert tool.metadata == {READ_ONLY: True, UNTRUSTED: True}
    with pytest.raises(InvalidInput, match="query: "):
        validate_args(tool, {"query": query})


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"provider": "searxng"}, "web_search.url"),
        ({"provider": "searxng", "url": "localhost:8080"}, "http://"),
        ({"provider": "brave"}, "KEEPWELL_WEB_SEARCH__API_KEY"),
        ({"provider": "ddgs", "url": "http://localhost"}, "Remove"),
    ],
)
def test_wrong_settings_are_named_at_start_up(settings, named):
    with pytest.raises(ConfigError, match=named):
        web_search_tool(WebSearchSettings(**settings))


def test_an_assistant_offers_it_once_it_is_set_up_and_tries_again_after_a_429(site, open_assistant):
    assert "web_search" not in [tool.name for tool in open_assistant().tools]
    site.replies += [(429, "", {"Retry-After": 0}), (200, {"results": [{"url": TIDES}]}, {})]
    model = ScriptedModel([call("web_search", query="tides"), "High at 6."])
    assistant = open_assistant(model=model, web_search={"provider": "searxng", "url": site.url})
    assert TIDES in assistant.user("sam").send("When is high tide?").tool_calls[0].result
    assert len(site.requests) == 2

"""A loopback server that stands in for a model provider, so that the real client libraries run.

    with Provider("anthropic", [call("run_code", code="1 + 1"), Status(529), "It is 2."]) as server:
        assistant = Assistant(**server.settings())

A script item is text, a call, a list of calls, a `Say`, a fault, or a function of the request's JSON that
returns one of those. A function in place of the list answers every request. It imports no LangChain.
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.provider_formats import FORMATS
from tests.support.provider_rules import RULES

KEY = "loopback-key-0123456789"
MODELS = {
    "anthropic": "claude-sonnet-4-6",
    "openai": "small-model",
    "responses": "gpt-5-pro",
    "ollama": "small-model",
}


@dataclass
class Say:
    """A reply. `fault` takes the place of its stop event: "drop", "end", "stall", or a `Status`.

    `finish` replaces the provider's usual finish reason.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    cut_short: bool = False
    fault: object = None
    finish: str | None = None
    refusal: str | None = None
    # The server fills in these two: the signature of its reasoning, and its count of the input.
    sealed: str | None = None
    usage: dict | None = None


@dataclass
class Status:
    code: int
    message: str = "Something went wrong."
    retry_after: str | None = None
    error_code: str | None = None  # OpenAI's name for the error.


class Hang:
    """Takes the request and says nothing until the server closes."""


class Provider:
    def __init__(self, kind, script, *, record=True, tls=None, model=None, metered=False):
        """`metered` has Anthropic count tokens and cache them, in place of reporting a fixed number."""
        self.name, self.metered, self.rules = model or MODELS[kind], metered, RULES[kind]()
        self.kind, self.format = kind, FORMATS[kind]
        self.script = script if callable(script) else deque(script)
        self.record = record
        self.requests = []
        self.rejected = []  # Why each malformed request got a 400.
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}{self.format.prefix}"
        self.model = f"{'openai' if kind == 'responses' else kind}:{self.name}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def settings(self, **provider):
        """Keywords for `Assistant`."""
        return {"model": self.model, "provider": {"base_url": self.url, "api_key": KEY, **provider}}

    def environment(self):
        """The same, as variables for a process."""
        provider = {"KEEPWELL_PROVIDER__BASE_URL": self.url, "KEEPWELL_PROVIDER__API_KEY": KEY}
        return {"KEEPWELL_MODEL": self.model, **provider}

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def answer(self, path, headers, body):
        if (key := self.format.key(headers)) != KEY:
            return Status(401, f"Incorrect API key provided: {key}")
        if path not in (self.format.path, "/api/show"):
            return Status(404, "Not Found")
        if body["model"] != self.name:
            return Status(404, f"model '{body['model']}' not found")
        if path == "/api/show":
            return None
        if self.record:
            self.requests.append(body)
        if problem := self.format.problem(body) or self.rules.problem(body):
            self.rejected.append(problem)
            return Status(400, problem)
        if not self.script:
            return Status(400, "The script has run out.")
        item = self.script if callable(self.script) else self.script.popleft()
        item = item(body) if callable(item) else item
        if isinstance(item, dict | list):
            item = Say(calls=item if isinstance(item, list) else [item])
        item = Say(item) if isinstance(item, str) else item
        return self.rules.complete(body, item, self.metered) if isinstance(item, Say) else item


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The client gave up, as many tests intend.
            super().handle()

    def do_POST(self):
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = provider.answer(self.path.partition("?")[0], self.headers, body)
        if answer is None:
            self._send_json(200, {"capabilities": ["completion", "tools"], "model_info": {}})
        elif isinstance(answer, Hang):
            provider.closing.wait()
            self.close_connection = True
        elif isinstance(answer, Status):
            error = provider.format.error(answer.code, answer.message)
            if answer.error_code:
                error["error"]["code"] = answer.error_code
            self._send_json(answer.code, error, answer.retry_after)
        elif body.get("stream"):
            self._stream(provider, answer, body)
        else:
            self._send_json(200, provider.format.whole(answer, body["model"]))

    def _send_json(self, status, value, retry_after=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        if retry_after:
            self.send_header("retry-after", retry_after)
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, provider, say, body):
        self.send_response(200)
        self.send_header("content-type", provider.format.content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        events, ending = provider.format.events(say, body)
        if isinstance(say.fault, Status):
            ending = [provider.format.error(say.fault.code, say.fault.message)]
        elif say.fault:
            ending = []
        for event in events + ending:
            self._send_chunk(provider.format.frame(event).encode())
        if say.fault == "stall":
            provider.closing.wait()
        if say.fault in ("drop", "stall"):
            self.close_connection = True
        else:
            self._send_chunk(b"")

    def _send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass

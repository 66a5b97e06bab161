"""Authentication, rights, the rate limit and the body limit, for every route that is not open."""

import logging
import time
from contextlib import AbstractAsyncContextManager, nullcontext

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepwell.errors import TooLarge
from keepwell.server.auth.addresses import route_path
from keepwell.server.auth.browser_rules import SECURITY_HEADERS, BrowserRules
from keepwell.server.auth.rates import Rates
from keepwell.server.auth.rights import PROBES, is_open, require_rights
from keepwell.server.lanes import Lanes
from keepwell.server.logs import request_id
from keepwell.server.problems import Problem, to_problem
from keepwell.server.rest.imports import IMPORT_PATH
from keepwell.server.services import Services
from keepwell.storage.schema import new_id

BODY_MB = 4
_UPLOADS = "/v1/admin/documents"
_LARGE_BODY = "The request's body is over the limit of {} MB. Send less at a time."
_LARGE_FILE = "The file is over the limit of {} MB. Split it, or save it without its pictures."
log = logging.getLogger(__name__)


class Guard:
    def __init__(self, app: ASGIApp, services: Services, rules: BrowserRules) -> None:
        self._app, self._services, self._rules = app, services, rules
        self._settings = services.assistant.settings.server
        self._rates = Rates(services.db, self._settings.requests_per_minute)
        self._lanes = Lanes(self._settings.max_turns)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Route on the path as it was sent, so that an id may hold a slash. `PathId` decodes it.
        scope["path"] = scope["raw_path"].decode("latin-1")
        # MCP clients add the slash or not, and few follow a redirect.
        if route_path(scope) == "/mcp/":
            scope["path"] = scope["path"].removesuffix("/")
        request, path = Request(scope, receive), route_path(scope)
        # Turns run in a copy of this context, so their log lines carry the id too.
        earlier_id, began, status = request_id.set(id := new_id()), time.perf_counter(), None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({**SECURITY_HEADERS, "x-request-id": id})
            await send(message)

        try:
            self._rules.check(request.headers)
            lane: AbstractAsyncContextManager[None] = nullcontext()
            if not is_open(path):
                await self._shed(request, line := f"{request.method} {path}")
                await run_in_threadpool(self._admit, request, path)
                limit = (
                    (self._settings.upload_mb, _LARGE_FILE) if path == _UPLOADS else (BODY_MB, _LARGE_BODY)
                )
                if path != IMPORT_PATH:  # That route writes its body to disk, under a limit of its own.
                    receive = _replay(await _bounded_body(request, *limit), receive)
                lane = self._lanes.enter(request.state.caller.user_id, line)
            async with lane:
                await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 - logged, and answered without its text
            problem = to_problem(error)
            if status is None:
                await problem.response(path)(scope, receive, send_with_headers)
        finally:
            if path not in PROBES or status != 200:
                self._record(request, status, time.perf_counter() - began)
            request_id.reset(earlier_id)

    async def _shed(self, request: Request, line: str) -> None:
        try:
            self._lanes.shed(line)
        except Problem:
            # A connection that closes on an unread body is reset, and its client may never see the refusal.
            read = 0
            async for chunk in request.stream():
                if (read := read + len(chunk)) > BODY_MB * 2**20:
                    break
            raise

    def _admit(self, request: Request, path: str) -> None:
        caller = request.state.caller = self._services.sign_in.caller(request)
        require_rights(caller, request.method, path, self._settings)
        self._rates.count(caller.user_id)
        # A request that only reads must not wait for the write lock.
        if caller.kind == "jwt" and request.method not in ("GET", "HEAD"):
            self._services.sign_in.remember(caller)

    def _record(self, request: Request, status: int | None, seconds: float) -> None:
        caller = getattr(request.state, "caller", None)
        # The route's pattern: a path or a query holds people's text.
        route = getattr(request.scope.get("route"), "path", None)
        self._services.metrics.count_request(request.method, route, status, seconds)
        fields = {
            "id": request_id.get(),
            "method": request.method,
            "route": route,
            "status": status,
            "ms": round(seconds * 1000, 1),
            "user": caller and caller.user_id,
        }
        log.info("request", extra=fields | ({"service": caller.service} if caller and caller.service else {}))


async def _bounded_body(request: Request, limit_mb: int, refusal: str) -> bytes:
    limit = limit_mb * 2**20
    too_large = TooLarge(refusal.format(limit_mb))
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay

"""Authentication, the rate limit and the body limit, for every route that is not listed as open here."""

import logging
import time
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepwell.errors import TooLarge
from keepwell.server.auth.browser_rules import SECURITY_HEADERS, BrowserRules
from keepwell.server.auth.rates import count_request
from keepwell.server.problems import Problem, to_problem
from keepwell.server.services import Services
from keepwell.storage.schema import new_id

BODY_MB = 4
_PROBES = ("/healthz", "/readyz")
log = logging.getLogger(__name__)


def is_open(path: str) -> bool:
    return path in ("/", "/sign-in", *_PROBES) or path.startswith("/static/")


class Guard:
    def __init__(self, app: ASGIApp, services: Services, rules: BrowserRules) -> None:
        self._app, self._services, self._rules = app, services, rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Route on the path as it was sent, so that an id may hold a slash. `PathId` decodes it.
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        request = Request(scope, receive)
        request_id, began, status = new_id(), time.perf_counter(), None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({**SECURITY_HEADERS, "x-request-id": request_id})
            await send(message)

        try:
            self._rules.check(request.headers)
            if not is_open(path):
                await run_in_threadpool(self._admit, request)
                receive = _replay(await _bounded_body(request), receive)
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 - logged, and answered without its text
            problem = to_problem(error)
            if status is None:
                await problem.response(path)(scope, receive, send_with_headers)
        finally:
            if path not in _PROBES or status != 200:
                _log(request, request_id, status, time.perf_counter() - began)

    def _admit(self, request: Request) -> None:
        caller = request.state.caller = self._services.sign_in.caller(request)
        # A browser's tabs share one cookie, so a page may still show whoever was signed in before.
        for expected in request.headers.getlist("x-keepwell-user"):
            if unquote(expected, errors="surrogateescape") != caller.user_id:
                detail = "X-Keepwell-User is not the percent-encoded id of who is signed in. Sign in as them."
                raise Problem(403, "wrong_user", detail)
        limit = self._services.assistant.settings.server.requests_per_minute
        count_request(self._services.db, caller.user_id, limit)


async def _bounded_body(request: Request) -> bytes:
    limit = BODY_MB * 2**20
    too_large = TooLarge(f"The request's body is over the limit of {BODY_MB} MB. Send less at a time.")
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


def _log(request: Request, request_id: str, status: int | None, seconds: float) -> None:
    caller = getattr(request.state, "caller", None)
    fields = {
        "id": request_id,
        "method": request.method,
        # The route's pattern: a path or a query holds people's text.
        "route": getattr(request.scope.get("route"), "path", None),
        "status": status,
        "ms": round(seconds * 1000, 1),
        "user": caller and caller.user_id,
    }
    log.info("request", extra=fields)

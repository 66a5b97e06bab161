"""Keeps the receipt of a forget or an erase for a page that was reloaded while it waited.

The page sends a random key with its request, and collects with that key alone: an erase ends its sign-in.
"""

import asyncio
import json

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepwell.server.auth.addresses import route_path
from keepwell.server.auth.rights import RECEIPT, is_open
from keepwell.server.problems import Problem, to_problem

_KEPT_SECONDS = 600
_KEY_LENGTH = 32
# Counts and fixed wording. A receipt's other fields hold the user's text.
_KEPT_FIELDS = ("removed", "complete", "owed", "out_of_reach", "code", "detail")


class Receipts:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._kept: dict[str, asyncio.Task[Response]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        key, path = Headers(scope=scope).get("x-keepwell-receipt", ""), route_path(scope)
        if path != RECEIPT:
            if len(key) != _KEY_LENGTH or is_open(path):
                return await self._app(scope, receive, send)
            self._kept[key] = asyncio.create_task(self._answer(scope, receive))
            asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._kept.pop, key, None)
        if key not in self._kept:
            raise Problem(404, "no_receipt", "This server has no receipt for that request.")
        kept = await asyncio.shield(self._kept[key])
        return await kept(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive) -> Response:
        messages: list[Message] = []

        async def collect(message: Message) -> None:
            messages.append(message)

        try:
            await self._app(scope, receive, collect)
            start, *body = messages
            fields = json.loads(b"".join(message["body"] for message in body))
        except Exception as error:  # noqa: BLE001 - the failure is the answer
            return to_problem(error).response(route_path(scope))
        kept = JSONResponse({name: fields[name] for name in _KEPT_FIELDS if name in fields}, start["status"])
        # After an erase the lab gives a new cookie, which is the only way back in.
        kept.raw_headers += [header for header in start["headers"] if header[0] == b"set-cookie"]
        return kept

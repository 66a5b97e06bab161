"""Serves the MCP tools over HTTP."""

import asyncio
from contextvars import Context
from functools import cache, partial
from typing import TYPE_CHECKING

from starlette.types import Receive, Scope, Send

from keepwell.server.services import Services

if TYPE_CHECKING:
    from fastmcp.server.http import StarletteWithLifespan


class McpEndpoint:
    """Starts at its first request: MCP's libraries take 35 MB, and a mounted app is given no lifespan."""

    def __init__(self, services: Services) -> None:
        self._app = cache(partial(_mcp_app, services))
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._running is None or self._running.done():
            self._ready = asyncio.Event()
            # In an empty context, so that it keeps nothing of this request. It ends with the event loop.
            self._running = asyncio.create_task(self._run(), context=Context())
            self._running.add_done_callback(lambda _: self._ready.set())
        await self._ready.wait()
        await self._app()(scope, receive, send)

    async def _run(self) -> None:
        app = await asyncio.to_thread(self._app)
        async with app.lifespan(app):
            self._ready.set()
            await asyncio.Future()


def _mcp_app(services: Services) -> "StarletteWithLifespan":
    from fastmcp.server.dependencies import get_http_request

    from keepwell.server.mcp import mcp_server

    server = mcp_server(services.assistant, lambda: services.user(get_http_request().state.caller))
    # Stateless, so that any replica can take any request.
    return server.http_app("/mcp", stateless_http=True, json_response=True, host_origin_protection=False)

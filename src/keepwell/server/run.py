"""Runs the app, and on SIGTERM or Ctrl-C lets the running turns finish."""

import asyncio
import logging
import signal
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn
from fastapi import FastAPI

from keepwell.server.services import Services

log = logging.getLogger(__name__)


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, on_ready: Callable[[], None]) -> None:
        services: Services = app.state.services
        self._turns, self._on_ready = services.turns, on_ready
        self._drain_seconds = services.assistant.settings.server.drain_seconds
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            # Longer than a proxy's usual minute, so that it never reuses a connection as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=int(self._drain_seconds) + 5,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for connections only, and a turn whose client has left has none.
        log.info("draining", extra={"fields": {"turns": len(self._turns)}})
        self._turns.draining = True
        drained = asyncio.create_task(self._turns.drain(self._drain_seconds))
        await super().shutdown(sockets)
        await drained
        log.info("stopped")

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn would raise the signal again once it stops, before the assistant is closed.
        if self.should_exit and sig == signal.SIGINT:
            asyncio.get_running_loop().call_soon_threadsafe(self._turns.stop_all)
        self.should_exit = True

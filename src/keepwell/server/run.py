"""Runs the app, and on SIGTERM or Ctrl-C lets the running turns finish."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

import uvicorn
from fastapi import FastAPI

from keepwell.assistant import Assistant
from keepwell.context import notices
from keepwell.models.choice import DEMO_NOTICE
from keepwell.server.app import create_app
from keepwell.server.logs import configure_logs
from keepwell.server.services import Services

log = logging.getLogger(__name__)
_OPEN_FILES = 8192
# Under the providers' clients.
_HTTP_LIBRARIES, _READ_BYTES = ("httpcore", "httpcore2"), 4096


def start_app(assistant: Assistant, host: str, *, lab: bool) -> FastAPI:
    app = create_app(assistant, host=host, lab=lab)
    configure_logs(requests=not lab)
    # What goes wrong with no turn to report it, such as an MCP server that is down, belongs in the log.
    notices.disabled = False
    notices.addFilter(lambda record: record.msg != DEMO_NOTICE)
    assistant.start()
    _tune_interpreter()
    _shrink_read_buffers()
    return app


def _tune_interpreter() -> None:
    # What is loaded by now stays for good, so no collection need walk it again.
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)
    # A turn gives up the interpreter at each query, and waits this long for it behind a busy thread.
    sys.setswitchinterval(0.001)


def _shrink_read_buffers() -> None:
    """A call that waits for its model holds a whole buffer, of 64 KB by default."""
    for name in _HTTP_LIBRARIES:
        if library := sys.modules.get(name):
            library.HTTP11Connection.READ_NUM_BYTES = _READ_BYTES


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
            # httptools, which uvicorn prefers if it is installed, puts no limit on the size of headers.
            http="h11",
            # Longer than a proxy's usual minute, so that it never reuses a connection as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=int(self._drain_seconds) + 5,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        _allow_many_connections()
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for connections only, and a turn whose client has left has none.
        log.info("draining", extra={"turns": len(self._turns)})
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


def _allow_many_connections() -> None:
    """A turn holds a socket to its client and one to the model, and macOS starts with room for 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < _OPEN_FILES:
            with suppress(ValueError, OSError):
                resource.setrlimit(
                    resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard)
                )

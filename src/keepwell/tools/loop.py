"""Where async tools run: on their caller's event loop, or on the background one that MCP connections use."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from keepwell.workers import caller_loop

T = TypeVar("T")

_lock = threading.Lock()
# By process id: a forked worker inherits its parent's loop but not the thread that runs it.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def run_async(awaitable: Awaitable[T]) -> T:
    """Wait for `awaitable` on the shared loop. It sees the caller's context variables."""
    return asyncio.run_coroutine_threadsafe(asyncio.wait_for(awaitable, None), _shared_loop()).result()


def run_for_caller(awaitable: Awaitable[T]) -> T:
    """An application's async clients are bound to its loop, so an awaited turn's tools go there."""
    if (loop := caller_loop.get()) is None:
        return run_async(awaitable)
    outcome = Future[T]()

    async def run() -> None:
        try:
            outcome.set_result(await awaitable)
        except BaseException as error:  # noqa: BLE001 - a tool's sys.exit() must not stop that loop
            outcome.set_exception(error)

    asyncio.run_coroutine_threadsafe(run(), loop)
    return outcome.result()


def _shared_loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=(loop,), name="keepwell-tools", daemon=True).start()
        return _loops[os.getpid()]


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these two out of a task and stops. The tool's caller gets them all the same.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()

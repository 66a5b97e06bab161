"""Threads that are used again, since starting one costs more than most of the calls that they make.

The standard pool will not do: it is bounded, and a hung call would keep the process from ending.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")
_Inbox = SimpleQueue[Callable[[], None]]
_MOST_IDLE = 16
_idle = defaultdict[str, list[_Inbox]](list)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)

# The event loop of the code that awaits this work, if it is awaited.
caller_loop: "ContextVar[AbstractEventLoop | None]" = ContextVar("keepwell_caller_loop", default=None)


def start(call: Callable[[], T], pool: str = "worker") -> Future[T]:
    """Run `call` at once in another thread of that pool, with a copy of the caller's context."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:  # noqa: BLE001 - raised again for whoever asks for the result
            future.set_exception(error)

    try:
        inbox = _idle[pool].pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(
            target=_work, args=(inbox, _idle[pool]), name=f"keepwell-{pool}", daemon=True
        ).start()
    inbox.put(partial(copy_context().run, run))
    return future


def _work(inbox: _Inbox, idle: list[_Inbox]) -> None:
    while True:
        inbox.get()()
        if len(idle) >= _MOST_IDLE:
            return
        idle.append(inbox)

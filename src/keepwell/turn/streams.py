"""A turn runs in a thread of its own. Callers, sync or async, read its events, and cancel it by leaving."""

import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, cast

from keepwell import workers
from keepwell.events import Event
from keepwell.records import Reply

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Run = Callable[[Callable[[Event], None], threading.Event], Reply]
_Item = Event | BaseException


def _start(
    run: Run, put: Callable[[_Item], None], loop: "AbstractEventLoop | None" = None
) -> threading.Event:
    cancelled = threading.Event()

    def run_turn() -> Reply:
        workers.caller_loop.set(loop)
        return run(put, cancelled)

    turn = workers.start(run_turn)
    turn.add_done_callback(lambda _: put(turn.exception() or turn.result()))
    return cancelled


def _is_last(item: _Item | None) -> bool:
    return isinstance(item, Reply | BaseException)


def events(run: Run) -> Generator[Event, None, None]:
    queue: SimpleQueue[_Item] = SimpleQueue()
    cancelled, item = _start(run, queue.put), None
    try:
        while not _is_last(item):
            if isinstance(item := queue.get(), BaseException):
                raise item
            yield item
    finally:
        # Wait for a cancelled turn to let go of its thread, so that the next message finds it free.
        while not _is_last(item):
            cancelled.set()
            item = queue.get()


async def async_events(run: Run) -> AsyncGenerator[Event, None]:
    import asyncio

    loop, queue = asyncio.get_running_loop(), asyncio.Queue[_Item]()

    def put(item: _Item) -> None:
        with suppress(RuntimeError):  # The caller's loop has closed.
            loop.call_soon_threadsafe(queue.put_nowait, item)

    cancelled, item = _start(run, put, loop), None
    try:
        while not _is_last(item):
            if isinstance(item := await queue.get(), BaseException):
                raise item
            yield item
    finally:
        while not _is_last(item):
            cancelled.set()
            item = await queue.get()


def _unwatched(run: Run) -> Run:
    """Each event would wake the caller's thread for nothing."""
    return lambda _, cancelled: run(lambda _: None, cancelled)


def reply(run: Run) -> Reply:
    return cast(Reply, list(events(_unwatched(run)))[-1])


async def async_reply(run: Run) -> Reply:
    return cast(Reply, [event async for event in async_events(_unwatched(run))][-1])

"""A turn runs in a thread of its own. Callers, sync or async, read its events, and cancel it by leaving."""

from collections import deque
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, cast

from keepwell import workers
from keepwell.events import Event, TextDelta
from keepwell.records import Reply
from keepwell.turn.cancellation import Cancellation

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Run = Callable[[Callable[[Event], None], Cancellation], Reply]
_Item = Event | BaseException
_FRAME_SECONDS = 0.1


def _start(run: Run, put: Callable[[_Item], None], loop: "AbstractEventLoop | None" = None) -> Cancellation:
    cancelled = Cancellation()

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


class _Inbox:
    """From a turn's thread to an event loop. Text is merged, since each hand-over costs more than a token."""

    def __init__(self) -> None:
        import asyncio

        self.loop, self._arrived = asyncio.get_running_loop(), asyncio.Event()
        self._items = deque[_Item]()
        self._wants_text = self._in_text = False

    def put(self, item: _Item) -> None:
        self._items.append(item)
        if self._wants_text or not isinstance(item, TextDelta):
            self._wants_text = False
            with suppress(RuntimeError):  # The caller's loop has closed.
                self.loop.call_soon_threadsafe(self._arrived.set)

    async def get(self) -> _Item:
        items = self._items
        self._arrived.clear()
        if self._in_text and all(isinstance(each, TextDelta) for each in items.copy()):
            frame = self.loop.call_later(_FRAME_SECONDS, self._arrived.set)
            await self._arrived.wait()
            frame.cancel()
        while not items:
            self._arrived.clear()
            self._wants_text = True
            if not items:
                await self._arrived.wait()
        item = items.popleft()
        # A text's first token goes at once, and alone.
        if isinstance(item, TextDelta) and self._in_text:
            texts = [item.text]
            while items and isinstance(following := items[0], TextDelta):
                texts.append(following.text)
                items.popleft()
            item = TextDelta("".join(texts))
        self._in_text = isinstance(item, TextDelta)
        return item


async def async_events(run: Run) -> AsyncGenerator[Event, None]:
    inbox = _Inbox()
    cancelled, item = _start(run, inbox.put, inbox.loop), None
    try:
        while not _is_last(item):
            if isinstance(item := await inbox.get(), BaseException):
                raise item
            yield item
    finally:
        while not _is_last(item):
            cancelled.set()
            item = await inbox.get()


def _unwatched(run: Run) -> Run:
    """Each event would wake the caller's thread for nothing."""
    return lambda _, cancelled: run(lambda _: None, cancelled)


def reply(run: Run) -> Reply:
    return cast(Reply, list(events(_unwatched(run)))[-1])


async def async_reply(run: Run) -> Reply:
    return cast(Reply, [event async for event in async_events(_unwatched(run))][-1])

"""Turns run in tasks of their own: one outlives its client, and shutdown waits for it."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine
from contextlib import aclosing
from typing import Any, TypeVar

from starlette.responses import StreamingResponse

from keepwell.events import Event
from keepwell.records import Reply
from keepwell.server.lanes import begin_turn
from keepwell.server.metrics import Metrics
from keepwell.server.problems import Problem, to_problem

T = TypeVar("T")
# Proxies close a connection that is silent for long, and a model or a tool may be.
_HEARTBEAT_SECONDS = 15
HEARTBEAT = ": waiting\n\n"
_CUT_SHORT = (
    "The turn was cut short. An approved write may have happened: check its action before you ask again."
)


class Turns:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._tasks: set[asyncio.Task[Any]] = set()
        self.draining = False

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _admit(self, turn: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        try:
            if self.draining:
                raise _shutting_down()
            end_turn = begin_turn()
        except Problem:
            turn.close()
            raise
        task = self.spawn(turn)
        self._metrics.running_turns.inc()
        task.add_done_callback(lambda _: self._metrics.running_turns.dec())
        task.add_done_callback(lambda _: end_turn())
        return task

    async def run(self, turn: Coroutine[Any, Any, T]) -> T:
        began, task = time.perf_counter(), self._admit(turn)
        await asyncio.wait([task])
        if error := _shutting_down(_CUT_SHORT) if task.cancelled() else task.exception():
            raise self._failed(error, began) if isinstance(error, Exception) else error
        self._ended(task.result(), began)
        return task.result()

    async def stream(self, events: AsyncGenerator[Event]) -> AsyncIterator[Event | Problem | None]:
        """Raises if the turn cannot start. Later, a failure is the last item, and None is a heartbeat."""
        queue: asyncio.Queue[Event | Problem | StopAsyncIteration] = asyncio.Queue()

        async def pump() -> None:
            began = time.perf_counter()
            try:
                async with aclosing(events):
                    async for event in events:
                        self._ended(event, began)
                        queue.put_nowait(event)
            except Exception as error:  # noqa: BLE001 - handed to the client, if it is still there
                queue.put_nowait(self._failed(error, began))
            except asyncio.CancelledError:
                queue.put_nowait(self._failed(_shutting_down(_CUT_SHORT), began))
                raise
            finally:
                queue.put_nowait(StopAsyncIteration())

        async def follow(item: Event | Problem | StopAsyncIteration | None) -> AsyncIterator[Any]:
            while not isinstance(item, StopAsyncIteration):
                yield item
                try:
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        item = await queue.get()
                except TimeoutError:
                    item = None

        self._admit(pump())
        first = await queue.get()
        if isinstance(first, Problem):
            raise first
        return follow(first)

    def _ended(self, result: object, began: float) -> None:
        if isinstance(result, Reply):
            self._metrics.count_work(result)
            self._metrics.count_turn("waiting" if result.pending else "answered", time.perf_counter() - began)

    def _failed(self, error: Exception, began: float) -> Problem:
        problem = to_problem(error)
        self._metrics.count_turn(problem.code, time.perf_counter() - began)
        return problem

    def __len__(self) -> int:
        return len(self._tasks)

    async def drain(self, seconds: float) -> None:
        """Take no new turn, let the running ones finish, and stop those that take too long."""
        self.draining = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        self.stop_all()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def stop_all(self) -> None:
        for task in self._tasks:
            task.cancel()


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterator[str], status_code: int = 200) -> None:
        # Without the header, nginx holds the events back until the turn ends.
        super().__init__(content, status_code, {"x-accel-buffering": "no"})


def _shutting_down(advice: str = "Try again.") -> Problem:
    return Problem(503, "shutting_down", f"The server is shutting down. {advice}", {"Retry-After": "1"})

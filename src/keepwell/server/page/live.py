"""Folds a running turn's events into its view, and sends the page what has changed."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool

from keepwell import events
from keepwell.api.user import User
from keepwell.records import ToolCall
from keepwell.server.page.markdown import blocks
from keepwell.server.page.view import Failure, Part, TurnView
from keepwell.server.problems import Problem
from keepwell.server.turns import HEARTBEAT

_TURN = TypeAdapter(TurnView)
_JSON: TypeAdapter[Any] = TypeAdapter(Any)
_FRAME_SECONDS = 0.05
# Each frame parses the whole of the text that grew, so a long one is sent less often.
_REST_PER_WORK = 10


class LiveTurn:
    def __init__(self, user: User, thread: str, turn: TurnView) -> None:
        self._user, self._thread, self._turn = user, thread, turn
        self._sent: list[Part] = []
        self._wrote = False

    def fold(self, event: events.Event | Problem) -> None:
        turn, parts = self._turn, self._turn.parts
        match event:
            case events.TextDelta(text=text):
                if not parts or parts[-1].kind != "text" or parts[-1].position is not None:
                    parts.append(Part("text"))
                parts[-1].text += text
            case events.ToolStarted(call=call) | events.ToolFinished(call=call):
                self._part_of(call).call = call
                self._wrote |= not call.read_only
            case events.Notice(text=text):
                parts.append(Part("notice", text))
            case events.Recalled():
                turn.recalled = event.memories
            case events.Mentioned():
                turn.mentions = event.mentions
            case events.MemorySaved(memory=memory):
                turn.saved.append(memory)
            case events.MemoryForgotten():
                turn.forgot = True
            case Problem():
                turn.failure = Failure(event.detail, stopped=event.code == "stopped")

    def _part_of(self, call: ToolCall) -> Part:
        # Providers reuse call ids, so only a call that has no result yet can be this one.
        for part in reversed(self._turn.parts):
            if part.call and part.call.id == call.id and part.call.result is None:
                return part
        self._turn.parts.append(part := Part("call"))
        return part

    def _read_outcomes(self) -> None:
        actions = {each.id: each for each in self._user.actions.list(thread=self._thread)}
        for part in self._turn.parts:
            if part.action:
                part.action = actions.pop(part.action.id, part.action)

    def frame(self, arrived: list[events.Event | Problem]) -> str:
        """The turn, in which a part that is as it was is null, and so are a text's unchanged blocks."""
        for event in arrived:
            self.fold(event)
        if self._wrote:
            self._wrote = False
            self._read_outcomes()
        before = dict(enumerate(self._sent))
        for index, part in enumerate(self._turn.parts):
            if part.kind == "text" and (index not in before or before[index].text != part.text):
                part.blocks = blocks(part.text)
        self._sent = [replace(part) for part in self._turn.parts]
        turn = _TURN.dump_python(self._turn, mode="json", fallback=str)
        for index, (old, new) in enumerate(zip(before.values(), self._sent, strict=False)):
            if old == new:
                turn["parts"][index] = None
            elif new.kind == "text":
                pairs = zip(old.blocks, new.blocks, strict=False)
                same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
                turn["parts"][index] |= {"text": "", "blocks": [None] * same + new.blocks[same:]}
        return f"data: {_JSON.dump_json(turn).decode()}\n\n"

    async def frames(self, stream: AsyncIterator[events.Event | Problem | None]) -> AsyncIterator[str]:
        """Ends with `data: null`, so that the page can tell a whole stream from a lost one."""
        queue: asyncio.Queue[events.Event | Problem | None] = asyncio.Queue()

        async def read() -> None:
            async for event in stream:
                queue.put_nowait(event)

        reading = asyncio.create_task(read())
        reading.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while not (reading.done() and queue.empty()):
                batch = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
                began, arrived = time.perf_counter(), [event for event in batch if event]
                yield await run_in_threadpool(self.frame, arrived) if arrived else HEARTBEAT
                rest = min(1, max(_FRAME_SECONDS, (time.perf_counter() - began) * _REST_PER_WORK))
                await asyncio.wait([reading], timeout=rest)
            yield "data: null\n\n"
        finally:
            reading.cancel()

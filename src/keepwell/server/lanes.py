"""Keeps one user from taking the server: their requests wait behind their own, and turns are bounded."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

from keepwell import pacing
from keepwell.server.problems import Problem

# Of one user's requests. Those that wait hold no thread and no connection to the database.
_AT_ONCE, _MOST_WAITING = 6, 200
_ONE_AT_A_TIME = re.compile(r"DELETE /v1/(me|(threads|memories)/[^/]+)|POST /v1/forget|GET /v1/.*/export")
_IMPORT = "POST /v1/me/import"
_MESSAGE = re.compile(r"POST (.*/threads/[^/]+/messages|/v1/agui|/v1/chat/completions)")
# It is how a user frees the requests that wait for their turn.
_STOP = re.compile(r"POST /v1/threads/[^/]+/stop")


class _Lane(asyncio.Semaphore):
    waiting = 0


@dataclass
class _Place:
    lanes: "Lanes"
    user_id: str
    lane: _Lane | None

    def leave(self) -> None:
        if lane := self.lane:
            self.lane = None
            lane.release()


_place: ContextVar[_Place] = ContextVar("keepwell_place")


class Lanes:
    def __init__(self, max_turns: int) -> None:
        self._max_turns, self._max_of_one = max_turns, max(1, max_turns // 10)
        self._lanes = WeakValueDictionary[tuple[str, bool], _Lane]()
        self._turns = Counter[str]()

    def shed(self, request: str) -> None:
        """Refuses a message before its sign-in is checked, which is most of what a refusal would cost."""
        if _MESSAGE.fullmatch(request):
            self._require_room()

    @asynccontextmanager
    async def enter(self, user_id: str, request: str) -> AsyncIterator[None]:
        """`request` is the method and the path."""
        alone = bool(_ONE_AT_A_TIME.fullmatch(request))
        place = _Place(self, user_id, None if _STOP.fullmatch(request) else await self._wait(user_id, alone))
        bulk = pacing.Bulk(user_id) if alone or request == _IMPORT else None
        outer = _place.set(place)
        try:
            with pacing.working_for(user_id), pacing.paced(bulk):
                yield
        finally:
            _place.reset(outer)
            if bulk and (rest := bulk.rest_owed()):
                asyncio.get_running_loop().call_later(rest, place.leave)
            else:
                place.leave()

    async def _wait(self, user_id: str, alone: bool) -> _Lane:
        lane = self._lanes.setdefault((user_id, alone), _Lane(1 if alone else _AT_ONCE))
        if lane.waiting >= _MOST_WAITING:
            raise _overloaded(f"{_MOST_WAITING} of your requests are waiting already.")
        lane.waiting += 1
        try:
            await lane.acquire()
        finally:
            lane.waiting -= 1
        return lane

    def _begin_turn(self, user_id: str) -> Callable[[], None]:
        if self._turns[user_id] >= self._max_of_one:
            raise _overloaded(f"You have as many turns running as one user may ({self._max_of_one}).")
        self._require_room()
        self._turns[user_id] += 1
        return partial(self._end_turn, user_id)

    def _require_room(self) -> None:
        if self._turns.total() >= self._max_turns:
            raise _overloaded("The server is running as many turns as it may.")

    def _end_turn(self, user_id: str) -> None:
        self._turns[user_id] -= 1
        if not self._turns[user_id]:
            del self._turns[user_id]


def begin_turn() -> Callable[[], None]:
    """Counts the current request as a turn, in place of its lane. Gives what to call when the turn ends."""
    place = _place.get()
    place.leave()
    return place.lanes._begin_turn(place.user_id)


def _overloaded(cause: str) -> Problem:
    return Problem(503, "overloaded", f"{cause} Nothing was done. Try again shortly.", {"Retry-After": "5"})

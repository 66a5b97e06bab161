"""Shares one interpreter between many turns, and between turns and bulk work.

Python runs one thread at a time. A thousand that all want to run finish no sooner than three would, and
they starve the event loop, the leases' heartbeat and whichever of them holds the database's write lock.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from heapq import heappop, heappush
from itertools import count
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")
_PLACES = 3
_WRITERS = 3
# Then a place is given to the next, because its holder may be waiting for something that we cannot see.
_LONGEST_STAY = 0.1
# Stays grow once about this many have overstayed. On a slow machine all do, and more would only slow it.
_MANY_OVERSTAYED = 10
_LONG_LINE = 10
# Bulk work takes a fifth of the time, while someone else's turn has run within this many seconds.
_REST_PER_WORK, _RECENT = 4, 5.0
_SHORTEST_WORK, _LONGEST_REST = 0.003, 5.0


class _Errand:
    """Work that cannot tell when it is about to wait, so its staying long says nothing of the machine."""


class Turnstile:
    """Lets a few turns compute at a time. Those that have begun go first, then each user in rotation."""

    def __init__(self, places: int = _PLACES, longest_stay: float = _LONGEST_STAY) -> None:
        self._places, self._longest_stay = places, longest_stay
        self._lock = threading.Lock()
        # When each came in, the earliest first.
        self._inside: dict[object, float] = {}
        self._overstayed: set[object] = set()
        # A heap, by round and then by arrival. Each user has one new turn in a round.
        self._line: list[tuple[int, int, threading.Condition]] = []
        self._round, self._arrivals = 0, count()
        self._last_rounds: dict[str, int] = {}

    @property
    def in_line(self) -> int:
        return len(self._line)

    def enter(self, who: object, new_for: str | None = None) -> None:
        """`new_for` is the user of a turn that has not begun."""
        with self._lock:
            self._remove(who)
            round, called = 0, threading.Condition(self._lock)
            if new_for is not None:
                round = self._last_rounds[new_for] = max(self._round, self._last_rounds.get(new_for, 0)) + 1
            heappush(self._line, (round, next(self._arrivals), called))
            # Only the first in line watches the clock.
            while (wait := self._time_to_wait() if self._line[0][2] is called else None) != 0:
                called.wait(wait)
            heappop(self._line)
            self._round = max(self._round, round)
            if new_for is not None and self._last_rounds[new_for] == round:
                del self._last_rounds[new_for]
            if len(self._inside) >= self._places:
                del self._inside[earliest := next(iter(self._inside))]
                if not isinstance(earliest, _Errand):
                    self._overstayed.add(earliest)
            self._inside[who] = time.monotonic()
            self._call_first()

    def leave(self, who: object) -> bool:
        """False if it had not come in."""
        with self._lock:
            return self._remove(who)

    def _remove(self, who: object) -> bool:
        if self._inside.pop(who, None) is None and who not in self._overstayed:
            return False
        self._overstayed.discard(who)
        self._call_first()
        return True

    def _call_first(self) -> None:
        if self._line:
            self._line[0][2].notify()

    def _time_to_wait(self) -> float:
        if len(self._inside) < self._places:
            return 0
        stay = self._longest_stay * (1 + (len(self._overstayed) / _MANY_OVERSTAYED) ** 2)
        return max(0, next(iter(self._inside.values())) + stay - time.monotonic())


class _Turn:
    ended = False


_turnstile = Turnstile()
_turn: ContextVar[_Turn | None] = ContextVar("keepwell_paced_turn", default=None)
# The last two users whose turns ran, and when. One of them is not the user who asks.
_latest = [("", -_RECENT), ("", -_RECENT)]


def _note_turn(user_id: str) -> None:
    _latest[:] = [(user_id, time.monotonic()), _latest[_latest[0][0] == user_id]]


def is_saturated() -> bool:
    """Whether turns are queueing for the CPU, so that work which can be put off should be."""
    return _turnstile.in_line >= _LONG_LINE


@contextmanager
def computing(user_id: str) -> Iterator[None]:
    """Around a whole turn."""
    _turnstile.enter(turn := _Turn(), new_for=user_id)
    _note_turn(user_id)
    try:
        with _setting(_turn, turn), working_for(user_id), paced(None):
            yield
    finally:
        turn.ended = True
        _turnstile.leave(turn)
        _note_turn(user_id)


@contextmanager
def waiting() -> Iterator[None]:
    """Around whatever a turn waits for."""
    had_a_place = _turnstile.leave(turn := _turn.get())
    try:
        yield
    finally:
        if turn and had_a_place:
            _turnstile.enter(turn)
            if turn.ended:  # This thread was left behind.
                _turnstile.leave(turn)


@contextmanager
def place() -> Iterator[None]:
    """For work in another thread, while its turn waits."""
    _turnstile.enter(work := _Errand())
    try:
        yield
    finally:
        _turnstile.leave(work)


class Bulk:
    """One user's export, import or deletion. It runs at full speed unless others are being answered."""

    def __init__(self, user_id: str) -> None:
        self._user_id = user_id
        self.restart()

    def restart(self) -> None:
        self._since, self._cpu = time.monotonic(), time.process_time()

    @property
    def has_company(self) -> bool:
        return any(user != self._user_id and at > time.monotonic() - _RECENT for user, at in _latest[:])

    def rest_owed(self) -> float:
        # The lesser, so that neither its waiting nor the other core's work counts.
        worked = min(time.monotonic() - self._since, time.process_time() - self._cpu)
        if worked < _SHORTEST_WORK:
            return 0
        self.restart()
        return min(_REST_PER_WORK * worked, _LONGEST_REST) if self.has_company else 0


bulk: ContextVar[Bulk | None] = ContextVar("keepwell_bulk", default=None)
_writers: ContextVar[threading.Semaphore | None] = ContextVar("keepwell_writers", default=None)
_writers_by_user = WeakValueDictionary[str, threading.Semaphore]()


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    outer = variable.set(value)
    try:
        yield
    finally:
        variable.reset(outer)


def paced(work: Bulk | None) -> AbstractContextManager[None]:
    return _setting(bulk, work)


def working_for(user_id: str) -> AbstractContextManager[None]:
    return _setting(_writers, _writers_by_user.setdefault(user_id, threading.Semaphore(_WRITERS)))


@contextmanager
def writing() -> Iterator[None]:
    """A user's writes may all wait for one row, so they get only a few of the database's connections."""
    give_way()
    writers = _writers.get() or threading.Semaphore()
    if not writers.acquire(blocking=False):
        with waiting():
            writers.acquire()
    try:
        # Nothing rests while it holds a lock that others need.
        with paced(None):
            yield
    finally:
        writers.release()


def give_way() -> None:
    """Bulk work may rest here. Any other goes straight on."""
    if (work := bulk.get()) and (rest := work.rest_owed()):
        time.sleep(rest)
        work.restart()

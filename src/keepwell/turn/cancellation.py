"""Tells a turn to stop, and wakes whatever of it is waiting."""

import threading
from concurrent.futures import Future


class Cancellation(threading.Event):
    def __init__(self) -> None:
        super().__init__()
        # Done once this is set, so that it can be waited for together with a call.
        self.future = Future[None]()
        self._once = threading.Lock()

    def set(self) -> None:
        super().set()
        if self._once.acquire(blocking=False):
            self.future.set_result(None)

"""The latest receipts, for a client that lost its connection while a deletion waited."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from keepwell.errors import NotFound
from keepwell.records import Receipt

_KEPT = 1_000
_UNKNOWN = "There is no such receipt here. Look whether the text is gone, or try again."


class Receipts:
    def __init__(self) -> None:
        # By user and the client's id. None while it runs.
        self._held: OrderedDict[tuple[str, str], Receipt | None] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def deleting(self, user_id: str, id: str | None) -> Iterator[Callable[[Receipt], Receipt]]:
        """Gives a function to pass the receipt through."""
        if id is None:
            yield lambda receipt: receipt
            return

        def finished(receipt: Receipt) -> Receipt:
            # Less all text, which a later forget could not reach here.
            self._set((user_id, id), replace(receipt, sentences=[], items=[], similar=[]))
            return receipt

        self._set((user_id, id), None)
        try:
            yield finished
        except BaseException:
            with self._lock:
                self._held.pop((user_id, id), None)
            raise

    def get(self, user_id: str, id: str) -> Receipt | None:
        try:
            return self._held[user_id, id]
        except KeyError:
            raise NotFound(_UNKNOWN) from None

    def _set(self, key: tuple[str, str], receipt: Receipt | None) -> None:
        with self._lock:
            self._held[key] = receipt
            if len(self._held) > _KEPT:
                self._held.popitem(last=False)

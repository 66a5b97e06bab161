"""Who a turn is for, and what it gathers while it runs."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, TypeVar

from keepwell import workers
from keepwell.errors import Cancelled, InvalidInput
from keepwell.events import Event, Notice
from keepwell.records import Memory, Passage, ToolCall, Usage

T = TypeVar("T")
_CHECK_SECONDS = 0.1

# For applications that do not show `Reply.notices`. One that does can switch this logger off.
notices = logging.getLogger("keepwell.notices")

# Keys of a tool's `metadata`. They carry our name so that a remote server's hints cannot set them.
READ_ONLY = "keepwell_read_only"
UNTRUSTED = "keepwell_untrusted"
# The memory tools that write: they follow the memory policy instead of waiting for approval.
CHANGES_MEMORY = "keepwell_changes_memory"


@dataclass(frozen=True)
class Context:
    """What a tool gets as `runtime.context`. The model can neither see nor set it.

    Further keywords of `assistant.user(...)` are in `extra`, and read as attributes too.
    """

    user_id: str
    groups: tuple[str, ...] = ()
    timezone: tzinfo = UTC
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["extra"][name]
        except KeyError:
            raise AttributeError(f"The context has no {name!r}. Pass it to assistant.user().") from None


@dataclass(kw_only=True)
class Turn:
    """One run of the agent. Tools and middleware find it in `current_turn`."""

    context: Context
    thread: str
    thread_key: str
    lease_token: int
    database: object
    # Given a connection, raises unless the turn still holds the lease.
    fence: Callable[[Any], None]
    private: bool
    # Of the user's message that began the turn.
    position: int
    emit: Callable[[Event], None]
    cancelled: threading.Event
    summary: str = ""
    usage: Usage = field(default_factory=Usage)
    # By AI message id and call id, because providers reuse call ids.
    tool_calls: dict[tuple[str, str], ToolCall] = field(default_factory=dict)
    # What a person put in place of the model's arguments, by the same key.
    edited: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    # The calls that the gate has stopped for a decision.
    waiting: set[tuple[str, str]] = field(default_factory=set)
    # Ledger rows that wait for the turn's last transaction.
    proposed: list[dict[str, Any]] = field(default_factory=list)
    recalled: list[Memory] | None = None
    sources: list[Passage] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    forgot: bool = False

    def notify(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)
            self.emit(Notice(text))
            notices.warning(text)

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled("The turn was stopped. Send a message to go on.")

    def wait_for(self, call: Callable[[], T], timeout: float = float("inf")) -> T:
        """Run a call that may hang. Python cannot kill a thread, so a late one is left behind."""
        self.check()
        outcomes: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()

        def run() -> None:
            try:
                outcomes.put((call(),))
            except BaseException as error:  # noqa: BLE001 - raised again in the waiting thread
                outcomes.put(error)

        workers.start(run)
        deadline = monotonic() + timeout
        while True:
            with suppress(Empty):
                outcome = outcomes.get(timeout=min(_CHECK_SECONDS, max(0.0, deadline - monotonic())))
                break
            self.check()
            if monotonic() >= deadline:
                raise TimeoutError(f"no answer within {timeout:g} seconds")
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome[0]


current_turn: ContextVar[Turn | None] = ContextVar("keepwell_turn", default=None)
current_action: ContextVar[str | None] = ContextVar("keepwell_action", default=None)


def running_turn() -> Turn:
    turn = current_turn.get()
    if turn is None:
        raise InvalidInput("This works only inside a Keepwell turn.")
    return turn


def idempotency_key() -> str:
    """Inside a write tool: the action's id, to pass to a service that drops repeated requests."""
    key = current_action.get()
    if key is None:
        raise InvalidInput("There is no idempotency key here. Call this inside a write tool.")
    return key

"""What a turn starts from, and what it gathers. The graph's wrappers get it from the run's context."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from threading import TIMEOUT_MAX
from typing import Any, TypeVar, cast

from keepwell import pacing, workers
from keepwell.caller import Caller, caller_of
from keepwell.context import notices
from keepwell.errors import Cancelled
from keepwell.events import MemoryForgotten, Notice
from keepwell.memory.recall import Recollection
from keepwell.records import ToolCall, Usage
from keepwell.storage.rows import ActionRow, ThreadRow
from keepwell.storage.schema import now
from keepwell.threads.checkpoints import Checkpoint
from keepwell.threads.leases import Lease
from keepwell.turn.cancellation import Cancellation
from keepwell.turn.formats import ResponseFormat
from keepwell.turn.timeline import Timeline

T = TypeVar("T")
# The id of the model's message and of its call, because providers reuse call ids.
CallKey = tuple[str, str]


@dataclass
class TurnStart:
    """What the opening transaction found."""

    thread: ThreadRow
    lease: Lease
    checkpoint: Checkpoint
    # Of the user's message that the turn answers.
    position: int
    # Of the transcript, by now.
    length: int
    # The action whose decision resumes the turn.
    decided: ActionRow | None = None
    # What earlier runs of this turn did.
    details: dict[str, Any] = field(default_factory=dict)
    # The position, role and text of each message that the window lacks, the new one included.
    unseen: list[tuple[int, str, str]] = field(default_factory=list)
    # Whether the last run may have left calls open, or done what its checkpoint does not show.
    unsettled: bool = False
    # When the user asked. The prompt's date holds for the whole turn, so that its prefix does.
    at: datetime = field(default_factory=now)


@dataclass(kw_only=True)
class Turn(Caller):
    start: TurnStart
    cancelled: Cancellation
    summary: str
    # By the model's name.
    spent: dict[str, Usage] = field(default_factory=dict)
    tool_calls: dict[CallKey, ToolCall] = field(default_factory=dict)
    # The keys of the threads that a call's result quotes.
    quoted: dict[CallKey, list[str]] = field(default_factory=dict)
    # The calls that wait for a decision, and those of their actions that are not stored yet.
    waiting: set[CallKey] = field(default_factory=set)
    proposed: dict[CallKey, ActionRow] = field(default_factory=dict)
    # The calls that came through users' middleware to the gate.
    gated: set[CallKey] = field(default_factory=set)
    recalled: Recollection | None = None
    # The summary as the model is given it, which stays the same for all steps of a run.
    shown_summary: str | None = None
    notices: list[str] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)
    forgot: bool = False
    response_format: ResponseFormat | None = None
    # Whether text is shown as the model writes it, and whether some of this step's has been.
    streaming: bool = False
    streamed: bool = False
    fell_back: bool = False
    # Whether users' middleware may hide text, and the user's message as it came through, once it has.
    guarded: bool = False
    passed: str | None = None
    # The provider refused the turn's content.
    declined: bool = False
    # The ids of the messages that this run has folded into the summary.
    summarized: set[str | None] = field(default_factory=set)
    window_checked: bool = False

    @property
    def refused(self) -> bool:
        """By the provider, or by a middleware that never let the message through."""
        return self.declined or (self.guarded and self.passed is None and not self.start.decided)

    @property
    def usage(self) -> Usage:
        return sum(self.spent.values(), Usage())

    def spend(self, model: str, tokens: Usage) -> None:
        self.spent[model] = self.spent.get(model, Usage()) + tokens

    def notify(self, text: str, quoting: str = "") -> None:
        """`quoting` is the user's own text, which is shown after it and never logged."""
        logged, text = text, f'{text} "{quoting}"' if quoting else text
        if text not in self.notices:
            self.notices.append(text)
            self.emit(Notice(text))
            notices.warning(logged)

    def report_forgotten(self) -> None:
        """Take in what a tool or a middleware has forgotten under this turn's lease."""
        with suppress(IndexError):
            while True:
                ids = self.start.lease.forgotten.pop(0)
                self.forgot, self.recalled = True, None
                for id in ids:
                    self.emit(MemoryForgotten(id))

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled("The turn was stopped. Send a message to go on.")

    def pause(self, seconds: float) -> None:
        with pacing.waiting():
            self.cancelled.wait(seconds)

    def wait_for(self, call: Callable[[], T], timeout: float | None = None) -> T:
        """Run a call that may hang. Python cannot kill a thread, so a late one is left behind."""
        self.check()
        future = workers.start(call)
        either: list[Any] = [future, self.cancelled.future]
        with pacing.waiting():
            wait(either, timeout and min(timeout, TIMEOUT_MAX), FIRST_COMPLETED)
        if not future.done():
            self.check()
            raise TimeoutError(f"no answer within {timeout:g} seconds")
        return future.result()


def turn_of(runtime: Any) -> Turn:
    return cast(Turn, caller_of(runtime.context))

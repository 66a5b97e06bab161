"""What a user's own tools are told of the person that they work for."""

import logging
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any

from keepwell.errors import InvalidInput

# For applications that do not show `Reply.notices`. One that does can switch this logger off.
notices = logging.getLogger("keepwell.notices")

# Keys of a tool's `metadata`. They carry our name so that a remote server's hints cannot set them.
READ_ONLY = "keepwell_read_only"
UNTRUSTED = "keepwell_untrusted"
# The memory tools that write: they follow the memory policy instead of waiting for approval.
CHANGES_MEMORY = "keepwell_changes_memory"
# On such a tool: a function of the caller and the arguments. If it gives a reason, the call waits after all.
HOLD = "keepwell_hold"
# The key of a run's `configurable` that holds the user's zone, for a tool that needs no more of them.
TIMEZONE = "keepwell_timezone"
# In the artifact of a result that the ledger wrote for the model. Such a result is never a reply by itself.
ACTION = "keepwell_action"
# In a memory tool's artifact: `status` (saved, found, forgotten or refused), and `memories` (id and text).
MEMORY = "keepwell_memory"
# In the `response_metadata` of a request's newest message: the id of the memory that matches it best.
BEST_MATCH = "keepwell_best_match"
# How the result of a search of the documents begins, when they do not cover the question.
NO_MATCH = "No match: the documents do not cover this."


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

    def __getstate__(self) -> dict[str, Any]:
        # A turn's context also carries its caller, which cannot be copied.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


current_action: ContextVar[str | None] = ContextVar("keepwell_action", default=None)


def idempotency_key() -> str:
    """Inside a write tool: the action's id, to pass to a service that drops repeated requests."""
    key = current_action.get()
    if key is None:
        raise InvalidInput("There is no idempotency key here. Call this inside a write tool.")
    return key


def status_of(result: object) -> str | None:
    """The action's status, if the ledger wrote this result."""
    artifact = getattr(result, "artifact", None)
    return artifact[ACTION]["status"] if isinstance(artifact, dict) and ACTION in artifact else None


@dataclass
class Seen:
    """Whatever shows the model a memory, or a message from outside its window, adds it here."""

    memories: set[str] = field(default_factory=set)
    # Each is a thread's key and a position.
    messages: set[tuple[str, int]] = field(default_factory=set)

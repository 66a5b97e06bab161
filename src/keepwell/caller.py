"""What Keepwell's own tools are handed, whether they run in its turn or in someone else's agent."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from langgraph.config import get_config

from keepwell.context import Context, Seen
from keepwell.errors import ConfigError
from keepwell.events import Event
from keepwell.records import Passage
from keepwell.text import checked_id

_CARRIED = "_keepwell_caller"


@dataclass(kw_only=True)
class Caller:
    """A user, and the message of theirs that is being answered, if that is known."""

    context: Context
    thread: str | None = None
    position: int | None = None
    private: bool = False
    emit: Callable[[Event], None] = field(default=lambda _: None)
    # The passages cited so far. A passage's number is its place here.
    sources: list[Passage] = field(default_factory=list)
    seen: Seen = field(default_factory=Seen)

    @property
    def user_id(self) -> str:
        return self.context.user_id

    def run_context(self) -> Context:
        """The context to run a graph with, from which `caller_of` gives this caller back."""
        context = copy(self.context)
        vars(context)[_CARRIED] = self
        return context


def caller_of(context: Any) -> Caller:
    """From a run's context. `configurable`, which LangMem reads, may name the user but not disagree."""
    if isinstance(carried := getattr(context, _CARRIED, None), Caller):
        return carried
    named = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
    configured = get_config().get("configurable", {}).get("user_id")
    if named is None and configured is None:
        raise ConfigError('Memory needs to know the user. Invoke the agent with context={"user_id": ...}.')
    if named is not None and configured is not None and named != configured:
        raise ConfigError("The run's context and its configurable name different users. Pass the same id.")
    user_id = checked_id(configured if named is None else named, "user id")
    return Caller(context=context if isinstance(context, Context) else Context(user_id))

"""What Keepwell's own tools are handed, whether they run in its turn or in someone else's agent."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import UTC, tzinfo
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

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


def caller_of(context: Any, user_field: str = "user_id") -> Caller:
    if isinstance(carried := getattr(context, _CARRIED, None), Caller):
        return carried
    return Caller(context=context_of(context, get_config().get("configurable", {}), user_field))


def context_of(
    context: Any, configurable: Mapping[str, Any], user_field: str = "user_id", zone: tzinfo = UTC
) -> Context:
    """From a run's context. `configurable`, which LangMem reads, may name the user but not disagree."""

    def given(name: str) -> Any:
        return context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)

    own = context.user_id if isinstance(context, Context) else given(user_field)
    named = (own, configurable.get(user_field, configurable.get("user_id")))
    ids = [str(each) if type(each) in (int, UUID) else each for each in named if each is not None]
    if not ids:
        raise ConfigError(
            f'Keepwell needs to know the user. Invoke the agent with context={{"{user_field}": ...}}, or put '
            f'"{user_field}" beside "thread_id" in its config, where get_state can read it too.'
        )
    if ids[0] != ids[-1]:
        raise ConfigError("The run's context and its configurable name different users. Pass the same id.")
    if isinstance(context, Context):
        return context
    with suppress(KeyError, ValueError, OSError, TypeError):  # The field may mean something else.
        zone = given("timezone") if isinstance(given("timezone"), tzinfo) else ZoneInfo(given("timezone"))
    return Context(checked_id(ids[0], "user id"), _names(given("groups")), zone, _fields(context))


def _names(groups: object) -> tuple[str, ...]:
    listed = groups if isinstance(groups, list | tuple | set | frozenset) else [groups]
    return tuple(each for each in listed if isinstance(each, str))


def _fields(context: Any) -> dict[str, Any]:
    if is_dataclass(context):
        return {each.name: getattr(context, each.name) for each in fields(context)}
    return dict(context if isinstance(context, Mapping) else getattr(context, "__dict__", {}))

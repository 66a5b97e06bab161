"""The context that a tool runs with: what the caller gave, and what the operator's hook adds.

Only the first is ever stored with an action. The hook is asked again when the tool runs.
"""

import inspect
import json
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from keepwell.context import Context
from keepwell.errors import ConfigError
from keepwell.importing import imported
from keepwell.records import Person
from keepwell.storage import people
from keepwell.storage.database import Database
from keepwell.storage.schema import now

Hook = Callable[[Person], Mapping[str, Any]]


@dataclass
class Contexts:
    db: Database
    setting: object

    @cached_property
    def hook(self) -> Hook | None:
        """Imported at first use, since most commands need no context."""
        hook: Hook | None = imported(self.setting, "context hook")
        if hook is not None and (not callable(hook) or inspect.iscoroutinefunction(hook)):
            raise ConfigError("The setting 'context' must be a plain function from a Person to a dict.")
        return hook

    def completed(self, context: Context) -> Context:
        """With the hook's fields, which win. Completing it twice asks the hook once."""
        if self.hook is None or isinstance(context.extra, ChainMap):
            return context
        with self.db.read() as connection:
            person = people.get(connection, context.user_id)
        try:
            supplied = self.hook(person)
        except Exception as error:
            # Its message may quote a credential.
            raise ConfigError(f"The context hook raised {type(error).__name__}. Fix the hook.") from error
        if not isinstance(supplied, Mapping):
            raise ConfigError(f"The context hook gave a {type(supplied).__name__}. Return a dict.")
        return replace(context, extra=ChainMap(dict(supplied), dict(context.extra)))

    def restored(self, user_id: str, stored: dict[str, Any]) -> Context:
        zone = stored["timezone"]
        zone = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
        return self.completed(Context(user_id, tuple(stored["groups"]), zone, stored["extra"]))


def to_stored(context: Context, private: bool) -> dict[str, Any]:
    supplied = context.extra.maps[0] if isinstance(context.extra, ChainMap) else {}
    extra = {name: value for name, value in context.extra.items() if name not in supplied}
    for name, value in extra.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise ConfigError(
                f"The context's {name!r} is not plain data, so it cannot be stored until an approver "
                "decides. Supply it from the context hook."
            ) from None
    offset = now().astimezone(context.timezone).utcoffset() or timedelta()
    zone = getattr(context.timezone, "key", None) or offset.total_seconds()
    return {"groups": list(context.groups), "timezone": zone, "extra": extra, "private": private}

"""The shape in which each feature says how to take a forgotten fact out of its rows."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Delete, Update

# What stands where text was taken out.
FORGOTTEN = "[forgotten]"

# Anything nested further is read as text, so that it cannot exhaust the stack.
_DEEPEST = 50


@dataclass(frozen=True)
class Scrub:
    """Call it with a text. It gives the text back unchanged if there is nothing to take out."""

    function: Callable[[str], str]
    # At the depth `derived`: the position from which a model in this thread could see the fact.
    # For text that belongs to no thread it is 0, since nothing says what its writer saw.
    derived_from: int | None = None

    def __call__(self, text: str) -> str:
        return self.function(text)

    def written_at(self, position: int) -> "Scrub":
        """The scrub for what a model or a tool wrote at this position. It may leave nothing."""
        if self.derived_from is None or position < self.derived_from:
            return self
        return Scrub(lambda text: text and FORGOTTEN, 0)


class Edit(NamedTuple):
    """A change that is worked out first, so that a preview can count it and a lock is held briefly."""

    places: list[str]
    statement: Update | Delete


def scrub_json(value: Any, scrub: Scrub, depth: int = 0) -> Any:
    """Scrub every string, keys too."""
    if isinstance(value, dict | list) and depth > _DEEPEST:
        text = json.dumps(value, ensure_ascii=False, default=str)
        return value if (scrubbed := scrub(text)) == text else scrubbed
    if isinstance(value, dict):
        return {scrub_json(key, scrub): scrub_json(item, scrub, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub_json(item, scrub, depth + 1) for item in value]
    if isinstance(value, int) and not isinstance(value, bool):
        # A phone or member number. A count or a year is too short to be a fact by itself.
        return value if abs(value) < 10_000 or scrub(str(value)) == str(value) else 0
    return scrub(value) if isinstance(value, str) else value


def scrub_arguments(args: dict[str, Any], scrub: Scrub) -> dict[str, Any]:
    """The names belong to the tool's schema, and stay."""
    return {name: scrub_json(value, scrub) for name, value in args.items()}

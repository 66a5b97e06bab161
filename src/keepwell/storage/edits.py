"""The shape in which each feature says how to take a forgotten fact out of its rows."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Delete, Insert, Update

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
    # The positions, after that, of the turns that the person chose to keep.
    kept: frozenset[int] = frozenset()
    # The first position at which the thread held the fact, if it did.
    stated_from: int | None = None
    # Takes out of the transcript's message at a position just what the plan chose there.
    cut: Callable[[int, str], str] | None = None

    def __call__(self, text: str) -> str:
        return self.function(text)

    def said_at(self, position: int, text: str) -> str:
        """The transcript's message at this position, scrubbed."""
        return self.cut(position, text) if self.cut else self.function(text)

    def written_at(self, position: int) -> "Scrub":
        """The scrub for what a model or a tool wrote at this position. It may be `WIPE`."""
        if self.derived_from is None or position < self.derived_from or position in self.kept:
            return self
        return WIPE


WIPE = Scrub(lambda text: text and FORGOTTEN, 0)


class Edit(NamedTuple):
    """A change that is worked out first, so that a preview can count it and a lock is held briefly."""

    places: list[str]
    statement: Update | Delete | Insert


def scrub_json(value: Any, scrub: Scrub, depth: int = 0) -> Any:
    """Scrub every string, keys too."""
    if scrub is WIPE and isinstance(value, dict | list | int | float):
        return type(value)()  # A number, or the length of a list, can tell as much as words.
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
    """The names belong to the tool's schema, and stay. Only a wipe allows that a model made them up."""
    if scrub is WIPE:
        return {}
    return {name: scrub_json(value, scrub) for name, value in args.items()}

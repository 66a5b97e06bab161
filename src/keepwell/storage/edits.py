"""The shape in which each feature says how to take a forgotten fact out of its rows."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import Update

# Gives the text back unchanged if there is nothing to take out.
Scrub = Callable[[str], str]


class Edit(NamedTuple):
    """A change that is worked out first, so that a preview can count it and a lock is held briefly."""

    places: list[str]
    statement: Update


def scrub_json(value: Any, scrub: Scrub) -> Any:
    """Scrub every string, keys too. Text that holds JSON, as tools' results often do, stays JSON."""
    if isinstance(value, dict):
        return {scrub_json(key, scrub): scrub_json(item, scrub) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub_json(item, scrub) for item in value]
    if isinstance(value, int) and not isinstance(value, bool):
        # A phone or member number. A count or a year is too short to be a fact by itself.
        return value if abs(value) < 10_000 or scrub(str(value)) == str(value) else 0
    if not isinstance(value, str):
        return value
    if value[:1] in ("{", "["):
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            return scrub(value)
        scrubbed = scrub_json(parsed, scrub)
        return value if scrubbed == parsed else json.dumps(scrubbed, ensure_ascii=False)
    return scrub(value)


def scrub_arguments(args: dict[str, Any], scrub: Scrub) -> dict[str, Any]:
    """The names belong to the tool's schema, and stay."""
    return {name: scrub_json(value, scrub) for name, value in args.items()}

"""Checks a client's `response_format`, which could otherwise keep the server busy for as long as it liked."""

from typing import Any

from keepwell.errors import InvalidInput

_MOST_PARTS = 5_000
_MAPS = ("properties", "$defs", "definitions", "dependentSchemas")
_VALUES = ("const", "default", "enum", "examples")
_SLOW = ("pattern", "patternProperties", "$dynamicRef", "$recursiveRef", "$id", "id")


def checked_schema(given: dict[str, Any] | None) -> dict[str, Any] | None:
    """From a JSON Schema, or from OpenAI's wrapping of one."""
    match given:
        case None:
            return None
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}} | schema:
            pass
    parts: list[Any] = [schema]
    for _ in range(_MOST_PARTS):
        if not parts:
            return schema
        if isinstance(part := parts.pop(), list):
            parts += part
        elif isinstance(part, dict):
            parts += _inner_parts(part, schema, is_root=part is schema)
    raise InvalidInput(
        f"The response_format holds itself, or has over {_MOST_PARTS:,} parts once each $ref is filled in. "
        "Simplify it."
    )


def _inner_parts(part: dict[str, Any], root: dict[str, Any], is_root: bool) -> list[Any]:
    found: list[Any] = []
    for name, value in part.items():
        if name in _SLOW and not (is_root and name.endswith("id")):
            raise InvalidInput(
                f"Over HTTP, a response_format cannot use {name!r}. Check that in your own code."
            )
        if name == "$ref":
            section, _, key = str(value).removeprefix("#/").partition("/")
            held = root.get(section) if section in ("$defs", "definitions") and str(value)[0] == "#" else None
            if not isinstance(held, dict) or key not in held or set(key) & set("/~%"):
                raise InvalidInput(
                    "A $ref in the response_format must be #/$defs/NAME, of a NAME that it defines."
                )
            found.append(held[key])
        elif name in _MAPS and isinstance(value, dict):
            found += value.values()
        elif name not in _VALUES and isinstance(value, dict | list):
            found.append(value)
    return found

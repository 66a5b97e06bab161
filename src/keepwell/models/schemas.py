"""Tools' schemas as providers take them. Arguments are still checked against the tool's own."""

import json
import re
from collections.abc import Iterable
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

# Anthropic and OpenAI refuse these at a schema's root, and with them the whole request.
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_CLAUDE_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_written: dict[tuple[str, str, Any], str] = {}


def written_out(tool: Any) -> str:
    """A tool's definition as JSON."""
    if not isinstance(tool, BaseTool):
        return json.dumps(tool, default=str)
    if isinstance(tool.args_schema, dict):
        return json.dumps([tool.name, tool.description, tool.args_schema], ensure_ascii=False, default=str)
    # Remembered, because making a class's schema costs more than the rest of a call.
    if (text := _written.get(key := (tool.name, tool.description, tool.args_schema))) is None:
        if len(_written) > 1_000:
            _written.clear()
        text = _written[key] = json.dumps(convert_to_openai_tool(tool), ensure_ascii=False, default=str)
    return text


def offered(tools: Iterable[Any], model: str) -> list[Any]:
    """The tools as this model is shown them."""
    return [each for each in map(_flattened, tools) if not _refused_argument(each, model)]


def left_out(tools: Iterable[BaseTool], model: str) -> list[str]:
    """A notice for each tool that this model cannot be shown."""
    return [
        f"The tool {tool.name!r} is left out: {model} refuses the argument name {name!r}. "
        "Use up to 64 ASCII letters, digits, dots, hyphens and underscores."
        for tool in tools
        if (name := _refused_argument(_flattened(tool), model))
    ]


def is_refused_by_claude(tool: BaseTool) -> bool:
    return _refused_argument(_flattened(tool), "claude") is not None


def _refused_argument(tool: Any, model: str) -> str | None:
    if "claude" not in model or not isinstance(tool, BaseTool):
        return None
    schema: Any = tool.args_schema
    names = schema.get("properties", ()) if isinstance(schema, dict) else getattr(schema, "model_fields", ())
    return next((name for name in names if not _CLAUDE_PROPERTY.fullmatch(name)), None)


def _flattened(tool: Any) -> Any:
    schema = getattr(tool, "args_schema", None)
    if not isinstance(schema, dict) or not schema.keys() & _COMBINATORS:
        return tool
    properties, required = _merged(schema, schema, ())
    flat = {name: value for name, value in schema.items() if name not in _COMBINATORS}
    flat |= {"type": "object", "properties": properties, "required": sorted(required)}
    choices = [_merged(each, schema, ())[1] for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]
    description = tool.description
    if choices and all(each - required for each in choices):
        description += f"\nGive {', or '.join(' and '.join(sorted(each - required)) for each in choices)}."
    return tool.model_copy(update={"args_schema": flat, "description": description})


def _merged(schema: Any, root: dict[str, Any], seen: tuple[str, ...]) -> tuple[dict[str, Any], set[str]]:
    """The properties of every branch, and the names that are required whichever is taken."""
    if not isinstance(schema, dict):
        return {}, set()
    properties, required = dict(schema.get("properties", {})), set(schema.get("required", ()))
    groups = [[each] for each in schema.get("allOf", ())] + [schema.get("anyOf"), schema.get("oneOf")]
    if (reference := schema.get("$ref", "")).startswith("#/") and reference not in seen:
        target: Any = root
        for part in reference[2:].split("/"):
            target = target.get(part) if isinstance(target, dict) else None
        groups, seen = [*groups, [target]], (*seen, reference)
    for group in filter(None, groups):
        branches = [_merged(each, root, seen) for each in group]
        required |= set.intersection(*(names for _, names in branches))
        for name in dict.fromkeys(name for found, _ in branches for name in found):
            forms = [found[name] for found, _ in branches if name in found]
            form = forms[0] if forms.count(forms[0]) == len(forms) else {"anyOf": forms}
            properties[name] = (
                {"allOf": [properties[name], form]} if properties.get(name, form) != form else form
            )
    return properties, required

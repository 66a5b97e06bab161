"""The JSON schema of one decision, made from the tools on offer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

# The choice of no tool. A tool's name cannot hold a space, so none can clash with it.
NO_TOOL = "no tool"
# Servers compile a schema into a grammar. A look-ahead in a pattern fails the request, and a large
# maxLength crashes Ollama's runner, so only the shape is kept. The tool still checks the rest.
_KEPT = ("type", "enum", "const", "required")
_KEPT_FORMATS = ("date", "time", "date-time", "uuid")


@dataclass(frozen=True)
class Offer:
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, tool: Any) -> "Offer":
        function = convert_to_openai_tool(tool)["function"]
        return cls(function["name"], function.get("description", ""), function.get("parameters", {}))


def decision_schema(offers: Sequence[Offer], *, may_decline: bool) -> dict[str, Any]:
    """Matches `{"tool": NAME, "arguments": {...}}` for each offer, and `{"tool": "no tool"}` if allowed."""
    choices = [
        _object(tool={"const": offer.name}, arguments=_shape({"properties": {}, **offer.parameters}))
        for offer in offers
    ]
    if may_decline:
        choices.append(_object(tool={"const": NO_TOOL}))
    return {"type": "object", "anyOf": choices}


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _shape(schema: Any) -> dict[str, Any]:
    # References are already inlined, except in a type that holds itself: any value passes there.
    if not isinstance(schema, Mapping):
        return {}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        if "properties" not in schema:
            return {"anyOf": [_shape(option) for option in options]}
    shape = {key: schema[key] for key in _KEPT if key in schema}
    if schema.get("format") in _KEPT_FORMATS:
        shape["format"] = schema["format"]
    if schema.get("type") == "array":
        shape["items"] = _shape(schema.get("items"))
    if "properties" in schema:
        shape["type"] = "object"
        shape["properties"] = {name: _shape(field) for name, field in schema["properties"].items()}
        shape["additionalProperties"] = bool(schema.get("additionalProperties"))
    return shape

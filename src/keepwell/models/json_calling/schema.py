"""The tools on offer, and their arguments as schemas that a local server can enforce."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

# The choice of no tool. A tool's name cannot hold a space, so none can clash with it.
NO_TOOL = "just chat"
# Servers compile a schema into a grammar. A look-ahead in a pattern fails the request, and a large
# maxLength crashes Ollama's runner, so only the shape is kept. The tool still checks the rest.
_KEPT = ("type", "enum", "const", "required")
_KEPT_FORMATS = ("date", "time", "date-time", "uuid")


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, tool: Any) -> "ToolSpec":
        function = convert_to_openai_tool(tool)["function"]
        return cls(function["name"], function.get("description", ""), function.get("parameters", {}))

    @property
    def schema(self) -> dict[str, Any]:
        return shape({"properties": {}, **self.parameters})

    @property
    def summary(self) -> str:
        """One line: its name, arguments and description, and what it says of each argument."""
        fields = self.parameters.get("properties", {})
        notes = [
            f"{name}: {it['description']}"
            for name, it in fields.items()
            if isinstance(it, dict) and "description" in it
        ]
        return " ".join(f"- {self.name}({', '.join(fields)}): {self.description} {' '.join(notes)}".split())


def object_of(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def shape(schema: Any) -> dict[str, Any]:
    # References are already inlined, except in a type that holds itself: any value passes there.
    if not isinstance(schema, Mapping):
        return {}
    if (options := schema.get("anyOf") or schema.get("oneOf")) and "properties" not in schema:
        return {"anyOf": [shape(option) for option in options]}
    kept = {key: schema[key] for key in _KEPT if key in schema}
    if schema.get("format") in _KEPT_FORMATS:
        kept["format"] = schema["format"]
    if schema.get("type") == "array":
        kept["items"] = shape(schema.get("items"))
    if "properties" in schema:
        kept["type"] = "object"
        kept["properties"] = {name: shape(field) for name, field in schema["properties"].items()}
        kept["additionalProperties"] = bool(schema.get("additionalProperties"))
    return kept

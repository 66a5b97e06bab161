"""The shape that a caller wants an answer in."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from keepwell import limits
from keepwell.errors import ConfigError, InvalidInput, KeepwellError, TooLarge

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

_FENCE = re.compile(r"^\s*```\w*|```\s*$")
_DESCRIPTION = "Give your final answer by calling this, once you need no other tool. Do not answer in text."
# A turn that waits for approval stores its schema. This finds the class again, while the process has it.
_classes: WeakValueDictionary[str, type] = WeakValueDictionary()


@dataclass(frozen=True)
class ResponseFormat:
    schema: dict[str, Any]
    kind: type | None = None

    @classmethod
    def of(cls, given: object) -> Self:
        """From a Pydantic model, a dataclass, a TypedDict or a JSON Schema."""
        from keepwell.tools.validation import schema_problem

        kind = given if isinstance(given, type) else None
        try:
            schema: Any = TypeAdapter(kind).json_schema() if kind else given
            text = json.dumps(schema, allow_nan=False)
            if len(text) > limits.SCHEMA:
                raise TooLarge(
                    f"The response_format's schema is over {limits.SCHEMA:,} characters. Shorten it."
                )
            schema = json.loads(text)
            if kind and "$ref" in schema:  # A model that holds itself.
                schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
            is_object = isinstance(schema, dict) and schema.get("type") == "object"
            problem = schema_problem(schema) if is_object else 'its type is not "object"'
        except TooLarge:
            raise
        except (PydanticUserError, TypeError, ValueError, RecursionError):
            problem = "it cannot be written as JSON Schema"
        if problem:
            raise InvalidInput(
                f"The response_format cannot be used: {problem}. "
                "Give a Pydantic model, or an object's JSON Schema."
            )
        if kind:
            _classes[json.dumps(schema, sort_keys=True)] = kind
        return cls(schema, kind)

    def stored(self) -> dict[str, Any]:
        # As text, because PostgreSQL's JSON may reorder keys, and the prompt must not change.
        return {"schema": json.dumps(self.schema), "is_class": self.kind is not None}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        schema = json.loads(stored["schema"])
        return cls(schema, _classes.get(json.dumps(schema, sort_keys=True)) if stored["is_class"] else None)

    def as_tool(self, taken: set[str]) -> "BaseTool":
        from langchain_core.tools import StructuredTool

        name = re.sub(r"[^a-zA-Z0-9_-]", "", str(self.schema.get("title", "")))[:60] or "final_answer"
        while name in taken:
            name += "_"
        description = f"{_DESCRIPTION} {self.schema.get('description', '')}".strip()
        return StructuredTool(
            name=name, description=description, args_schema={"properties": {}, **self.schema}
        )

    def validated(self, text: str) -> Any:
        """Raises `InvalidInput`, in words for the model, if the text is not JSON that fits."""
        from keepwell.tools.results import explain
        from keepwell.tools.validation import validate_args

        if self.kind is None:
            try:
                value = json.loads(text)
            except (ValueError, RecursionError):
                raise InvalidInput("It is not JSON.") from None
            return validate_args(self.as_tool(set()), value)
        try:
            return TypeAdapter(self.kind).validate_json(text)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            raise InvalidInput("; ".join(problems).lstrip(": ")) from None
        except KeepwellError:
            raise
        except Exception as error:  # Pydantic passes on all but ValueError and AssertionError.
            raise ConfigError(
                f"A validator of the response_format {self.kind.__name__} failed: {explain(error)} "
                "Raise ValueError there, so that the model is told and can try again."
            ) from error

    def found_in(self, text: str) -> Any:
        with suppress(InvalidInput):
            return self.validated(text)
        return None


def unfenced(text: str) -> str:
    return _FENCE.sub("", text).strip()

"""Checks a call's arguments before anyone is asked to approve them."""

import json
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import to_jsonable_python

from keepwell.errors import InvalidInput, suggest
from keepwell.text import clean_json

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_PROBLEMS_SHOWN = 5


def validate_args(tool: BaseTool, args: object) -> dict[str, Any]:
    """The arguments that will run, as JSON values. Validating them again changes nothing."""
    if not isinstance(args, dict):
        raise InvalidInput(f"The arguments of {tool.name} must be an object of names and values.")
    given = {name: _as_json(tool, name, value) for name, value in clean_json(args).items()}
    if isinstance(tool.args_schema, dict):
        _check_json_schema(tool, tool.args_schema, given)
        return given
    return _settled(tool, given)


def json_validator(schema: dict[str, Any]) -> "Validator":
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    kind = validator_for(schema, default=Draft202012Validator)
    # With no registry of its own, jsonschema would fetch whatever address a `$ref` names.
    return kind(schema, format_checker=kind.FORMAT_CHECKER, registry=Registry())


def _as_json(tool: BaseTool, name: object, value: object) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=to_jsonable_python))
    except (ValueError, TypeError):
        raise _invalid(tool, [((name,), "it is not a JSON value")]) from None


def _check_json_schema(tool: BaseTool, schema: dict[str, Any], given: dict[str, Any]) -> None:
    from referencing.exceptions import Unresolvable

    open_ended = ("additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf")
    if "properties" in schema and not any(
        keyword in schema and schema[keyword] is not False for keyword in open_ended
    ):
        _refuse_unknown(tool, given, schema["properties"])
    try:
        problems = [
            (error.absolute_path, error.message) for error in json_validator(schema).iter_errors(given)
        ]
    except Unresolvable as error:
        raise InvalidInput(
            f"The schema of {tool.name} refers to {error.ref}, which it does not hold. Use another tool."
        ) from None
    if problems:
        raise _invalid(tool, problems)


def _settled(tool: BaseTool, given: dict[str, Any]) -> dict[str, Any]:
    """Each value as validation leaves it, defaults included, so the person sees what the tool gets."""
    visible = tuple(cast(type[BaseModel], tool.tool_call_schema).model_fields)
    schema = _without_injected(cast(type[BaseModel], tool.get_input_schema()), visible)
    keys = {name: _input_key(schema, name) for name in visible}
    # LangChain shows the model a field's name, but validates by its alias.
    given = {keys.get(name, name): value for name, value in given.items()}
    _refuse_unknown(tool, given, keys.values())
    try:
        parsed = schema.model_validate(given)
    except ValidationError as error:
        raise _invalid(tool, [(found["loc"], found["msg"]) for found in error.errors()]) from None
    except Exception as error:  # A user's validator may raise anything, and its words may hold a secret.
        raise _invalid(tool, [((), f"its checks raised {type(error).__name__}")]) from error

    settled = dict(given)
    for name, key in keys.items():
        value = getattr(parsed, name)
        if key not in given and (value is None or value == ""):
            continue
        # The tool validates once more as it runs. A value that would not survive that stays as given:
        # a secret, which is written as stars, or one whose validator changes it every time.
        try:
            dump = parsed.model_dump(
                mode="json", include={name}, exclude_unset=key in given, by_alias=True, warnings=False
            )
            written = _as_json(tool, key, next(iter(dump.values())))
            if key in given and _alike(written, given[key]):
                continue
            if getattr(schema.model_validate(settled | {key: written}), name) == value:
                settled[key] = written
        except Exception:  # noqa: BLE001 - whatever the reason, the value stays as given
            continue
    return {key: settled[key] for key in keys.values() if key in settled}


def _alike(first: object, second: object) -> bool:
    """Equal but for order, which a set changes each time that it is written out."""
    return Counter(json.dumps(first)) == Counter(json.dumps(second))


@lru_cache(maxsize=1024)
def _without_injected(schema: type[BaseModel], visible: tuple[str, ...]) -> type[BaseModel]:
    """`tool_call_schema` drops validators and `args_schema` demands `runtime`: this does neither."""
    injected: dict[str, Any] = {name: (Any, None) for name in schema.model_fields if name not in visible}
    return create_model(schema.__name__, __base__=schema, **injected) if injected else schema


def _input_key(schema: type[BaseModel], name: str) -> str:
    alias = schema.model_fields[name].validation_alias
    return alias if isinstance(alias, str) else name


def _refuse_unknown(tool: BaseTool, given: dict[str, Any], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            advice = suggest(str(name), known) if known else "It takes none."
            raise InvalidInput(f"{tool.name} has no argument {str(name)[:80]!r}. {advice}")


def _invalid(tool: BaseTool, problems: Iterable[tuple[Iterable[object], str]]) -> InvalidInput:
    lines = []
    for path, message in list(problems)[:_PROBLEMS_SHOWN]:
        field = ".".join(map(str, path))
        reason = " ".join(message.removeprefix("Value error, ").split()).rstrip(".")
        if len(reason) > 300:  # jsonschema quotes the whole value, and then says what is wrong with it.
            reason = f"{reason[:100]} ... {reason[-200:]}"
        lines.append(f"{field}: {reason}" if field else reason)
    return InvalidInput(f"Invalid arguments for {tool.name}: {'; '.join(lines)}. Correct that and try again.")

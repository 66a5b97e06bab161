"""Checks a call's arguments before anyone is asked to approve them."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, cast

from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import ErrorDetails, to_jsonable_python

from keepwell.errors import InvalidInput, suggest
from keepwell.limits import ARGUMENT_DEPTH
from keepwell.text import clean_json, clipped

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

Location = tuple[str | int, ...]
_PROBLEMS_SHOWN = 5
_BLANK = (None, "")
_EXTRA_KEY_ERRORS = ("extra_forbidden", "unexpected_keyword_argument")


def validate_args(tool: BaseTool, args: object) -> dict[str, Any]:
    """The arguments that will run, as JSON values. Validating them again changes nothing."""
    if not isinstance(args, dict):
        raise InvalidInput(f"The arguments of {tool.name} must be an object of names and values.")
    try:
        given = {name: _as_json(tool, name, value) for name, value in clean_json(args).items()}
        if clipped(given, ARGUMENT_DEPTH) != given:
            raise RecursionError
        if isinstance(tool.args_schema, dict):
            return _by_json_schema(tool, tool.args_schema, given)
        return _by_model(tool, given)
    except RecursionError:
        raise _invalid(tool, [((), f"they nest too deeply, past {ARGUMENT_DEPTH} levels")]) from None


def _json_validator(schema: dict[str, Any]) -> "Validator":
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    kind = validator_for(schema, default=Draft202012Validator)
    # With no registry of its own, jsonschema would fetch whatever address a `$ref` names.
    return kind(schema, format_checker=kind.FORMAT_CHECKER, registry=Registry())


def schema_problem(schema: Any) -> str | None:
    """Why this is not valid JSON Schema, if it is not."""
    from jsonschema import SchemaError

    try:
        _json_validator(schema).check_schema(schema)
    except SchemaError as error:
        return error.message
    return None


def _as_json(tool: BaseTool, name: object, value: object) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=to_jsonable_python))
    except (ValueError, TypeError):
        raise _invalid(tool, [((name,), "it is not a JSON value")]) from None


def _by_json_schema(tool: BaseTool, schema: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    from referencing.exceptions import Unresolvable

    validator = _json_validator(schema)

    def complete(value: Any, schemas: Iterable[Any], path: Location) -> Any:
        parts = [part for each in schemas for part in _subschemas(validator, each, value)]
        if isinstance(value, list):
            return [complete(item, _item_schemas(parts, at), (*path, at)) for at, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        fields = {name: field for part in parts for name, field in part.get("properties", {}).items()}
        found = {name: _property_schemas(parts, name) for name in value}
        # An inner object that lists no properties is free-form.
        if fields or (not path and "properties" in schema):
            _refuse_unknown(tool, [name for name in value if not found[name]], fields, path)
        defaults = {name: field.get("default") for name, field in fields.items() if isinstance(field, dict)}
        inner = {name: complete(value[name], found[name], (*path, name)) for name in value}
        return _with_defaults(inner, deepcopy(defaults) | inner)

    try:
        completed: dict[str, Any] = complete(given, [schema], ())
        if problems := [(error.absolute_path, error.message) for error in validator.iter_errors(given)]:
            raise _invalid(tool, problems)
        # Nothing obliges a schema's defaults to satisfy it.
        return completed if validator.is_valid(completed) else given
    except Unresolvable as error:
        raise InvalidInput(
            f"The schema of {tool.name} refers to {error.ref}, which it does not hold. Use another tool."
        ) from None


def _subschemas(validator: "Validator", schema: Any, value: Any) -> Iterator[dict[str, Any]]:
    """The schema, and those that it applies to this value by reference, combination or condition."""
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    def fits(branch: Any) -> bool:
        return validator.evolve(schema=branch).is_valid(value)

    if not isinstance(schema, dict) or not isinstance(value, dict | list):
        return
    yield schema
    branches = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    inner = [*schema.get("allOf", ()), *(list(filter(fits, branches)) or branches)]
    inner += [each for name, each in schema.get("dependentSchemas", {}).items() if name in value]
    if "if" in schema:
        inner += [schema["if"], schema.get("then")] if fits(schema["if"]) else [schema.get("else")]
    if "$ref" in schema:
        root = Registry().resolver_with_root(DRAFT202012.create_resource(validator.schema))
        inner.append(root.lookup(schema["$ref"]).contents)
    for each in inner:
        yield from _subschemas(validator, each, value)


def _property_schemas(parts: list[dict[str, Any]], name: str) -> list[Any]:
    """Empty if no part names the key or says that it takes further keys."""
    found = []
    for part in parts:
        named = [
            each for pattern, each in part.get("patternProperties", {}).items() if re.search(pattern, name)
        ]
        named += [part["properties"][name]] if name in part.get("properties", ()) else []
        further = part.get(
            "additionalProperties", part.get("unevaluatedProperties", name in part.get("required", ()))
        )
        found += named or ([] if further is False else [further])
    return found


def _item_schemas(parts: list[dict[str, Any]], index: int) -> Iterator[Any]:
    for part in parts:
        items = part.get("items")
        by_position = items if isinstance(items, list) else part.get("prefixItems", ())
        yield by_position[index] if index < len(by_position) else items


def _by_model(tool: BaseTool, given: dict[str, Any]) -> dict[str, Any]:
    """Each value as validation leaves it, defaults included, so the person sees what the tool gets."""
    visible = tuple(cast(type[BaseModel], tool.tool_call_schema).model_fields)
    schema = _without_injected(cast(type[BaseModel], tool.get_input_schema()), visible)
    aliases = {name: schema.model_fields[name].validation_alias for name in visible}
    keys = {name: alias if isinstance(alias, str) else name for name, alias in aliases.items()}
    # LangChain shows the model a field's name, but validates by its alias.
    given = {keys.get(name, name): value for name, value in given.items()}
    _refuse_unknown(tool, given, keys.values())
    try:
        parsed = _parse(tool, schema, given)
    except InvalidInput:
        raise
    except Exception as error:  # A user's validator may raise anything, and its words may hold a secret.
        raise _invalid(tool, [((), f"its checks raised {type(error).__name__}")]) from error

    settled = dict(given)
    for name, key in keys.items():
        value = getattr(parsed, name)
        if key not in given and value in _BLANK:
            continue
        # The tool validates once more as it runs. A value that would not survive that stays as given:
        # a secret, which is written as stars, or one whose validator changes it every time.
        with suppress(Exception):
            [full] = _dump(parsed, include={name}).values()
            sparse = _dump(parsed, include={name}, exclude_unset=True).values()
            for form in [*sparse, given[key]] if key in given else [full]:
                written = _as_json(tool, key, _with_defaults(form, full))
                if key in given and _alike(written, given[key]):
                    break
                with suppress(InvalidInput):
                    if getattr(_parse(tool, schema, settled | {key: written}), name) == value:
                        settled[key] = written
                        break
    return {key: settled[key] for key in keys.values() if key in settled}


def _parse(tool: BaseTool, schema: type[BaseModel], given: dict[str, Any]) -> BaseModel:
    """Pydantic drops an unknown key in silence, so a misspelt field would run with its default."""
    extra: list[Location] = []
    try:
        schema.model_validate(deepcopy(given), extra="forbid")
    except ValidationError as error:
        extra = [found["loc"] for found in error.errors() if found["type"] in _EXTRA_KEY_ERRORS]
    try:
        parsed = schema.model_validate(deepcopy(given))
    except ValidationError as error:
        incomplete = {found["loc"][:-1] for found in error.errors() if found["type"] == "missing"}
        misspelt = [(place, "there is no such field") for place in extra if place[:-1] in incomplete]
        reasons = [(it["loc"], _reason(it)) for it in error.errors()]
        raise _invalid(tool, misspelt + reasons) from None
    if extra:
        # "forbid" also overrules the types that allow extra keys. Those keep them, which tells them apart.
        _refuse_dropped(tool, given, _dump(parsed, fallback=str), {place[-1] for place in extra}, ())
    return parsed


def _reason(error: ErrorDetails) -> str:
    own = error.get("ctx", {}).get("error")
    return str(own) if isinstance(own, ValueError) else error["msg"]


def _dump(parsed: BaseModel, **options: Any) -> dict[str, Any]:
    return parsed.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False, **options)


def _refuse_dropped(tool: BaseTool, given: Any, kept: Any, extra: set[str | int], path: Location) -> None:
    if isinstance(given, dict):
        kept = kept if isinstance(kept, dict) else {}
        _refuse_unknown(tool, [name for name in given if name in extra], kept, path)
        for name, value in given.items():
            _refuse_dropped(tool, value, kept.get(name), extra, (*path, name))
    elif isinstance(given, list):
        for index, (value, held) in enumerate(zip_longest(given, kept if isinstance(kept, list) else ())):
            _refuse_dropped(tool, value, held, extra, (*path, index))


def _with_defaults(value: Any, full: Any) -> Any:
    """Blank defaults stay out: they tell the person nothing, and a patch must not come to clear a field."""
    if isinstance(value, dict) and isinstance(full, dict):
        defaults = {name: each for name, each in full.items() if name not in value and each not in _BLANK}
        return {name: _with_defaults(each, full.get(name)) for name, each in value.items()} | defaults
    if isinstance(value, list) and isinstance(full, list) and len(value) == len(full):
        return list(map(_with_defaults, value, full))
    return value


def _alike(first: object, second: object) -> bool:
    """Equal but for order, which a set changes each time that it is written out."""
    return Counter(json.dumps(first)) == Counter(json.dumps(second))


@lru_cache(maxsize=1024)
def _without_injected(schema: type[BaseModel], visible: tuple[str, ...]) -> type[BaseModel]:
    """`tool_call_schema` drops validators and `args_schema` demands `runtime`: this does neither."""
    injected: dict[str, Any] = {name: (Any, None) for name in schema.model_fields if name not in visible}
    return create_model(schema.__name__, __base__=schema, **injected) if injected else schema


def _refuse_unknown(
    tool: BaseTool, given: Iterable[str], known: Collection[str], path: Location = ()
) -> None:
    for name in given:
        if name not in known:
            advice = suggest(str(name), known) if known else "It takes none."
            place = ".".join(str(part)[:80] for part in (*path, name))
            raise InvalidInput(f"{tool.name} has no argument {place!r}. {advice}")


def _invalid(tool: BaseTool, problems: Iterable[tuple[Iterable[object], str]]) -> InvalidInput:
    lines = []
    for path, message in list(problems)[:_PROBLEMS_SHOWN]:
        field = ".".join(map(str, path))
        reason = " ".join(message.split()).rstrip(".")
        if len(reason) > 300:  # jsonschema quotes the whole value, and then says what is wrong with it.
            reason = f"{reason[:100]} ... {reason[-200:]}"
        lines.append(f"{field}: {reason}" if field else reason)
    return InvalidInput(f"Invalid arguments for {tool.name}: {'; '.join(lines)}. Correct that and try again.")

"""Who must be asked before a write runs: nobody, its requester, or others as well."""

import inspect
import logging
import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any

from keepwell.context import CHANGES_MEMORY, READ_ONLY, Context
from keepwell.errors import ConfigError, suggest
from keepwell.settings import ApprovalRule, Settings, UnattendedRule
from keepwell.storage.rows import Need

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

log = logging.getLogger(__name__)

_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = ("eq", "in", *_ORDERS)
_KINDS = ("user", "group", "context")
_JSON_TYPES = {bool: {"boolean"}, int: {"integer", "number"}, float: {"integer", "number"}}


def allows(rule: UnattendedRule, args: dict[str, Any]) -> bool:
    if isinstance(rule, bool):
        return rule
    if isinstance(rule, dict):
        return all(
            name in args and args[name] in (allowed if isinstance(allowed, list) else [allowed])
            for name, allowed in rule.items()
        )
    try:
        # Only a plain True: a coroutine or an error message is truthy too.
        return rule(dict(args)) is True
    except Exception as error:  # noqa: BLE001 - a broken condition must fall back on asking
        log.warning("An unattended condition raised %s, so the action waits.", type(error).__name__)
        return False


def named_tools(settings: Settings) -> dict[str, list[str]]:
    """By the setting that names them."""
    return {
        "unattended": list(settings.unattended),
        "dry_run": list(settings.dry_run) if isinstance(settings.dry_run, dict) else [],
        "approvals": [rule.tool for rule in settings.approvals],
    }


def check_rules(unattended: dict[str, UnattendedRule], arguments: Mapping[str, Collection[str]]) -> None:
    """`arguments` holds the names that each tool takes."""
    for tool, rule in unattended.items():
        if tool in arguments and isinstance(rule, dict):
            for unknown in sorted(rule.keys() - set(arguments[tool])):
                raise ConfigError(
                    f"The setting 'unattended.{tool}' names {unknown!r}, which is no argument of that tool. "
                    f"{suggest(unknown, arguments[tool])}"
                )


def needs(rules: Iterable[ApprovalRule], tool: str, args: dict[str, Any], context: Context) -> list[Need]:
    """What each matching rule asks for. Raises ConfigError if that cannot be told."""
    found = []
    for rule in rules:
        if rule.tool == tool and _matches(rule, args, context):
            names = [name for name in _approvers(rule, args, context) if name != f"user:{context.user_id}"]
            if len(names) < rule.count and not any(name.startswith("group:") for name in names):
                raise _broken(rule, f"needs {rule.count} of the approvers, and too few are not the requester")
            found.append(Need(approvers=names, count=rule.count, notify=rule.notify))
    return found


def _matches(rule: ApprovalRule, args: dict[str, Any], context: Context) -> bool:
    if callable(rule.when):
        # A function that forgets to return must not wave the call through.
        if not isinstance(answer := _called(rule, rule.when, args, context), bool):
            raise _broken(rule, f"has a 'when' that gave {type(answer).__name__}, not True or False")
        return answer
    return all(
        _holds(args.get(name), test, wanted)
        for name, tests in (rule.when or {}).items()
        for test, wanted in tests.items()
    )


def _holds(value: Any, test: str, wanted: Any) -> bool:
    """A value that is missing, or cannot be compared, matches: doubt means asking."""
    if test == "in":
        return any(_holds(value, "eq", each) for each in wanted)
    try:
        if isinstance(wanted, date):
            value = type(wanted).fromisoformat(value)
        elif _is_number(wanted):
            # A Decimal argument is text in JSON.
            value, wanted = Decimal(str(value)), Decimal(str(wanted))
        if type(value) is not type(wanted):
            return True
        return bool(_ORDERS.get(test, operator.eq)(value, wanted))
    except (TypeError, ValueError, InvalidOperation):
        return True


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _approvers(rule: ApprovalRule, args: dict[str, Any], context: Context) -> list[str]:
    given = _called(rule, rule.approvers, args, context) if callable(rule.approvers) else rule.approvers
    names = []
    for name in _checked_approvers(rule, given):
        kind, _, field = name.partition(":")
        if kind != "context":
            names.append(name)
            continue
        value = context.extra.get(field)
        ids = list(value) if isinstance(value, list | tuple | set) else [value]
        if not ids or not all(type(id) in (str, int) and str(id).strip() for id in ids):
            raise _broken(rule, f"asks the requester's {field!r}, and their context names nobody there")
        names += [f"user:{id}" for id in ids]
    return list(dict.fromkeys(names))


def _called(rule: ApprovalRule, function: Callable[..., Any], args: dict[str, Any], context: Context) -> Any:
    """A function takes the arguments and, if it has a second parameter, the requester's context."""
    parameters = inspect.signature(function).parameters.values()
    wants_context = sum(each.default is each.empty for each in parameters) > 1
    try:
        return function(deepcopy(args), *([context] if wants_context else []))
    except Exception as error:
        raise _broken(rule, f"raised {type(error).__name__}") from error


def _checked_approvers(rule: ApprovalRule, given: object) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names:
        raise _broken(rule, "names no approvers")
    for name in names:
        kind, _, rest = str(name).partition(":")
        if kind not in _KINDS or not rest or rest != rest.strip():
            raise _broken(rule, f"has the approver {name!r}, not group:NAME, user:ID or context:FIELD")
    return list(names)


def check_form(rule: ApprovalRule) -> None:
    """All that can be checked without the tool."""
    if any(inspect.iscoroutinefunction(part) for part in (rule.when, rule.approvers)):
        raise _broken(rule, "has an async function, where a plain one is needed")
    if not callable(rule.approvers):
        names = set(_checked_approvers(rule, rule.approvers))
        if len(names) < rule.count and all(name.startswith("user:") for name in names):
            raise _broken(rule, f"has count = {rule.count}, and names fewer people")
    if rule.when is None or callable(rule.when):
        return
    if not isinstance(rule.when, dict) or not all(isinstance(t, dict) and t for t in rule.when.values()):
        raise _broken(rule, "has a 'when' that is not of the form { amount = { gt = 500 } }")
    for name, tests in rule.when.items():
        for test, wanted in tests.items():
            if test not in _OPERATORS:
                raise _broken(rule, f"tests {name!r} with {test!r}", suggest(str(test), _OPERATORS))
            if (test == "in") != isinstance(wanted, list | tuple) or wanted in ([], ()):
                raise _broken(rule, f"must give {test!r} {'a list' if test == 'in' else 'one value'}")
            if test in _ORDERS and not (_is_number(wanted) or isinstance(wanted, date)):
                raise _broken(rule, f"must give {test!r} a number or a date, without quotes")


def check_against(rules: Iterable[ApprovalRule], tools: "Mapping[str, BaseTool]") -> None:
    """A rule that could never match is an error. Rules for other tools are passed over."""
    for rule in rules:
        if (tool := tools.get(rule.tool)) is None:
            continue
        if (tool.metadata or {}).keys() & {READ_ONLY, CHANGES_MEMORY}:
            raise _broken(rule, "is for a tool that runs without approval, so it would never apply")
        for name, tests in rule.when.items() if isinstance(rule.when, dict) else ():
            if name not in tool.args:
                raise _broken(rule, f"names {name!r}, which is no argument of it", suggest(name, tool.args))
            for test, wanted in tests.items():
                for value in wanted if test == "in" else [wanted]:
                    if not _could_be(value, test, tool.args[name], _definitions(tool)):
                        raise _broken(rule, f"compares {name!r} with {value!r}, which it can never be")


def _definitions(tool: "BaseTool") -> dict[str, Any]:
    """By their references. An Enum argument's values are there, and not in its own schema."""
    schema: Any = tool.tool_call_schema
    whole = schema if isinstance(schema, dict) else schema.model_json_schema()
    return {
        f"#/{part}/{name}": each
        for part in ("$defs", "definitions")
        for name, each in whole.get(part, {}).items()
    }


def _could_be(value: object, test: str, schema: Any, definitions: dict[str, Any]) -> bool:
    if not isinstance(schema, dict):
        return True
    if (reference := schema.get("$ref")) in definitions:
        others = {name: each for name, each in definitions.items() if name != reference}
        return _could_be(value, test, definitions[reference], others)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return any(_could_be(value, test, branch, definitions) for branch in branches)
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if choices and test not in _ORDERS and not isinstance(value, date):
        return value in choices
    if schema.get("format") == "date" and isinstance(value, str):
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", value))
    types = schema.get("type")
    fitting = _JSON_TYPES.get(type(value), {"number"} if _is_number(value) else {"string"})
    return types is None or bool(fitting & {*([types] if isinstance(types, str) else types)})


def _broken(rule: ApprovalRule, problem: str, fix: str = "") -> ConfigError:
    return ConfigError(f"The approval rule for {rule.tool} {problem}. {fix}".strip())

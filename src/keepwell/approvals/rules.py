"""When a write may run with nobody asked."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from keepwell.errors import ConfigError, suggest
from keepwell.settings import UnattendedRule

log = logging.getLogger(__name__)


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


def check_rules(unattended: dict[str, UnattendedRule], arguments: Mapping[str, Collection[str]]) -> None:
    """`arguments` holds the names that each tool takes."""
    for tool, rule in unattended.items():
        if tool in arguments and isinstance(rule, dict):
            for unknown in sorted(rule.keys() - set(arguments[tool])):
                raise ConfigError(
                    f"The setting 'unattended.{tool}' names {unknown!r}, which is no argument of that tool. "
                    f"{suggest(unknown, arguments[tool])}"
                )

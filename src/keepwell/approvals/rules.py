"""When a write may run with nobody asked, and when a memory write must ask after all."""

import logging
import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage

from keepwell.settings import UnattendedRule

log = logging.getLogger(__name__)

_URL = re.compile(r"https?://[^\s\"'<>)\]]{1,200}")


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


def untrusted_reading(messages: Sequence[AnyMessage], untrusted: Collection[str]) -> str | None:
    """Names the web or MCP content that the model has read since the user last spoke."""
    turn = takewhile(lambda message: not isinstance(message, HumanMessage), reversed(messages))
    results = [each for each in turn if isinstance(each, ToolMessage) and each.name in untrusted]
    if not results:
        return None
    tools = dict.fromkeys(str(result.name) for result in results)
    urls = dict.fromkeys(url for result in results for url in _URL.findall(result.text))
    where = f" ({', '.join(list(urls)[:5])})" if urls else ""
    return f"It may come from content that {', '.join(tools)} returned{where}, and not from you."

"""Conversations in files: a list of messages, JSON Lines, or objects with `messages`, as in an export."""

import json
import re
from datetime import UTC
from pathlib import Path
from typing import Any

from keepwell.errors import InvalidInput
from keepwell.text import read_text
from keepwell.threads.transcript import checked_lines

FILE_LIMIT_MB = 100
_NOT_BLANK = re.compile(r"[^\s,]")


def read_conversations(file: Path, encoding: str | None = None) -> list[dict[str, Any]]:
    """Checked whole before any of it is imported."""
    conversations = _conversations(_json_values(read_text(file, FILE_LIMIT_MB, encoding), file))
    for number, each in enumerate(conversations, 1):
        try:
            checked_lines(each["messages"], UTC)
        except InvalidInput as error:
            where = f", conversation {number}" if len(conversations) > 1 else ""
            raise InvalidInput(f"Cannot import {file}{where}. {error}") from None
    return conversations


def _conversations(items: list[Any]) -> list[dict[str, Any]]:
    if len(items) == 1 and isinstance(items[0], dict) and isinstance(items[0].get("threads"), list):
        items = items[0]["threads"]
    elif len(items) == 1 and isinstance(items[0], list):
        items = items[0]
    if items and all(isinstance(each, dict) and isinstance(each.get("messages"), list) for each in items):
        return items
    return [{"messages": items}]


def _json_values(text: str, file: Path) -> list[Any]:
    """One JSON value, or several one after another."""
    decoder, values, at = json.JSONDecoder(strict=False), [], 0
    while start := _NOT_BLANK.search(text, at):
        try:
            value, at = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InvalidInput(
                f"{file}, line {error.lineno}, is not JSON: {error.msg}. Fix that line."
            ) from None
        except RecursionError:
            raise InvalidInput(f"{file} is nested too deeply. Give a flat list of messages.") from None
        values.append(value)
    return values

"""Reads a file of memories, in whichever form it was saved, into records for `user.memory.load`."""

import re
from pathlib import PurePath

from keepwell.errors import InvalidInput
from keepwell.memory.io.json_files import json_rows
from keepwell.memory.io.lists import list_rows
from keepwell.memory.io.records import Row
from keepwell.memory.io.tables import csv_rows, has_header

LIMIT_MB = 200
_FENCED = re.compile(r"(\s*```\w*\n)((?:(?!```).*\n)*+)```")
_JSON_START = re.compile(r'\s*(?:\{|\[\s*[\[{"\]])')


def read_rows(text: str, name: str) -> list[Row]:
    """The form is told from the content, and where that is not enough from the name's ending."""
    ending = PurePath(name).suffix.lower()
    # Text pasted from a chat, a terminal or a word processor. JSON keeps its own, so that nothing is lost.
    if fenced := _FENCED.fullmatch(text.rstrip()):
        text = "\n" * fenced[1].count("\n") + fenced[2]
    typed = re.sub(r"\x1b\[[\d;]*m", "", text).replace("\xa0", " ")
    try:
        if not text.strip():
            raise InvalidInput("it is empty. Check the path.")
        if ending in (".jsonl", ".ndjson"):
            rows = json_rows(text, by_line=True)
        elif ending == ".json" or (ending not in (".csv", ".tsv") and _JSON_START.match(text)):
            rows = json_rows(text)
        elif ending in (".csv", ".tsv") or (ending not in (".md", ".markdown") and has_header(typed)):
            rows = csv_rows(typed)
        elif ending in (".yaml", ".yml", ".toml", ".xml", ".html", ".rtf"):
            raise InvalidInput("that form is not read. Save it as JSON, JSON Lines, CSV or a Markdown list.")
        else:
            rows = list_rows(typed)
        _require_one_user(rows)
    except InvalidInput as error:
        raise InvalidInput(f"Cannot import {name}: {error}") from None
    return rows


def _require_one_user(rows: list[Row]) -> None:
    users = {str(row.record["user_id"]): row.line for row in reversed(rows) if row.record.get("user_id")}
    if len(users) > 1:
        line = sorted(users.values())[1]
        raise InvalidInput(f"line {line} belongs to a second user. Make one file for each user.")

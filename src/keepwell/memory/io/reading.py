"""Reads a file of memories, in whichever form it was saved, into records for `user.memory.load`."""

import re
from pathlib import PurePath

from keepwell.errors import InvalidInput
from keepwell.memory.io.json_files import json_rows
from keepwell.memory.io.lists import list_rows
from keepwell.memory.io.records import Row
from keepwell.memory.io.tables import csv_rows, find_header

LIMIT_MB = 200
_FENCED = re.compile(r"(\s*```\w*\n)((?:(?!```).*\n)*+)```")
_JSON_START = re.compile(r'\s*(?:\{|\[\s*[\[{"\]])')


def read_rows(text: str, name: str) -> list[Row]:
    """The form is told from the name's ending, and where that is not enough from the content."""
    if fenced := _FENCED.fullmatch(text.rstrip()):  # As a chat model writes a file.
        text = "\n" * fenced[1].count("\n") + fenced[2]
    try:
        return _rows(text, PurePath(name).suffix.lower())
    except InvalidInput as error:
        raise InvalidInput(f"Cannot import {name}: {error}") from None


def _rows(text: str, ending: str) -> list[Row]:
    if not text.strip():
        raise InvalidInput("it is empty. Check the path.")
    is_csv, by_line = ending in (".csv", ".tsv"), ending in (".jsonl", ".ndjson")
    if by_line or ending == ".json" or (not is_csv and _JSON_START.match(text)):
        return json_rows(text, by_line)
    # What pasting from a terminal or a word processor leaves behind.
    text = re.sub(r"\x1b\[[\d;]*m", "", text).replace("\xa0", " ")
    # One word alone could be a list's title.
    if is_csv or (ending not in (".md", ".markdown") and find_header(text).columns > 1):
        return csv_rows(text)
    if ending in (".yaml", ".yml", ".toml", ".xml", ".html", ".rtf"):
        raise InvalidInput("that form is not read. Save it as JSON, JSON Lines, CSV or a Markdown list.")
    return list_rows(text)

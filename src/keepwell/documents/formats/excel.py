"""XLSX: each visible sheet is a section, and a formula is the value that was saved with it."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

import openpyxl

from keepwell.documents.content import Content, Unreadable, check_length
from keepwell.documents.formats.office import opened

MAX_CELLS = 5_000_000


def read(data: bytes, content: Content) -> None:
    with opened(data) as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible" and (rows := list(_rows(sheet))):
                content.heading(2, sheet.title)
                content.sheet(rows)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Programs often state them wrongly.
    cells = characters = 0
    for row in sheet.iter_rows():
        cells += len(row) or 1
        if cells > MAX_CELLS:
            raise Unreadable(f"a sheet is over the limit of {MAX_CELLS:,} cells. Split it.")
        texts = [_shown(cell) for cell in row]
        # One long shared string can stand in every cell.
        characters += sum(map(len, texts))
        check_length(characters)
        if any(texts):
            yield texts


def _shown(cell: Any) -> str:
    """A value with the parts of its format that change its meaning: per cent, currency, leading zeros."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    form = cell.number_format or ""
    if "%" in re.sub(r'"[^"]*"|\\.', "", form):
        return f"{value * 100:.15g}%"
    if re.fullmatch("0+", form) and isinstance(value, int):
        return str(value).zfill(len(form))
    # [$€-407] is a currency and a locale; [$-409] is a locale alone.
    currency = re.search(r"(?<=\[\$)[^\]-]+|(?<!\[)[$€£¥₹]", form)
    return f"{currency[0] if currency else ''}{value:.15g}"

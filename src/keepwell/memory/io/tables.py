"""Memories in a table, as spreadsheets save it or as Markdown draws it."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice

from keepwell.errors import InvalidInput
from keepwell.memory.io.records import TEXT_NAMES, Row, field_name, row_of

_DELIMITERS = ",;\t|"
_LINES_ABOVE_A_HEADER = 20
_NO_HEADER = "no column is named text. Add a first row that names the columns, such as: key,text"

Cells = tuple[int, list[str]]


def has_header(text: str) -> bool:
    """Whether a file of unknown form is a table. One word alone could be a list's title."""
    return _header(text)[0] > 1


def csv_rows(text: str) -> list[Row]:
    width, line, delimiter = _header(text)
    if width > 1:
        return table_rows(cells for cells in _cells(text, delimiter) if cells[0] >= line)
    # In one column, a comma is part of the text.
    rows = [(number, [",".join(cells).strip(",; \t")]) for number, cells in _cells(text, ",", spaces=True)]
    if width == 1:
        return table_rows(cells for cells in rows if cells[0] >= line)
    for each in _DELIMITERS:
        widths = [
            len([cell for cell in cells if cell.strip()]) for _, cells in _cells(text, each, strict=False)
        ]
        if sum(count > 1 for count in widths) * 2 > len(widths):
            raise InvalidInput(_NO_HEADER)
    return table_rows([(0, ["text"]), *rows])


def table_rows(lines: Iterable[Cells]) -> list[Row]:
    """The first of the lines is the header."""
    (first, header), *body = lines
    names = [field_name(cell) for cell in header]
    if not set(names).intersection(TEXT_NAMES):
        raise InvalidInput(_NO_HEADER)
    if twice := [name for name in ("key", *TEXT_NAMES) if names.count(name) > 1]:
        raise InvalidInput(f"line {first} names the column {twice[0]} twice. Rename one.")
    text_name = next(name for name in TEXT_NAMES if name in names)
    # A column of remarks beside the text is no stand-in for it.
    used = [
        name if name == text_name or name not in (*TEXT_NAMES, "history", "item") else "" for name in names
    ]
    width = max(index for index, name in enumerate(names) if name) + 1
    rows = []
    for line, written in body:
        cells = [cell.strip() for cell in written]
        if not any(cells) or cells == [cell.strip() for cell in header]:
            continue
        if cells[0].startswith("# ") and len(names) > 1 and not any(cells[1:]):
            rows.append(Row(line, problem="It is a comment.", skipped=True))
        elif any(cells[width:]) and (len(cells) > len(names)):
            rows.append(Row(line, problem="It has more cells than the header. Put its text in quotes."))
        else:
            rows.append(row_of(line, {name: cell for name, cell in zip(used, cells, strict=False) if name}))
    return rows


def _header(text: str) -> tuple[int, int, str]:
    """The number of named columns, the line and the delimiter of the likeliest header. 0 columns if none."""
    best = (0, 0, ",")
    for delimiter in _DELIMITERS:
        for line, cells in islice(_cells(text[:20_000], delimiter, strict=False), _LINES_ABOVE_A_HEADER):
            names = [name for name in map(field_name, cells) if name]
            if set(names).intersection(TEXT_NAMES):
                width = len(cells) if len(cells) > 1 and not cells[0].strip() else len(names)
                if width > best[0] and (width == 1 or max(map(len, names)) < 30):
                    best = (width, line, delimiter)
                if width > 1:
                    break
    return best


def _cells(text: str, delimiter: str, strict: bool = True, spaces: bool = False) -> Iterator[Cells]:
    """Each row that is not empty, with the line that it starts on."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=not spaces)
    line = 1
    try:
        for cells in reader:
            # A quote that is never closed would swallow the rows below it without a word.
            if strict and any("\n" in cell for cell in cells):
                list(csv.reader(lines[line - 1 : reader.line_num], reader.dialect, strict=True))
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise InvalidInput(
                f"line {line} has a quote that is never closed, or is too long. Mend it."
            ) from None

"""Memories in a table, as spreadsheets save it or as Markdown draws it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from keepwell.csv_reader import DELIMITERS, TableRow, read_csv
from keepwell.errors import InvalidInput
from keepwell.memory.io.records import TEXT_NAMES, Row, field_name, row_of

_LINES_ABOVE_A_HEADER = 20
_NO_HEADER = "no column is named text. Add a first row that names the columns, such as: key,text"


class Header(NamedTuple):
    columns: int = 0
    line: int = 0
    delimiter: str = ","


def find_header(text: str) -> Header:
    """The widest of the first rows that name a column of text. It has no columns if there is none."""
    found = [Header()]
    for delimiter in reversed(DELIMITERS):
        for line, cells in islice(read_csv(text[:20_000], delimiter), _LINES_ABOVE_A_HEADER):
            names = [name for name in map(field_name, cells) if name]
            if set(names).intersection(TEXT_NAMES) and max(map(len, names)) < 30:
                found.append(Header(len(names if cells[0].strip() else cells), line, delimiter))
                if found[-1].columns > 1:
                    break
    return max(found, key=lambda header: header.columns)


def csv_rows(text: str) -> list[Row]:
    header = find_header(text)
    if header.columns > 1:
        rows = list(read_csv(text, header.delimiter, strict=True))
    else:  # In one column, a comma is part of the text.
        cut = read_csv(text, ",", strict=True, trim=False)
        rows = [TableRow(line, [",".join(cells).strip(",; \t")]) for line, cells in cut]
    if not header.columns:
        for delimiter in DELIMITERS:
            is_wide = [sum(bool(cell.strip()) for cell in row.cells) > 1 for row in read_csv(text, delimiter)]
            if sum(is_wide) * 2 > len(is_wide):
                raise InvalidInput(_NO_HEADER)
        rows.insert(0, TableRow(0, ["text"]))
    return list(table_rows(row for row in rows if row.line >= header.line))


def table_rows(table: Iterable[TableRow]) -> Iterator[Row]:
    (first, header), *body = ((line, [cell.strip() for cell in cells]) for line, cells in table)
    names = list(map(field_name, header))
    if not (text := next((name for name in TEXT_NAMES if name in names), None)):
        raise InvalidInput(_NO_HEADER)
    if twice := [name for name in ("key", *TEXT_NAMES) if names.count(name) > 1]:
        raise InvalidInput(f"line {first} names the column {twice[0]} twice. Rename one.")
    # A column of remarks beside the text is no stand-in for it.
    unused = {*TEXT_NAMES, "history", "item", ""} - {text}
    width = max(index for index, name in enumerate(names, 1) if name)
    for line, cells in body:
        if cells[0].startswith("# ") and len(names) > 1 and not any(cells[1:]):
            yield Row(line, problem="It is a comment.", skipped=True)
        elif any(cells[width:]) and len(cells) > len(names):
            yield Row(line, problem="It has more cells than the header. Put its text in quotes.")
        elif any(cells) and cells != header:
            fields = zip(names, cells, strict=False)
            yield row_of(line, {name: cell for name, cell in fields if name not in unused})

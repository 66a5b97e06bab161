"""Reads CSV and TSV as spreadsheets save them in any locale."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from keepwell.errors import InvalidInput

# Commas come last because they also occur in prose and in decimals, so they lose a tie.
DELIMITERS = "\t;|,"
_DECLARED = re.compile(r'"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)


class TableRow(NamedTuple):
    line: int
    cells: list[str]


def read_csv(text: str, delimiter: str, *, strict: bool = False, trim: bool = True) -> Iterator[TableRow]:
    """Each row that is not empty. `strict` refuses an open quote, which would swallow the rows below it."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=trim and delimiter != " ")
    line = 1
    try:
        for cells in reader:
            if strict and any("\n" in cell for cell in cells):
                list(csv.reader(lines[line - 1 : reader.line_num], reader.dialect, strict=True))
            if any(map(str.strip, cells)) and not (line == 1 and _DECLARED.match(text)):
                yield TableRow(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InvalidInput(
            f"line {line} has a quote that is never closed, "
            f"or a cell is over {csv.field_size_limit():,} characters. Fix it."
        ) from None


def guess_delimiter(text: str) -> str:
    """The one that a first line of `sep=` declares, or that cuts the most rows to the same width."""

    def regularity(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row.cells) for row in islice(read_csv(text[:100_000], delimiter), 100))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    declared = _DECLARED.match(text)
    return declared[1] if declared else max(DELIMITERS, key=regularity)

"""CSV and TSV, as spreadsheets save them in any locale."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from keepwell.documents.content import Content, Unreadable

_DECLARED = re.compile(r'"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)
# Commas come last because they also occur in prose and in decimals, so they lose a tie.
_DELIMITERS = "\t;|,"


def read(text: str, content: Content) -> None:
    declared = _DECLARED.match(text)
    if declared:
        text = text[declared.end() :]
    delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda mark: _regularity(text, mark))
    try:
        content.sheet(_rows(text, delimiter))
    except csv.Error:
        raise Unreadable(
            f"a cell is over {csv.field_size_limit():,} characters, or a quote is never closed. Mend it."
        ) from None


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != " ")


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows this delimiter cuts into the same number of cells, and that number."""
    widths = Counter(len(row) for row in islice(_rows(text[:100_000], delimiter), 100) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))

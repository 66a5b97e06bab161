"""Finds the tables in a grid of cells, and their headers, so that each row can be read alone."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest

Row = Sequence[str]

_NUMBER = re.compile(r"\W*\d[\d\W]*\w{0,3}")
_MAX_HEADER_ROWS = 3
_REPEATED_CHARACTERS = 100


def merge(rows: list[list[str]], top: int, left: int, bottom: int, right: int) -> None:
    """Repeat a merged cell's text in the cells that it covers. A label or a long note only goes down."""
    text = rows[top][left] if left < len(rows[top]) else ""
    if left == 0 or len(text) > _REPEATED_CHARACTERS or not any(rows[top][:left] + rows[top][right + 1 :]):
        right = left
    for row in rows[top : bottom + 1] if text else []:
        row += [""] * (right + 1 - len(row))
        row[left : right + 1] = [text] * (right + 1 - left)


def with_one_header(rows: list[list[str]]) -> list[list[str]]:
    """A header of several rows becomes one: "2030" above "Sales" and "Refunds" names both."""
    for _ in range(_MAX_HEADER_ROWS - 1):
        if len(rows) < 3 or not (header := _joined_header(*rows[:4])):
            break
        rows = [header, *rows[2:]]
    return rows


def _joined_header(upper: Row, lower: Row, *body: Row) -> list[str] | None:
    groups: list[tuple[str, list[str]]] = []
    for name, below in zip_longest(upper, lower, fillvalue=""):
        if not groups or name not in ("", groups[-1][0]):
            groups.append((name, []))
        groups[-1][1].append("" if below == name else below)
    wide = [cells for name, cells in groups if name and len(cells) > 1 and all(cells)]
    # Under a name for one column, a second row of the header has nothing, and a row of data has a value.
    single = [cells[0] for name, cells in groups if name and len(cells) == 1]
    is_second_row = not any(single) and (single or (len(wide) > 1 and _is_words(lower)))
    names_numbers = (
        len(body) > 1
        and _is_words(lower)
        and any(
            name and all(map(_NUMBER.fullmatch, cells)) for name, *cells in zip(lower, *body, strict=False)
        )
    )
    if not wide or not (is_second_row or names_numbers):
        return None
    return [f"{name} {cell}".strip() for name, cells in groups for cell in cells]


def split_sheet(rows: Sequence[Row], marked: Collection[int]) -> Iterator[list[Row]]:
    """Each table of a sheet, with the titles above it. `marked` are the rows that are styled as headers."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    table: list[Row] = []
    gap, last = None, None  # Where the latest empty row was, and the latest row of several cells.
    for number, following in zip_longest(filled, filled[1:]):
        row = rows[number]
        if number and not any(rows[number - 1]) and gap is None:
            gap = len(table)
        if sum(map(bool, row)) > 1:
            is_marked = number in marked and last not in marked
            can_start = gap and last is not None and following is not None
            if can_start and _is_header(row, rows[last or 0], rows[following], is_marked):
                yield table[:gap]
                table = table[gap:]
            gap, last = None, number
        table.append(row)
    yield table


def _is_header(row: Row, above: Row, below: Row, is_marked: bool) -> bool:
    """An empty row is often only spacing, so a new table needs a further sign."""
    labels = [cell for cell in row if not re.fullmatch(r"(19|20)\d\d", cell)]
    if is_marked:
        return _is_words(labels)
    columns = list(zip_longest(row, above, below, fillvalue=""))
    interrupts_numbers = any(
        sum(map(str.isalpha, cell)) > 3 and _NUMBER.fullmatch(under) and (not over or _NUMBER.fullmatch(over))
        for cell, over, under in columns
    )
    return _is_words(labels) and interrupts_numbers


def _is_words(row: Row) -> bool:
    return not any(map(_NUMBER.fullmatch, row))


def header_position(rows: Sequence[Row]) -> int:
    """A title and notes may stand above the header, and are narrower than the table."""
    widths = [sum(map(bool, row)) for row in rows[:20]]
    enough = max(2, (max(widths, default=0) + 1) // 2)
    start = next((index for index, width in enumerate(widths) if width >= enough), 0)
    is_second_row = start and widths[start - 1] > 1 and _joined_header(*rows[start - 1 : start + 3])
    return start - 1 if is_second_row else start

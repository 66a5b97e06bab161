"""Builds a page's paragraphs and tables from its pieces of text, and puts them in reading order.

Programs draw a column, or a table's cell, whole before the next. So the order of drawing is kept
unless something is drawn after what stands below it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

from keepwell.documents.content import raised, struck
from keepwell.documents.formats.pdf.worker import Box, Span

# As shares of the type size.
_PARAGRAPH_GAP = 1.7
_ROW_GAP = 3.0
_WRAPPED_LINE = 1.25
_MAX_CELL_LINES = 12
_MAX_REORDERED = 400
_LABEL = r"[•◦▪●○■‣*–\ue000-\uf8ff-]|\(?\d{1,2}[.)]|\(?[a-z]\)|\[[x ]\]"
_LIST_ITEM = re.compile(f"({_LABEL}) ")


@dataclass
class Text:
    """A paragraph or a cell. `top` and `bottom` are the baselines of its first and last lines."""

    lines: list[str]
    size: float
    left: float
    right: float
    top: float
    bottom: float
    # A table has rows of cells in place of lines.
    rows: list[list["Text"]] = field(default_factory=list)

    def overlaps(self, other: "Text") -> bool:
        return self.left < other.right and other.left < self.right

    def extend(self, other: "Text") -> None:
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.top, self.bottom = max(self.top, other.top), min(self.bottom, other.bottom)


def read_page(page: dict[str, Any]) -> list[Text]:
    lines = [_line(Span(*span)) for span in page["spans"]]
    for text, box in page["entries"]:
        _insert_entry(lines, text, box)
    return _in_reading_order(list(_with_tables(_rows(_stacked(_with_labels(lines), page["rules"])))))


def _line(span: Span) -> Text:
    text = "".join({"raised": raised, "struck": struck}.get(mark, str)(run) for run, mark in span.runs)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Text([text], span.size, span.left, span.right, span.height, span.height)


def _insert_entry(lines: list[Text], text: str, box: Box) -> None:
    """Beside its label, if that is on the same line."""
    left, bottom, right, top = box
    level = [at for at, line in enumerate(lines) if bottom - 3 <= line.top <= top]
    before = [at + 1 for at in level if lines[at].left < left]
    beside = lines[before[-1] - 1 if before else level[0]] if level else None
    size, height = (
        (beside.size, beside.top) if beside else (min((line.size for line in lines), default=10), bottom)
    )
    lines.insert((before[-1:] or level or [len(lines)])[0], Text([text], size, left, right, height, height))


def _is_beside(one: Text, other: Text) -> bool:
    return abs(one.bottom - other.top) < other.size / 2 and one.right <= other.left + 1


def _with_labels(lines: list[Text]) -> list[Text]:
    """A bullet, a clause's number or "Name:" belongs to what follows it, and makes no column."""
    joined: list[Text] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        last = joined[-1] if joined else None
        is_pair = last and _is_beside(last, line) and not (following and _is_beside(line, following))
        if (
            last
            and is_pair
            and re.fullmatch(rf"{_LABEL}|\d+(\.\d+)+\.?|.*:", last.lines[0])
            and not (len(joined) > 1 and _is_beside(joined[-2], last))
        ):
            last.lines, last.size = [f"{last.lines[0]} {line.lines[0]}"], line.size
            last.extend(line)
        else:
            joined.append(line)
    return joined


def _stacked(lines: list[Text], rules: list[Box]) -> list[Text]:
    texts: list[Text] = []
    for at, line in enumerate(lines, 1):
        level = (each for each in lines[at : at + _MAX_CELL_LINES] if each.top > line.top - line.size / 2)
        following = next(level, None)
        if texts and _continues(texts[-1], line, following, rules):
            texts[-1].lines += line.lines
            texts[-1].extend(line)
        else:
            texts.append(line)
    return texts


def _continues(text: Text, line: Text, following: Text | None, rules: list[Box]) -> bool:
    gap = text.bottom - line.top
    if text.size != line.size or not 0 < gap < line.size * _PARAGRAPH_GAP or not text.overlaps(line):
        return False
    # A rule parts two cells. An underline is no longer than its words.
    ruled = [bottom for left, bottom, right, _ in rules if left < text.left - 2 and right > text.right + 2]
    if any(line.top + line.size / 2 < height < text.bottom for height in ruled):
        return False
    if following and _is_beside(line, following):
        # The line begins a row, unless it ends a cell whose neighbours stand at the bottom of theirs.
        is_boxed = all(
            any(0 < rise < line.size * 1.5 for rise in rises)
            for rises in ([height - text.top for height in ruled], [line.top - height for height in ruled])
        )
        is_wrapped = is_boxed or (gap < line.size * _WRAPPED_LINE and line.lines[0][0].islower())
        return is_wrapped and text.right < following.left
    return not _LIST_ITEM.match(line.lines[0])


def _rows(texts: list[Text]) -> list[list[Text]]:
    rows: list[list[Text]] = []
    for text in texts:
        row = rows[-1] if rows else []
        is_level = any(
            text.bottom - text.size < each.top and each.bottom - each.size < text.top for each in row
        )
        if is_level and not any(map(text.overlaps, row)):
            row.append(text)
        else:
            rows.append([text])
    return rows


def _with_tables(rows: list[list[Text]]) -> Iterator[Text]:
    runs: list[list[list[Text]]] = []
    for row, following in zip(rows, [*rows[1:], []], strict=False):
        run = runs[-1] if runs and len(runs[-1][0]) > 1 else None
        # A row with one cell filled is in the table if the table goes on below it.
        fits = run and (len(row) > 1 or (len(following) > 1 and sum(map(row[0].overlaps, run[0])) < 2))
        if run and fits and _is_next_row(run[-1], row):
            run.append(row)
        else:
            runs.append([row])
    for run in runs:
        cells = [cell for row in run for cell in row]
        if sum(len(row) > 1 for row in run) < 2:
            yield from (text for row in run for text in _as_one_line(row))
        elif sum(len(c.lines[0]) > 30 and c.lines[0][0].islower() for c in cells) * 2 > len(cells) + 2:
            # Columns of prose, drawn a line at a time across the page.
            names = columns(run)
            yield from _stacked(sorted(cells, key=lambda cell: column_of(cell, names)), [])
        else:
            table = Text([], cells[0].size, cells[0].left, cells[0].right, cells[0].top, cells[0].bottom, run)
            for cell in cells:
                table.extend(cell)
            yield table


def _as_one_line(row: list[Text]) -> list[Text]:
    """Outside a table, a wide gap is a tab."""
    first, *rest = row
    while (
        rest
        and len(first.lines) == 1
        and abs(first.top - rest[0].top) < first.size / 2
        and first.left < rest[0].left
    ):
        text = rest.pop(0)
        first.lines, first.size = (
            [f"{first.lines[0]} {text.lines[0]}", *text.lines[1:]],
            min(first.size, text.size),
        )
        first.extend(text)
    return [first, *rest]


def _is_next_row(above: list[Text], row: list[Text]) -> bool:
    gap = min(cell.bottom for cell in above) - max(cell.top for cell in row)
    return -row[0].size < gap < row[0].size * _ROW_GAP and row[0].size <= above[0].size * 1.1


def columns(rows: list[list[Text]]) -> list[Text]:
    """Narrow cells go first, so that one that spans several columns does not join them."""
    found: list[Text] = []
    for cell in sorted((cell for row in rows for cell in row), key=lambda cell: cell.right - cell.left):
        touched = [column for column in found if column.overlaps(cell)]
        if not touched:
            found.append(Text([], cell.size, cell.left, cell.right, cell.top, cell.bottom))
        elif len(touched) == 1:
            touched[0].extend(cell)
    found.sort(key=lambda column: column.left)
    # A name does not reach numbers at the right of a wide column, or words at its left.
    body = max(cell.top for cell in rows[1]) + 1
    for direction in (1, -1):
        for name, values in pairwise(found[::direction]):
            if name.bottom > body > values.top:
                name.extend(values)
                found.remove(values)
    return found


def column_of(cell: Text, found: list[Text]) -> int:
    return next((at for at, column in enumerate(found) if column.overlaps(cell)), 0)


def grid(rows: list[list[Text]]) -> list[list[str]]:
    found, lines = columns(rows), []
    for row in rows:
        placed = groupby(sorted(row, key=lambda cell: cell.left), lambda cell: column_of(cell, found))
        texts = {at: "\n".join(line for cell in cells for line in cell.lines) for at, cells in placed}
        lines.append([texts.get(at, "") for at in range(len(found))])
    return lines


def _in_reading_order(texts: list[Text]) -> list[Text]:
    if len(texts) > _MAX_REORDERED:  # A map or a plot, which has no order.
        return texts
    ordered: dict[int, Text] = {}

    def place(text: Text) -> None:
        for other in texts:
            if other.bottom > text.top and id(other) not in ordered and other.overlaps(text):
                place(other)
        ordered.setdefault(id(text), text)

    for text in texts:
        place(text)
    return list(ordered.values())

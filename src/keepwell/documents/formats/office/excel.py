"""XLSX: each visible sheet is a section, and each cell is what the sheet displays."""

import io
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Any

import openpyxl
from lxml import etree
from openpyxl.utils import range_boundaries

from keepwell.documents.content import Content, Unreadable, check_length
from keepwell.documents.formats.office.drawings import shape_text, shown
from keepwell.documents.formats.office.package import Package, opened, tag_name
from keepwell.documents.tables import merge

MAX_CELLS = 5_000_000
# Excel shows these two in its reader's own locale.
_LOCAL_DATES = ("General", "mm-dd-yy", "m/d/yy h:mm")


@dataclass
class _Layout:
    """What openpyxl leaves out when it streams a sheet. Rows and columns count from 0."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged: list[str] = field(default_factory=list)
    is_filtered: bool = False
    # Each formula's cell, and the result that was saved with it.
    results: dict[str, str | None] = field(default_factory=dict)


def read(data: bytes, content: Content) -> None:
    with opened(data) as package:
        # Some programs save 0 as every result, and leave the sums to Excel.
        recalculates = b'fullCalcOnLoad="1"' in package.read(package.linked("", "officeDocument")[0])
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                _read_sheet(sheet, package, recalculates, content)


def _read_sheet(sheet: Any, package: Package, recalculates: bool, content: Content) -> None:
    part = sheet._worksheet_path
    layout = _layout(package, part)
    all_zero = recalculates and set(layout.results.values()) == {"0"}
    missing = [cell for cell, result in layout.results.items() if result is None or all_zero]
    if missing:
        content.warn(
            f"{len(missing)} formulas on the sheet {sheet.title!r} (the first is {missing[0]}) have no saved "
            "result. Open it in a spreadsheet program and save it again."
        )
    if layout.is_filtered and layout.hidden_rows:
        content.warn(f"A filter hides rows of the sheet {sheet.title!r}. Clear it if they should be read.")
    rows, headers = _rows(sheet, set(missing) if all_zero else set())
    headers |= {_bounds(package.xml(table).get("ref"))[0] for table in package.linked(part, "table")}
    width, covered = max(map(len, rows), default=0), 0
    for top, left, bottom, right in map(_bounds, layout.merged):
        bottom, right = min(bottom, len(rows) - 1), min(right, width - 1)
        if top <= bottom and left < len(rows[top]):
            covered += (bottom - top + 1) * (right - left + 1)
            _check_cells(covered)
            merge(rows, top, left, bottom, right)
    visible = [at for at in range(len(rows)) if at not in layout.hidden_rows]
    boxes = [shape_text(package.xml(drawing)) for drawing in package.linked(part, "drawing")]
    if any(map(any, rows)) or any(boxes):
        content.heading(2, sheet.title)
    content.sheet(
        (
            [cell for column, cell in enumerate(rows[at]) if column not in layout.hidden_columns]
            for at in visible
        ),
        {position for position, at in enumerate(visible) if at in headers},
    )
    content.paragraph("\n".join(boxes))


def _bounds(cells: str) -> tuple[int, int, int, int]:
    left, top, right, bottom = ((number or 1) - 1 for number in range_boundaries(cells))
    return top, left, bottom, right


def _layout(package: Package, part: str) -> _Layout:
    layout, row = _Layout(), 0
    tags = [f"{{*}}{name}" for name in ("row", "col", "mergeCell", "filterColumn")]
    for _, element in etree.iterparse(package.open(part), tag=tags, resolve_entities=False):
        name, is_hidden = tag_name(element), element.get("hidden") in ("1", "true")
        if name == "row":
            row = int(element.get("r", row + 1))
            layout.hidden_rows.update([row - 1] if is_hidden else [])
            for cell in (formula.getparent() for formula in element.iter("{*}f")):
                layout.results[cell.get("r")] = cell.findtext("{*}v") or (
                    "" if cell.get("t") == "str" else None
                )
        elif name == "col" and is_hidden:
            layout.hidden_columns.update(range(int(element.get("min")) - 1, int(element.get("max")))[: 2**14])
        elif name == "mergeCell":
            layout.merged.append(element.get("ref"))
        layout.is_filtered |= name == "filterColumn"
        element.clear()
    return layout


def _rows(sheet: Any, left_out: set[str]) -> tuple[list[list[str]], set[int]]:
    """Every row, and which of them are all bold."""
    sheet.reset_dimensions()  # Programs often state them wrongly.
    rows, bold, cells, characters = list[list[str]](), set(), 0, 0
    for row in sheet.iter_rows():
        _check_cells(cells := cells + (len(row) or 1))
        texts = [
            "" if cell.value is None or (left_out and cell.coordinate in left_out) else _text(cell)
            for cell in row
        ]
        # One long shared string can stand in every cell.
        check_length(characters := characters + sum(map(len, texts)))
        if all(cell.font.b for cell in row if cell.value is not None):
            bold.add(len(rows))
        rows.append(texts)
    return rows, bold


def _check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise Unreadable(f"a sheet is over the limit of {MAX_CELLS:,} cells. Split it.")


def _text(cell: Any) -> str:
    value, form = cell.value, cell.number_format or "General"
    if isinstance(value, datetime) and form in _LOCAL_DATES:
        return str(value.date() if value.time() == time() else value)
    return shown(value / timedelta(days=1) if isinstance(value, timedelta) else value, form)

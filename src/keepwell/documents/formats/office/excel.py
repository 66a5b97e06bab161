"""XLSX: each visible sheet is a section, and each cell is what the sheet displays."""

import io
from datetime import datetime, time, timedelta
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils import range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from keepwell.documents.content import Content, Unreadable, check_length, raised, struck
from keepwell.documents.formats.office.drawings import shape_text, shown
from keepwell.documents.formats.office.package import Package, opened
from keepwell.documents.tables import merge

MAX_CELLS = 5_000_000
# Excel shows these two in its reader's own locale.
_LOCAL_DATES = ("General", "mm-dd-yy", "m/d/yy h:mm")


class _Parser(WorkSheetParser):
    """What a read-only sheet streams with. Only it knows what is hidden, merged, or struck within a cell."""

    def __init__(self, sheet: Any) -> None:
        book = sheet.parent
        dates = book.epoch, book._date_formats, book._timedelta_formats
        super().__init__(sheet._get_source(), sheet._shared_strings, True, *dates, rich_text=True)
        self.sheet, self.auto_filter, self.formulas = sheet, None, list[ReadOnlyCell]()

    def parse_cell(self, element: Any) -> Any:
        cell = ReadOnlyCell(self.sheet, **super().parse_cell(element))
        if element.find(FORMULA_TAG) is not None:
            self.formulas.append(cell)
        return cell

    def parse_extensions(self, element: Any) -> None:
        """It would only warn that they cannot be saved again."""


def read(data: bytes, content: Content) -> None:
    with opened(data) as package:
        # Some programs save 0 as every result, and leave the sums to Excel.
        recalculates = b'fullCalcOnLoad="1"' in package.read(package.linked("", "officeDocument")[0])
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, rich_text=True).worksheets:
            if sheet.sheet_state == "visible":
                _read_sheet(sheet, package, recalculates, content)


def _read_sheet(sheet: Any, package: Package, recalculates: bool, content: Content) -> None:
    part, parser = sheet._worksheet_path, _Parser(sheet)
    rows, headers = _rows(parser)
    all_zero = recalculates and all(cell.value == 0 for cell in parser.formulas)
    missing = [
        cell for cell in parser.formulas if all_zero or (cell.value is None and cell.data_type != "str")
    ]
    for cell in missing:
        rows[cell.row - 1][cell.column - 1] = ""
    if missing:
        content.warn(
            f"{len(missing)} formulas on the sheet {sheet.title!r} (the first is {missing[0].coordinate}) "
            "have no saved result. Open it in a spreadsheet program and save it again."
        )
    headers |= {_bounds(package.xml(table).get("ref"))[0] for table in package.linked(part, "table")}
    _merge_all(rows, parser.merged_cells.mergeCell if parser.merged_cells else [])
    hidden = [each for each in parser.column_dimensions.values() if _is_hidden(each)]
    skipped = {at for each in hidden for at in range(int(each["min"]) - 1, min(int(each["max"]), 2**14))}
    visible = [at for at in range(len(rows)) if not _is_hidden(parser.row_dimensions.get(str(at + 1), {}))]
    if parser.auto_filter and parser.auto_filter.filterColumn and len(visible) < len(rows):
        content.warn(f"A filter hides rows of the sheet {sheet.title!r}. Clear it if they should be read.")
    boxes = [shape_text(package.xml(drawing)) for drawing in package.linked(part, "drawing")]
    if any(map(any, rows)) or any(boxes):
        content.heading(2, sheet.title)
    content.sheet(
        ([cell for column, cell in enumerate(rows[at]) if column not in skipped] for at in visible),
        {position for position, at in enumerate(visible) if at in headers},
    )
    content.paragraph("\n".join(boxes))


def _is_hidden(dimension: dict[str, str]) -> bool:
    return dimension.get("hidden") in ("1", "true")


def _bounds(cells: str) -> tuple[int, int, int, int]:
    left, top, right, bottom = ((number or 1) - 1 for number in range_boundaries(cells))
    return top, left, bottom, right


def _merge_all(rows: list[list[str]], ranges: list[Any]) -> None:
    width, covered = max(map(len, rows), default=0), 0
    for top, left, bottom, right in (_bounds(each.ref) for each in ranges):
        bottom, right = min(bottom, len(rows) - 1), min(right, width - 1)
        if top <= bottom and left < len(rows[top]):
            _check_cells(covered := covered + (bottom - top + 1) * (right - left + 1))
            merge(rows, top, left, bottom, right)


def _rows(parser: _Parser) -> tuple[list[list[str]], set[int]]:
    """Every row, and which of them are all bold."""
    rows, bold, size, characters = list[list[str]](), set(), 0, 0
    for number, cells in parser.parse():
        texts = {cell.column: _text(cell) for cell in cells if cell.value is not None}
        width = max((cell.column for cell in cells), default=0)
        _check_cells(max(number, size := size + width))
        # One long shared string can stand in every cell.
        check_length(characters := characters + sum(map(len, texts.values())))
        rows += [[] for _ in range(len(rows), number)]
        rows[number - 1] = [texts.get(column + 1, "") for column in range(width)]
        if all(cell.font.b for cell in cells if cell.value is not None):
            bold.add(number - 1)
    return rows, bold


def _check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise Unreadable(f"a sheet is over the limit of {MAX_CELLS:,} cells. Split it.")


def _text(cell: Any) -> str:
    value, form = cell.value, cell.number_format or "General"
    if isinstance(value, CellRichText):
        return "".join(_marked(str(run), getattr(run, "font", cell.font)) for run in value)
    if isinstance(value, datetime) and form in _LOCAL_DATES:
        value, form = value.date() if value.time() == time() else value, "General"
    return _marked(
        shown(value / timedelta(days=1) if isinstance(value, timedelta) else value, form), cell.font
    )


def _marked(text: str, font: Any) -> str:
    return struck(text) if font.strike else raised(text) if font.vertAlign == "superscript" else text

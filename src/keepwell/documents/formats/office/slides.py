"""PPTX: each visible slide is a page, with its title as the section and its speaker's notes at the end."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import pptx
from pptx.shapes.group import GroupShape

from keepwell.documents.content import Content
from keepwell.documents.formats.office.drawings import graphic, shape_text
from keepwell.documents.formats.office.package import attribute, opened
from keepwell.documents.tables import merge


def read(data: bytes, content: Content) -> None:
    pictures_only = []
    with opened(data) as package:
        deck = pptx.Presentation(io.BytesIO(data))
        # Asking for the slides gives their parts new names.
        names = {
            link.target_part: link.target_part.partname
            for link in deck.part.rels.values()
            if not link.is_external
        }
        for number, slide in enumerate(deck.slides, 1):
            if slide.element.get("show") in ("0", "false"):
                continue
            for choice in slide.element.xpath("//p:spTree/*[local-name()='AlternateContent']/*[1]/*"):
                choice.getparent().getparent().addprevious(choice)  # A shape with an equation or a new chart.
            content.end_section()
            content.page, before = number, len(content.blocks)
            title = slide.shapes.title
            if title is not None:
                content.heading(1, shape_text(title.element))
            shapes = [shape for shape in slide.shapes if shape != title and _is_on_slide(shape, deck)]
            links = package.links(names[slide.part].membername)
            _read_shapes(shapes, content, partial(graphic, package=package, links=links, content=content))
            if len(content.blocks) == before and slide.element.xpath("//p:pic"):
                pictures_only.append(number)
            if slide.has_notes_slide and slide.notes_slide.notes_placeholder is not None:
                content.paragraph(shape_text(slide.notes_slide.notes_placeholder.element))
    content.warn_of_pages(pictures_only, "are pictures with no text. Put their words in the notes.")


def _is_on_slide(shape: Any, deck: Any) -> bool:
    (top, bottom), (left, right) = _extent(shape, 0), _extent(shape, 1)
    return (
        bottom >= 0
        and right >= 0
        and top < (deck.slide_height or top + 1)
        and left < (deck.slide_width or left + 1)
    )


def _read_shapes(shapes: Any, content: Content, graphic_rows: Callable[[Any], list[list[str]]]) -> None:
    # Lines, pictures and empty panels would hide the gaps between columns.
    worded = ".//a:t | .//a:graphicData | .//*[local-name()='oMath']"
    for shape in _in_reading_order([shape for shape in shapes if shape.element.xpath(worded)]):
        is_hidden = attribute(shape.element.find("*/{*}cNvPr"), "hidden") in ("1", "true")
        if is_hidden or shape.element.xpath("*/p:nvPr/p:ph[@type='sldNum']"):
            continue
        if isinstance(shape, GroupShape):
            _read_shapes(shape.shapes, content, graphic_rows)
        elif getattr(shape, "has_table", False):
            content.table(_rows(shape.table))
        elif shape.has_text_frame:
            content.paragraph(shape_text(shape.element))
        else:
            content.table(graphic_rows(shape.element))


def _in_reading_order(shapes: list[Any]) -> list[Any]:
    """Cut at the widest gap, across or down, so that a column stays under its heading."""
    gaps = []
    for axis in (0, 1):
        ordered, reach = sorted(shapes, key=partial(_extent, axis=axis)), None
        for at, (start, end) in enumerate(_extent(shape, axis) for shape in ordered):
            if reach is not None:
                gaps.append((start - reach, -axis, -abs(len(shapes) - 2 * at), at, ordered))
            reach = end if reach is None else max(reach, end)
    if not gaps:
        return shapes
    *_, at, ordered = max(gaps, key=lambda gap: gap[:3])
    return _in_reading_order(ordered[:at]) + _in_reading_order(ordered[at:])


def _extent(shape: Any, axis: int) -> tuple[int, int]:
    start, size = (shape.left, shape.width) if axis else (shape.top, shape.height)
    return start or 0, (start or 0) + (size or 0)


def _rows(table: Any) -> list[list[str]]:
    cells = [list(row.cells) for row in table.rows]
    rows = [["" if cell.is_spanned else shape_text(cell._tc) for cell in row] for row in cells]
    for top, row in enumerate(cells):
        for left, cell in enumerate(row):
            if cell.is_merge_origin:
                merge(rows, top, left, top + cell.span_height - 1, min(left + cell.span_width, len(row)) - 1)
    return rows

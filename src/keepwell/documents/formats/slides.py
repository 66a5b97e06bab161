"""PPTX: each visible slide is a page, with its title as the section and its speaker's notes at the end."""

from typing import Any

import pptx
from pptx.shapes.group import GroupShape

from keepwell.documents.content import Content
from keepwell.documents.formats.office import opened


def read(data: bytes, content: Content) -> None:
    with opened(data) as file:
        for number, slide in enumerate(pptx.Presentation(file).slides, 1):
            if slide.element.get("show") in ("0", "false"):
                continue
            content.end_section()
            content.page = number
            title = slide.shapes.title
            if title is not None and title.has_text_frame:
                content.heading(1, title.text)
            _read_shapes([shape for shape in slide.shapes if shape != title], content)
            if slide.has_notes_slide and slide.notes_slide.notes_text_frame is not None:
                content.paragraph(slide.notes_slide.notes_text_frame.text)


def _read_shapes(shapes: Any, content: Content) -> None:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            _read_shapes(shape.shapes, content)
        elif shape.has_text_frame:
            content.paragraph(shape.text_frame.text)
        elif getattr(shape, "has_table", False):
            content.table([cell.text for cell in row.cells] for row in shape.table.rows)

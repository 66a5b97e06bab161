"""DOCX, with tracked changes read as if accepted."""

import re
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.table import Table
from docx.text.paragraph import Paragraph

from keepwell.documents.content import Content
from keepwell.documents.formats.office import opened

# Word writes a text box twice, the second time as a fallback for older readers.
_RUNS = ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name()='Fallback'])]"


def read(data: bytes, content: Content) -> None:
    with opened(data) as file:
        document = docx.Document(file)
        styles: dict[str | None, Any] = {}  # Looking a style up takes longer than all the rest.
        for element in _blocks(document.element.body):
            if element.tag == qn("w:tbl"):
                content.table(_rows(Table(element, document)))
                continue
            if element.style not in styles:
                styles[element.style] = list(_style_names(Paragraph(element, document)))
            _read_paragraph(element, styles[element.style], content)
        content.title = content.title or document.core_properties.title.removeprefix("Word Document")


def _blocks(parent: Any) -> Iterator[Any]:
    """Paragraphs and tables, also those inside content controls."""
    for child in parent:
        if child.tag in (qn("w:p"), qn("w:tbl")):
            yield child
        else:
            yield from _blocks(child)


def _style_names(paragraph: Paragraph) -> Iterator[str]:
    style = paragraph.style
    for _ in range(5):
        if style is not None:
            yield style.name or ""
            style = style.base_style


def _read_paragraph(element: Any, styles: list[str], content: Content) -> None:
    text = _text(element)
    heading = next(filter(None, (re.fullmatch(r"Title|Heading (\d)", name) for name in styles)), None)
    if heading:
        content.heading(int(heading[1] or 0) + 1, text)
    elif not any(name.lower().startswith("toc ") for name in styles):
        listed = element.xpath("w:pPr/w:numPr") or any(name.startswith("List") for name in styles)
        content.paragraph(f"- {text}" if listed and text.strip() else text)


def _text(paragraph: Any) -> str:
    return "".join(run.text for run in paragraph.xpath(_RUNS))


def _rows(table: Table) -> Iterator[list[str]]:
    for row in table.rows:
        cells = [" ".join(map(_text, cell._tc.iter(qn("w:p")))) for cell in row.cells]
        yield [""] * row.grid_cols_before + cells

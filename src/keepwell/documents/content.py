"""What every parser produces: a document's text in reading order, each piece under its headings."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from keepwell.text import clean

MAX_CHARACTERS = 10_000_000
_HEADING_CHARACTERS = 200
_INVISIBLE = re.compile("[\x01-\x08\x0e-\x1b\x7f\xad\u200b\ufeff\ufffe\uffff]")


class Unreadable(Exception):
    """A file that cannot be added. The message is the cause and the fix, without the file's name."""


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a list item or, when it has a `header`, a row of a table."""

    text: str
    headings: tuple[str, ...]
    page: int | None
    header: str = ""


def normalized(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", clean(text)))


def one_line(text: str) -> str:
    return " ".join(normalized(text).split())


class Content:
    def __init__(self) -> None:
        self.title = ""
        # Words that the author listed for search to find the document by, on one line.
        self.keywords = ""
        self.page: int | None = None
        self.blocks: list[Block] = []
        # What the person who adds the file should know, though it was read.
        self.warnings: list[str] = []
        self._headings: list[tuple[int, str]] = []
        self._heading_is_bare = False
        self._characters = 0

    def heading(self, level: int, text: str) -> None:
        text = one_line(text)
        if len(text) > _HEADING_CHARACTERS:
            self.paragraph(text)
        elif text:
            if level == 1 and not (self.title or self.blocks or self._headings):
                self.title = text
            self.end_section(level)
            self._headings.append((level, text))
            self._heading_is_bare = True

    def end_section(self, level: int = 0) -> None:
        """Close the open headings of this level and deeper."""
        # A heading with nothing under it is often a statement, as on a slide, so it is kept as text.
        if self._heading_is_bare and self._headings[-1][0] >= level:
            self._add(self._headings[-1][1])
        self._headings = [heading for heading in self._headings if heading[0] < level]

    def paragraph(self, text: str) -> None:
        lines = map(one_line, text.split("\n"))
        self._add("\n".join(line for line in lines if line))

    def code(self, text: str) -> None:
        self._add(normalized(text).strip("\n").rstrip())

    def table(self, rows: Iterable[Sequence[str]]) -> None:
        """The first row is the header. Rows and columns with nothing in them are left out."""
        cells = [row for row in ([one_line(cell) for cell in row] for row in rows) if any(row)]
        used = sorted({index for row in cells for index, cell in enumerate(row) if cell})
        lines = [
            " | ".join(row[index].replace("|", "¦") for index in used if index < len(row)).rstrip(" |")
            for row in cells
        ]
        if len(used) == 1 or len(lines) == 1:
            for line in lines:
                self._add(line)
        else:
            for line in lines[1:]:
                self._add(line, header=lines[0])

    def sheet(self, rows: Iterable[Sequence[str]]) -> None:
        """A table as a spreadsheet holds it, where a title and notes may stand above the header."""
        filled = [row for row in rows if any(cell.strip() for cell in row)]
        widths = [sum(bool(cell.strip()) for cell in row) for row in filled[:20]]
        enough = max(2, (max(widths, default=0) + 1) // 2)
        start = next((index for index, width in enumerate(widths) if width >= enough), 0)
        for row in filled[:start]:
            self.paragraph(" ".join(row))
        self.table(filled[start:])

    def _add(self, text: str, header: str = "") -> None:
        if not text.strip():
            return
        self._characters += len(text)
        check_length(self._characters)
        self._heading_is_bare = False
        self.blocks.append(Block(text, tuple(name for _, name in self._headings), self.page, header))


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise Unreadable(f"its text is over the limit of {MAX_CHARACTERS:,} characters. Split it.")

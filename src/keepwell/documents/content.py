"""What every parser produces: a document's text in reading order, each piece under its headings."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from keepwell.documents import tables
from keepwell.text import clean

MAX_CHARACTERS = 10_000_000
_HEADING_CHARACTERS = 200
# A terminal's colour codes, then control and zero-width characters.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x01-\x08\x0e-\x1b\x7f\xad\u200b\ufeff\ufffe\uffff]")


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


def struck(text: str) -> str:
    """Struck-out text must not read as if it held."""
    return re.sub(r"(?s)\S(.*\S)?", r"~~\g<0>~~", text)


def raised(text: str) -> str:
    """A footnote's mark or a power stays apart from the number before it. "1st" and "[1]" need no sign."""
    is_plain = re.fullmatch(r"(?s)\s*(st|nd|rd|th|e|er|re|ème|[ao]|[\[(*†‡®™©].*|)\s*", text)
    return text if is_plain else f"^{text.lstrip()}"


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
        if len(cells) > 2 and not any(cells[0][1:]) and all(cells[1][:2]) and len(cells[1]) > 1:
            self._add(cells.pop(0)[0])  # A title across the table.
        used = sorted({index for row in cells for index, cell in enumerate(row) if cell})
        cells = [[row[index].replace("|", "¦") for index in used if index < len(row)] for row in cells]
        lines = [" | ".join(row).rstrip(" |") for row in tables.with_one_header(cells)]
        if len(used) == 1 or len(lines) == 1:
            for line in lines:
                self._add(line)
        else:
            for line in lines[1:]:
                self._add(line, header=lines[0])

    def sheet(self, rows: Iterable[Sequence[str]], headers: Collection[int] = ()) -> None:
        """Tables as a spreadsheet holds them. `headers` are the rows that are styled as one."""
        for table in tables.split_sheet([[cell.strip() for cell in row] for row in rows], headers):
            start = tables.header_position(table)
            for row in table[:start]:
                self.paragraph(" ".join(row))
            self.table(table[start:])

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def warn_of_pages(self, pages: Sequence[int], problem: str) -> None:
        if pages:
            self.warn(f"{len(pages)} of its pages (the first is page {pages[0]}) {problem}")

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

"""Cuts a document into passages that the embedder reads whole. None crosses a heading or a page."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil

from keepwell.documents.content import Block, Content
from keepwell.language.text import sentence_spans

PASSAGE_CHARACTERS = 1500
SECTION_SEPARATOR = " > "
# The most of a passage that its title, its heading, and a table's header may each take.
_HEADING_SHARE = 0.2
_HEADER_SHARE = 0.35

# The share of one passage that a text fills.
Measure = Callable[[str], float]


@dataclass(frozen=True, slots=True)
class Chunk:
    """A passage on its way into the index."""

    # The title and the nearest heading, on one line.
    heading: str
    body: str
    # The outer headings and the document's keywords, on one line.
    keywords: str
    section: str | None
    page: int | None

    @property
    def embedded(self) -> str:
        """Without the keywords, which would blur what this one passage is about."""
        return f"{self.heading}\n{self.body}"

    @property
    def stored(self) -> str:
        """What keyword search reads."""
        return f"{self.heading}\n{self.body}\n{self.keywords}"


def body_of(stored: str) -> str:
    return stored.partition("\n")[2].rpartition("\n")[0]


@dataclass(frozen=True, slots=True)
class _Part:
    """What is never cut: a block, or a stretch of one that is too long. It ends with its own spacing."""

    text: str
    size: float
    header: str = ""


def measure_for(count_tokens: Callable[[str], int] | None = None, window: int = 0) -> Measure:
    def measure(text: str) -> float:
        share = len(text) / PASSAGE_CHARACTERS
        return share if count_tokens is None or share > 1 else max(share, count_tokens(text) / window)

    return measure


def split(content: Content, measure: Measure) -> Iterator[Chunk]:
    for (headings, page), blocks in groupby(content.blocks, lambda block: (block.headings, block.page)):
        names = [name for name in headings if name.casefold() != content.title.casefold()]
        heading = SECTION_SEPARATOR.join(_shortened(name, measure) for name in [content.title, *names[-1:]])
        keywords = " ".join([*names[:-1], content.keywords]).strip()
        room = 1 - measure(heading + "\n")
        parts = [part for block in blocks for part in _parts(block, room, measure)]
        for body in _packed(parts, room, measure):
            yield Chunk(heading, body, keywords, SECTION_SEPARATOR.join(names) or None, page)


def _shortened(line: str, measure: Measure) -> str:
    while len(line) > 1 and measure(line) > _HEADING_SHARE:
        line = line[: len(line) * 9 // 10]
    return line


def _parts(block: Block, room: float, measure: Measure) -> Iterator[_Part]:
    text, header = block.text, block.header and block.header + "\n"
    if header and measure(header) > _HEADER_SHARE:
        # Too wide to repeat, so each cell goes with its column's name instead.
        names, cells = block.header.split(" | "), text.split(" | ")
        names += [""] * (len(cells) - len(names))
        named = (
            f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell
        )
        text, header = "\n".join(named), ""
    for cut, size in _cut(text + "\n", room - (measure(header) if header else 0), measure, _CUTS):
        yield _Part(cut, size, header)


def _after_sentences(text: str) -> list[int]:
    # A line break is no end: text files and PDFs break lines in mid-sentence.
    return [start for start, _ in sentence_spans(text.replace("\n", " "))[1:]]


def _after(pattern: str) -> Callable[[str], list[int]]:
    return lambda text: [found.end() for found in re.finditer(pattern, text)]


_CUTS = (_after_sentences, _after(r"\n"), _after(r"\s+"))


def _cut(
    text: str, room: float, measure: Measure, cuts: Sequence[Callable[[str], list[int]]]
) -> Iterator[tuple[str, float]]:
    """Cut at sentences; where that is not enough at lines, then at words, then anywhere."""
    size = measure(text)
    if size <= room or len(text) == 1:
        yield text, size
        return
    positions = cuts[0](text) if cuts else [len(text) // 2]
    for start, end in pairwise([0, *positions, len(text)]):
        if start < end:
            yield from _cut(text[start:end], room, measure, cuts[1:])


def _packed(parts: list[_Part], room: float, measure: Measure) -> Iterator[str]:
    """Passages of about equal size, so that no section ends in a scrap."""
    left = sum(part.size for part in parts)
    text, used, header, aim = "", 0.0, "", left / ceil(left / room)
    for part in parts:
        lead = part.header if part.header != header else ""
        size = part.size + (measure(lead) if lead else 0)
        if text and (used + size > room or (used >= aim and used + left > room)):
            if text.strip():
                yield text.rstrip()
            lead = part.header
            size = part.size + (measure(lead) if lead else 0)
            text, used, aim = "", 0.0, left / max(1, ceil(left / room))
        text += lead + part.text
        used += size
        left -= part.size
        header = part.header
    if text.strip():
        yield text.rstrip()

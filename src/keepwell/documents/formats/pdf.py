"""PDF. Headings are told by their type size, and paragraphs by the space between lines."""

import json
import re
import subprocess
import sys
from collections import Counter
from typing import Any, NamedTuple

from keepwell.documents.content import MAX_CHARACTERS, Content, Unreadable, check_length
from keepwell.documents.formats import pdf_worker

TIME_LIMIT_SECONDS = 300
_HEADING_SIZE = 1.15
_PARAGRAPH_GAP = 1.7
_LIST_ITEM = re.compile(r"[•◦▪●*–-] |\d{1,2}[.)] ")
# What office programs write when nobody chose a title.
_NO_TITLE = re.compile(r"^untitled|^microsoft word|^powerpoint presentation$|\.\w{3,4}$", re.IGNORECASE)
_ERRORS = {
    "encrypted": "it is encrypted. Save a copy without the password, then add that.",
    "corrupt": "it is corrupt, or not a PDF. Export it again.",
}


class Line(NamedTuple):
    text: str
    size: float
    height: float


def read(data: bytes, content: Content) -> None:
    extracted = _extract(data)
    check_length(extracted["characters"])
    pages = _without_running_heads([[Line(*line) for line in page] for page in extracted["pages"]])
    if not any(pages):
        raise Unreadable("it is a scan with no text. Run OCR on it, then add it again.")
    if scanned := extracted["pictures_only"]:
        content.warnings.append(
            f"{len(scanned)} of its pages (the first is page {scanned[0]}) are pictures with no text. "
            "Run OCR on it if they matter."
        )
    levels = _heading_levels(pages)
    for content.page, lines in enumerate(pages, 1):
        for size, text in _paragraphs(lines):
            if size in levels:
                content.heading(levels[size], text)
            else:
                content.paragraph(text)
    if extracted["title"].strip() and not _NO_TITLE.search(extracted["title"].strip()):
        content.title = extracted["title"]


def _extract(data: bytes) -> dict[str, Any]:
    """PDFium is not thread-safe, and a bad file can crash it or fill memory, so it gets a process."""
    command = [sys.executable, "-P", pdf_worker.__file__, str(MAX_CHARACTERS)]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unreadable(f"reading it took over the limit of {TIME_LIMIT_SECONDS} s. Split it.") from None
    if done.returncode:
        raise Unreadable(
            f"it is corrupt, or expands past the limit of {pdf_worker.MEMORY_LIMIT_MB:,} MB. Export it again."
        )
    extracted: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    if "error" in extracted:
        raise Unreadable(_ERRORS[extracted["error"]])
    return extracted


def _without_running_heads(pages: list[list[Line]]) -> list[list[Line]]:
    """Drop page numbers, and all but the first of a line that tops or ends most pages."""

    def edges(number: int, lines: list[Line]) -> dict[Line, tuple[str, int]]:
        ends = sorted(lines, key=lambda line: line.height)
        page_number = re.compile(rf"(?i)(^\W*|page ){number}\b|\b{number}\W*$")
        return {
            line: (page_number.sub("#", line.text, 1), round(line.height)) for line in ends[:2] + ends[-2:]
        }

    marks = [edges(number, lines) for number, lines in enumerate(pages, 1)]
    counts = Counter(mark for page in marks for mark in page.values())
    running = {mark for mark, count in counts.items() if count >= max(3, len(pages) / 2)}
    unwanted = {mark for mark in running if re.fullmatch(r"(?i)\W*#( ?(of|/) ?\d+)?\W*", mark[0])}
    kept = []
    for lines, page in zip(pages, marks, strict=True):
        kept.append([line for line in lines if page.get(line) not in unwanted])
        unwanted |= running.intersection(page.values())
    return kept


def _heading_levels(pages: list[list[Line]]) -> dict[float, int]:
    amounts: Counter[float] = Counter()
    for lines in pages:
        for line in lines:
            amounts[line.size] += len(line.text)
    # The largest size that much is written in, since footnotes or tables may outweigh the body.
    body = max(size for size, amount in amounts.items() if amount * 2 >= max(amounts.values()))
    larger = sorted((size for size in amounts if size > body * _HEADING_SIZE), reverse=True)
    return {size: level for level, size in enumerate(larger, 1)}


def _paragraphs(lines: list[Line]) -> list[tuple[float, str]]:
    groups: list[list[Line]] = []
    for line in lines:
        last = groups[-1][-1] if groups else None
        follows = last and last.size == line.size and last.height - line.height < line.size * _PARAGRAPH_GAP
        if follows and not _LIST_ITEM.match(line.text):
            groups[-1].append(line)
        else:
            groups.append([line])
    # PDFium marks a hyphen that ends a line with \x02.
    return [
        (group[0].size, re.sub("\x02\n?", "", "\n".join(line.text for line in group))) for group in groups
    ]

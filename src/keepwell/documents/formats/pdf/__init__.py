"""PDF. Headings are told by their type size, and tables by the gaps between their cells."""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from keepwell.documents.content import MAX_CHARACTERS, Content, Unreadable, check_length
from keepwell.documents.formats.pdf import layout, worker
from keepwell.documents.formats.pdf.hyphens import Hyphens
from keepwell.documents.formats.pdf.layout import Text

TIME_LIMIT_SECONDS = 300
_HEADING_SIZE = 1.15
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u06ff\ufb1d-\ufdff\ufe70-\ufefc]{2}")
# What office programs and browsers write when nobody chose a title.
_NO_TITLE = re.compile(r"(?i)^(untitled|microsoft word|powerpoint presentation$|about:blank$)|\.\w{3,4}$")
_ERRORS = {
    "encrypted": "it is encrypted. Save a copy without the password, then add that.",
    "corrupt": "it is corrupt, or not a PDF. Export it again.",
}


def read(data: bytes, content: Content) -> None:
    extracted = _extract(data)
    check_length(extracted["characters"])
    pages = _without_running_heads([layout.read_page(page) for page in extracted["pages"]])
    if not any(pages):
        raise Unreadable("it is a scan with no text. Run OCR on it, then add it again.")
    whole = "\n".join(_words(text) for page in pages for text in page)
    _warn(extracted, whole, content)
    levels = _heading_levels(pages)
    mend = Hyphens(whole).mend
    open_table = None
    for content.page, texts in enumerate(pages, 1):
        for text in texts:
            if text.rows:
                _read_table(text, open_table if text is texts[0] else None, mend, content)
            elif text.size in levels:
                content.heading(levels[text.size], mend(_words(text)))
            else:
                content.paragraph(mend(_words(text)))
        open_table = texts[-1] if texts and texts[-1].rows else None
    if extracted["title"].strip() and not _NO_TITLE.search(extracted["title"].strip()):
        content.title = extracted["title"]


def _words(text: Text) -> str:
    return "\n".join(text.lines or (_words(cell) for row in text.rows for cell in row))


def _warn(extracted: dict[str, Any], text: str, content: Content) -> None:
    content.warn_of_pages(
        extracted["pictures_only"], "are pictures with no text. Run OCR on it if they matter."
    )
    content.warn_of_pages(
        extracted["unmapped"],
        "use a font that does not name its letters, so some may be wrong. If so, run OCR.",
    )
    if _RIGHT_TO_LEFT.search(text):
        content.warn(
            "Its right-to-left text may be out of order. Add the file that it was made from instead."
        )
    if extracted["has_attachments"]:
        content.warn("The files that are attached to it were not read. Add them as files of their own.")
    if extracted["is_xfa"]:
        content.warn("It is an XFA form, whose fields were not read. Print it to a new PDF.")


def _read_table(table: Text, above: Text | None, mend: Callable[[str], str], content: Content) -> None:
    """One that goes on from the page before, in the same columns, gets that page's header."""
    if above and list(map(_words, above.rows[0])) != list(map(_words, table.rows[0])):
        widths = {len(layout.columns(rows)) for rows in (above.rows, table.rows, above.rows + table.rows)}
        if len(widths) == 1:
            table.rows.insert(0, above.rows[0])
    content.table([list(map(mend, row)) for row in layout.grid(table.rows)])


def _extract(data: bytes) -> dict[str, Any]:
    """PDFium is not thread-safe, and a bad file can crash it or fill memory, so it gets a process."""
    command = [sys.executable, "-P", worker.__file__, str(MAX_CHARACTERS)]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unreadable(f"reading it took over the limit of {TIME_LIMIT_SECONDS} s. Split it.") from None
    if done.returncode:
        raise Unreadable(
            f"it is corrupt, or expands past the limit of {worker.MEMORY_LIMIT_MB:,} MB. Export it again."
        )
    extracted: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    if "error" in extracted:
        raise Unreadable(_ERRORS[extracted["error"]])
    return extracted


def _without_running_heads(pages: list[list[Text]]) -> list[list[Text]]:
    """Drop page numbers, and all but the first of a text that tops or ends most pages."""

    def edges(number: int, texts: list[Text]) -> dict[int, tuple[str, int]]:
        heights = sorted({round(text.top) for text in texts})
        page_number = re.compile(rf"(?i)(^\W*|page ){number}\b|\b{number}\W*$")
        return {
            at: (page_number.sub("#", _words(text), 1), round(text.top))
            for at, text in enumerate(texts)
            if round(text.top) in heights[:2] + heights[-2:]
        }

    marks = [edges(number, texts) for number, texts in enumerate(pages, 1)]
    counts = Counter(mark for page in marks for mark in set(page.values()))
    running = {mark for mark, count in counts.items() if count >= max(3, len(pages) / 2)}
    unwanted = {mark for mark in running if re.fullmatch(r"(?i)\W*#( ?(of|/) ?\d+)?\W*", mark[0])}
    kept = []
    for texts, page in zip(pages, marks, strict=True):
        kept.append([text for at, text in enumerate(texts) if page.get(at) not in unwanted])
        unwanted |= running.intersection(page.values())
    return kept


def _heading_levels(pages: list[list[Text]]) -> dict[float, int]:
    amounts: Counter[float] = Counter()
    for texts in pages:
        for text in texts:
            amounts[text.size] += len(_words(text))
    # The largest size that much is written in, since footnotes or tables may outweigh the body.
    body = max(size for size, amount in amounts.items() if amount * 2 >= max(amounts.values()))
    larger = sorted((size for size in amounts if size > body * _HEADING_SIZE), reverse=True)
    return {size: level for level, size in enumerate(larger, 1)}

"""A script that reads a PDF on stdin and prints its lines as JSON. It imports nothing of Keepwell."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

MEMORY_LIMIT_MB = 2048


def _lines(page: Any) -> Iterator[tuple[str, float, float]]:
    """Each line's text, its type size and how high it stands on the page."""
    from pypdfium2 import raw

    letters = page.get_textpage()
    text = "".join(chr(raw.FPDFText_GetUnicode(letters, index)) for index in range(letters.count_chars()))
    matrix = raw.FS_MATRIX()
    for line in re.finditer(r"\S(?:[^\r\n]*\S)?", text):
        sizes = []
        for index in (line.start(), line.end() - 1):  # Both ends, so that a drop capital makes no heading.
            raw.FPDFText_GetMatrix(letters, index, matrix)
            sizes.append(raw.FPDFText_GetFontSize(letters, index) * (matrix.c**2 + matrix.d**2) ** 0.5)
        joined = line[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield joined, round(min(sizes), 1), letters.get_charbox(line.start(), loose=True)[1]


def _extract(data: bytes, max_characters: int) -> dict[str, Any]:
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(data)
        pages, pictures_only, characters = [], [], 0
        for number, page in enumerate(document, 1):
            pages.append(lines := list(_lines(page)))
            if not lines and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                pictures_only.append(number)
            page.close()
            characters += sum(len(line[0]) for line in lines)
            if characters > max_characters:
                break
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        return {"error": "encrypted" if locked else "corrupt"}
    title = ""
    with suppress(UnicodeError):
        title = document.get_metadata_value("Title")
    return {"title": title, "pages": pages, "pictures_only": pictures_only, "characters": characters}


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # Only Linux has this limit and enforces it.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_MB * 2**20,) * 2)
    print(json.dumps(_extract(sys.stdin.buffer.read(), int(sys.argv[1]))))

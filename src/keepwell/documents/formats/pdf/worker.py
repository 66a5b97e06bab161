"""A script that reads a PDF on stdin and prints its text, with positions, as JSON.

It imports nothing of Keepwell, so that it starts quickly.
"""

import ctypes
import json
import math
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

MEMORY_LIMIT_MB = 2048
# As shares of the type size.
_CELL_GAP = 1.3
_SAME_LINE = 0.65
_MAX_SHAPES = 2000

Box = tuple[float, float, float, float]  # Left, bottom, right, top.


class Span(NamedTuple):
    """Text on one line, with no wide gap or rule in it. A run is a text and "raised", "struck" or ""."""

    runs: list[list[str]]
    size: float
    left: float
    right: float
    height: float


class _Page:
    def __init__(self, page: Any) -> None:
        from pypdfium2 import raw

        self._raw, self._page, self._text = raw, page, page.get_textpage()
        count = self._text.count_chars()
        # A wide table is often set sideways, so positions are turned until most of the text is upright.
        turns = Counter(self._style(at)[1] for at in range(0, count, count // 20 + 1))
        self._turn = max(turns, key=turns.__getitem__, default=0)
        self._visible = self._turned(page.get_bbox())
        drawn = [each for each in page.get_objects(max_depth=1) if each.type != raw.FPDF_PAGEOBJ_TEXT]
        self._backdrops = [self._turned(each.get_bounds()) for each in drawn]
        is_path = (each.type == raw.FPDF_PAGEOBJ_PATH for each in drawn)
        self._paths = [box for box, wanted in zip(self._backdrops, is_path, strict=True) if wanted][
            :_MAX_SHAPES
        ]
        self.words = self.unmapped_words = 0

    def _turned(self, box: Box) -> Box:
        for _ in range(self._turn):
            box = (box[1], -box[2], box[3], -box[0])
        return box

    def _style(self, index: int) -> tuple[float, int, float]:
        """A letter's size, its quarter turns, and the height of its baseline in that direction."""
        raw, matrix, x, y = self._raw, self._raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetMatrix(self._text, index, matrix)
        raw.FPDFText_GetCharOrigin(self._text, index, x, y)
        size = abs(raw.FPDFText_GetFontSize(self._text, index)) * math.hypot(matrix.c, matrix.d)
        turn = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
        return round(size, 1), turn, (y.value, -x.value, -y.value, x.value)[turn]

    def _is_seen(self, index: int, box: Box) -> bool:
        """Not off the page, and not white or clear on white. A scan's text is clear on its picture."""
        colour = [ctypes.c_uint(1) for _ in range(4)]
        self._raw.FPDFText_GetFillColor(self._text, index, *colour)
        is_white = not colour[3].value or all(each.value == 255 for each in colour)
        return _touch(box, self._visible) and (
            not is_white or any(_touch(box, each) for each in self._backdrops)
        )

    def _letters(self) -> Iterator[tuple[str, str, Box, tuple[float, int, float]]]:
        """Each letter that is seen, after the white space that precedes it."""
        raw, text, rect = self._raw, self._text.raw, self._raw.FS_RECTF()
        space, edges, style, is_seen = "\n", None, (0.0, 0, 0.0), True
        for index in range(self._text.count_chars()):
            letter = chr(min(raw.FPDFText_GetUnicode(text, index), sys.maxunicode))
            if letter.isspace():
                space += letter
                continue
            raw.FPDFText_GetLooseCharBox(text, index, rect)
            box = self._turned((rect.left, rect.bottom, rect.right, rect.top))
            if (box[1], box[3]) != edges:
                edges, style = (box[1], box[3]), self._style(index)
            if space:
                is_seen = self._is_seen(index, box)
                self.words += 1
                self.unmapped_words += raw.FPDFText_HasUnicodeMapError(text, index) == 1
            if is_seen:
                yield space, letter, box, style
            space = ""

    def spans(self) -> Iterator[Span]:
        runs: list[list[str]] = []
        sizes: list[float] = []
        size = left = right = height = 0.0
        before, rules, strikes = None, list[float](), list[Box]()
        for space, letter, box, (own_size, turn, baseline) in self._letters():
            is_upright = turn == self._turn
            if not runs or not is_upright:
                is_new = not runs or "\n" in space
            else:
                is_new = (
                    abs(baseline - height) > _SAME_LINE * max(size, own_size)
                    or max(box[0] - right, left - box[2]) > _CELL_GAP * max(size, own_size)
                    or bool(space and any(right - size / 2 <= x <= box[0] for x in rules))
                )
            if is_new:
                if runs:
                    yield Span(runs, Counter(sizes).most_common(1)[0][0], left, right, height)
                runs, sizes, size, left, right, space = [], [], own_size, box[0], box[2], ""
                height = baseline if is_upright else box[1]
                crossing = [
                    path
                    for path in self._paths
                    if path[1] < height + size / 2 and path[3] > height + size / 6
                ]
                rules = [x for path in crossing if path[3] - path[1] > size for x in (path[0], path[2])]
                strikes = [
                    path for path in crossing if height + size / 12 < path[1] and path[3] - path[1] < size / 4
                ]
            if len(sizes) == 1 and not runs[0][0].isalnum() and own_size < size:  # After a large bullet.
                size, height = own_size, baseline
            if runs and (runs[-1][1] == "raised" or "\n" in space) and abs(box[0] - right) < size / 8:
                space = ""  # PDFium adds one where the baseline moves, and a line's end at some kerning.
            if is_upright and own_size < size * 0.9 and baseline > height + size / 6:
                mark, space = "raised", " " * (" " in space)
            else:
                mark = (
                    "struck" if strikes and any(s[0] < (box[0] + box[2]) / 2 < s[2] for s in strikes) else ""
                )
                if own_size > size and is_upright:  # The line began with a footnote's own mark.
                    space = space or " " * (height > baseline + own_size / 6)
                    size, height = own_size, baseline
            if not runs or runs[-1][1] != mark:
                runs += [[" ", ""], ["", mark]] if space else [["", mark]]
            elif space:
                runs[-1][0] += " "
            if letter == "ل" and box == before and runs[-1][0].endswith(tuple("اأإآ")):
                # PDFium reverses right-to-left text, and with it the two letters of this ligature.
                runs[-1][0] = runs[-1][0][:-1] + letter + runs[-1][0][-1]
            else:
                runs[-1][0] += letter
            sizes.append(own_size)
            left, right, before = min(left, box[0]), max(right, box[2]), box
        if runs:
            yield Span(runs, Counter(sizes).most_common(1)[0][0], left, right, height)

    def entries(self, form: Any) -> Iterator[tuple[str, Box]]:
        """What was typed into the form's fields, or onto the page."""
        raw, rect, buffer = self._raw, self._raw.FS_RECTF(), (ctypes.c_ushort * 2**16)()
        for index in range(raw.FPDFPage_GetAnnotCount(self._page)):
            note = raw.FPDFPage_GetAnnot(self._page, index)
            kind, text, length = raw.FPDFAnnot_GetSubtype(note), "", 0
            if kind == raw.FPDF_ANNOT_FREETEXT:
                length = raw.FPDFAnnot_GetStringValue(note, b"Contents", buffer, ctypes.sizeof(buffer))
            elif kind == raw.FPDF_ANNOT_WIDGET and form:
                field = raw.FPDFAnnot_GetFormFieldType(form, note)
                if field in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
                    text = "[x]" if raw.FPDFAnnot_IsChecked(form, note) else "[ ]"
                else:
                    length = raw.FPDFAnnot_GetFormFieldValue(form, note, buffer, ctypes.sizeof(buffer))
            text = text or bytes(memoryview(buffer)[: max(length // 2 - 1, 0)]).decode("utf-16-le", "replace")
            is_hidden = raw.FPDFAnnot_GetFlags(note) & (
                raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
            )
            if text.strip() and not is_hidden and raw.FPDFAnnot_GetRect(note, rect):
                yield text, self._turned((rect.left, rect.bottom, rect.right, rect.top))
            raw.FPDFPage_CloseAnnot(note)

    def horizontal_rules(self) -> list[Box]:
        return [path for path in self._paths if path[3] - path[1] < 3]


def _touch(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def _extract(data: bytes, max_characters: int) -> dict[str, Any]:
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(data)
        document.init_forms()
        pages, pictures_only, unmapped, characters = [], [], [], 0
        for number, page in enumerate(document, 1):
            read = _Page(page)
            spans, entries = list(read.spans()), list(read.entries(document.formenv))
            pages.append({"spans": spans, "entries": entries, "rules": read.horizontal_rules()})
            length = sum(len(run[0]) for span in spans for run in span.runs) + sum(len(e[0]) for e in entries)
            if _is_picture(page, length):
                pictures_only.append(number)
            if read.unmapped_words * 3 > read.words:
                unmapped.append(number)
            page.close()
            if (characters := characters + length) > max_characters:
                break
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        return {"error": "encrypted" if locked else "corrupt"}
    title = ""
    with suppress(UnicodeError):
        title = document.get_metadata_value("Title")
    return {
        "title": title,
        "pages": pages,
        "characters": characters,
        "pictures_only": pictures_only,
        "unmapped": unmapped,
        "has_attachments": document.count_attachments() > 0,
        "is_xfa": document.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL,
    }


def _is_picture(page: Any, characters: int) -> bool:
    """A scan can bear a typed stamp or page number."""
    from pypdfium2 import raw

    if characters > 100:
        return False
    boxes = (picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area > (math.prod(page.get_size()) * 0.7 if characters else 0))


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # Only Linux has this limit and enforces it.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_MB * 2**20,) * 2)
    print(json.dumps(_extract(sys.stdin.buffer.read(), int(sys.argv[1]))))

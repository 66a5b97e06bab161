"""Mends the words that a line's end cut: "reim-bursement" loses its hyphen, and "self-employed" keeps it."""

import re
from collections import Counter

# PDFium writes \x02 for most hyphens that end a line.
_BROKEN = re.compile(r"\b(\w+)(?:\x02\n?|-\n)(?=(\w+))")
# On the Zipf scale, where 3 is once in a million words.
_COMMON, _RARE = 3.0, 2.5


class Hyphens:
    def __init__(self, document: str) -> None:
        self._words = Counter(re.findall(r"[\w-]+", document.lower()))
        self._is_english = (
            self._words["the"] * 100 >= self._words.total() or document.replace("\x02", "").isascii()
        )

    def mend(self, text: str) -> str:
        return _BROKEN.sub(lambda found: found[1] + self._joint(found[1], found[2]), text).replace(
            "\x02", "-"
        )

    def _joint(self, start: str, end: str) -> str:
        if not (start[-1].islower() and end[0].islower()) or f"{start}-{end}".lower() in self._words:
            return "-"
        if (start + end).lower() in self._words or not self._is_english:
            return ""
        from wordfreq import zipf_frequency

        first, second, whole = (zipf_frequency(word, "en") for word in (start, end, start + end))
        if end in ("and", "or") and not whole:  # Pre- and post-war.
            return "- "
        return "-" if min(first, second) > _COMMON and whole < _RARE else ""

"""What a Word paragraph owes to its styles: its level as a heading, and its number in a list."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from keepwell.documents.formats.numbering import numeral
from keepwell.documents.formats.office.package import attribute

_NUMERALS = {
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "decimalZero": "01",
}
_MAX_ANCESTORS = 10


def value(element: Any, path: str, default: str = "") -> str:
    found = None if element is None else element.find("{*}" + path.replace("/", "/{*}"))
    return default if found is None else attribute(found, "val", "1")


def _by(parents: list[Any], name: str, key: str) -> dict[str, Any]:
    return {attribute(each, key): each for parent in parents for each in parent.iterfind("{*}" + name)}


class Styles:
    def __init__(self, styles: list[Any], numbering: list[Any]) -> None:
        self._styles = _by(styles, "style", "styleId")
        self._lists = _by(numbering, "num", "numId")
        self._definitions = _by(numbering, "abstractNum", "abstractNumId")
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()
        self.inherited = cache(self._inherited)

    def _inherited(self, style: str, path: str) -> str:
        for _ in range(_MAX_ANCESTORS):
            if found := value(self._styles.get(style), path):
                return found
            style = value(self._styles.get(style), "basedOn")
        return ""

    def of_paragraph(self, paragraph: Any, path: str) -> str:
        return value(paragraph, path) or self.inherited(value(paragraph, "pPr/pStyle"), path)

    def heading_level(self, paragraph: Any) -> int | None:
        """The title is 1."""
        named = re.fullmatch(r"title|heading (\d)", self.of_paragraph(paragraph, "name").lower())
        outline = int(self.of_paragraph(paragraph, "pPr/outlineLvl") or 9)
        return int(named[1] or 0) + 1 if named else outline + 2 if outline < 9 else None

    def next_label(self, paragraph: Any) -> str:
        """Such as "2.1" or "(b)". Ask once for each paragraph, in order."""
        id = self.of_paragraph(paragraph, "pPr/numPr/numId")
        if id not in self._lists:
            return ""
        shared = value(self._lists[id], "abstractNumId")
        if linked := value(self._definitions.get(shared), "numStyleLink"):
            shared = value(self._lists.get(self.inherited(linked, "pPr/numPr/numId")), "abstractNumId")
        overrides = _by([self._lists[id]], "lvlOverride", "ilvl")
        definitions = [self._definitions[shared]] if shared in self._definitions else []
        levels = _by([*definitions, *overrides.values()], "lvl", "ilvl")
        depth, counts = int(self.of_paragraph(paragraph, "pPr/numPr/ilvl") or 0), self._counts[shared]
        level = levels.get(str(depth))
        for at in range(min(depth, 9)):
            counts.setdefault(at, int(value(levels.get(str(at)), "start", "1")))
        restart = "" if (id, depth) in self._begun else value(overrides.get(str(depth)), "startOverride")
        counts[depth] = int(restart or counts.get(depth, int(value(level, "start", "1")) - 1) + 1)
        self._counts[shared] = {at: count for at, count in counts.items() if at <= depth}
        self._begun.add((id, depth))

        def written(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            style = "" if value(level, "isLgl") == "1" else value(levels.get(str(at)), "numFmt")
            return "" if style == "none" else numeral(counts.get(at, 1), _NUMERALS.get(style, ""))

        return (
            "-" if value(level, "numFmt") == "bullet" else re.sub(r"%(\d)", written, value(level, "lvlText"))
        )

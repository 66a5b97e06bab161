"""Plain text: paragraphs between blank lines, under the headings that people type."""

import re

from keepwell.documents.content import Content

_UNDERLINED = re.compile(r"(?:[=~^*-]{3,}\n)?(?P<text>[^\n]{1,100})\n(?P<mark>[=~^*-])(?P=mark){2,}(?:\n|$)")
_HASHED = re.compile(r"(?P<mark>#{1,6}) (?P<text>[^\n]{1,100})(?:\n|$)")
_TITLE = re.compile(r"[^\n]{0,79}[^\n.!?,;:。]")


def read(text: str, content: Content) -> None:
    trimmed = "\n".join(line.strip() for line in text.splitlines()).strip()
    paragraphs = re.split(r"\n{2,}", trimmed)
    for number, paragraph in enumerate(paragraphs):
        if found := _UNDERLINED.match(paragraph):
            content.heading({"=": 1, "-": 2}.get(found["mark"], 3), found["text"])
        elif found := _HASHED.match(paragraph):
            content.heading(len(found["mark"]), found["text"])
        elif number == 0 and len(paragraphs) > 1 and (found := _TITLE.fullmatch(paragraph)):
            content.heading(1, paragraph)
        content.paragraph(paragraph[found.end() :] if found else paragraph)

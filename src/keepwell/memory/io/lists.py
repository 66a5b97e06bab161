"""Memories as a list: Markdown, bullets pasted from a word processor, or one fact a line."""

import re
from collections import Counter
from dataclasses import dataclass

from keepwell.memory.io.records import Row
from keepwell.memory.io.tables import table_rows
from keepwell.memory.policy.safety import is_safety_constraint

BULLET = re.compile(
    r"(?:[-*+–—]\s+|-(?=[^\W\d])|[•◦▪●‣·\uf0b7]\s*|\(?\d{1,6}[.)]\s+|[-*+]$)(?:\[[ xX]\]\s+)?"
)
_NOT_CONTENT = re.compile(
    r"\A\s*---[ \t]*\n(?:\w[\w -]*:.*\n)(?:.*\n){0,50}?---[ \t]*$|<!--(?s:.{0,5000}?)-->"
    r"|^```(?s:.{0,5000}?)^```",
    re.MULTILINE,
)
_RULE = re.compile(r"(?:[-=*_] ?){3,}|[|: -]*\|[|: -]*")
_KEYED = re.compile(r"`?([a-z][a-z0-9_.-]*)`?: +(.+)")
_EMPHASIS = re.compile(r"\*\*(?=\S)([^*]+)\*\*")
# Under such a heading, "Mushrooms" alone would lose its meaning.
_TELLING = re.compile(
    r"\b(?:(?:dis)?likes|loves|hates|avoids?|favou?rites?|never|not?|don['’]t|can['’]t|passwords?|pins?)\b",
    re.IGNORECASE,
)


@dataclass
class _Item:
    line: int
    indent: int
    text: str
    heading: str
    is_bullet: bool


def list_rows(text: str) -> list[Row]:
    lines = _NOT_CONTENT.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
    items, tables = _read(lines)
    rows = [row for table in tables for row in table_rows(table)]
    if tables or any(item.is_bullet for item in items):
        rows += [
            Row(item.line, problem="It is not in a list.", skipped=True)
            for item in items
            if not item.is_bullet
        ]
        items = [item for item in items if item.is_bullet]
    facts = _facts(items)
    # A key holds one value, so a label that is used twice ("allergy: ...") is only a label.
    labels = Counter(found[1] for fact in facts.values() if (found := _KEYED.fullmatch(fact)))
    for line, fact in facts.items():
        found = _KEYED.fullmatch(fact)
        keyed = found and labels[found[1]] == 1
        rows.append(Row(line, {"key": found[1], "text": found[2]} if found and keyed else {"text": fact}))
    return sorted(rows, key=lambda row: row.line)


def _read(lines: list[str]) -> tuple[list[_Item], list[list[tuple[int, list[str]]]]]:
    items: list[_Item] = []
    tables: list[list[tuple[int, list[str]]]] = []
    heading, above = "", ""
    for number, (written, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        line = written.strip()
        indent = len(written.expandtabs(4)) - len(written.expandtabs(4).lstrip())
        bullet = BULLET.match(line)
        continues = above == "bullet" and (indent > items[-1].indent or line[:1].islower())
        if not line or _RULE.fullmatch(line):
            above = above if "|" in line else ""
        elif line.startswith("|"):
            tables += [] if above == "table" else [[]]
            cells = re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|"))
            tables[-1].append((number, [cell.replace("\\|", "|") for cell in cells]))
            above = "table"
        elif bullet:
            items.append(_Item(number, indent, line[bullet.end() :], heading, is_bullet=True))
            above = "bullet"
        elif continues:
            items[-1].text += f" {line}"
        elif re.match(r"#{2,6}|# ", line) or _is_label(line) or re.fullmatch(r"={3,}|-{3,}", below.strip()):
            heading, above = line.strip("#*: "), ""
        else:
            items.append(_Item(number, indent, line, heading, is_bullet=False))
            above = ""
    return items, tables


def _is_label(text: str) -> bool:
    return text.rstrip("*").endswith(":") or bool(_EMPHASIS.fullmatch(text))


def _facts(items: list[_Item]) -> dict[int, str]:
    facts = {}
    labels: list[tuple[int, str]] = []
    for item, following in zip(items, [*items[1:], None], strict=False):
        text = _EMPHASIS.sub(r"\1", item.text).strip()
        labels = [(indent, label) for indent, label in labels if indent < item.indent]
        has_children = following is not None and following.indent > item.indent + 1
        if has_children and (_is_label(item.text) or " " not in text):
            labels.append((item.indent, text.rstrip(":")))
        elif text:
            above = [label for _, label in labels] or ([item.heading] if _needs(item.heading, text) else [])
            facts[item.line] = ": ".join([*above, text])
    return facts


def _needs(heading: str, text: str) -> bool:
    telling = _TELLING.search(heading) or is_safety_constraint(heading)
    is_sentence = re.match(r"(?:I|\w+s) \w", text) or is_safety_constraint(text)
    return bool(telling) and len(text.split()) <= 3 and not is_sentence

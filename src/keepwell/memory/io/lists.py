"""Memories as a list: Markdown, bullets pasted from a word processor, or one fact a line."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest
from textwrap import dedent

from markdown_it import MarkdownIt

from keepwell.csv_reader import TableRow
from keepwell.memory.io.records import Row
from keepwell.memory.io.tables import table_rows
from keepwell.memory.safety.wording import is_safety_constraint

BULLET = re.compile(
    r"(?:[-*+–—]\s+|-(?=[^\W\d])|[•◦▪●‣·\uf0b7]\s*|\(?\d{1,6}[.)]\s+|[-*+]$)(?:\[[ xX]\]\s+)?"
)
# Not its tables, which drop a row's extra cells without a word.
_MARKDOWN = MarkdownIt("zero", {"maxNesting": 100}).enable(["list", "heading", "lheading", "hr"])
_NOT_CONTENT = re.compile(
    r"\A\s*---[ \t]*\n(?:\w[\w -]*:.*\n)(?:.*\n){0,50}?---[ \t]*$|<!--(?s:.{0,5000}?)-->"
    r"|^```(?s:.{0,5000}?)^```",
    re.MULTILINE,
)
_RULE = re.compile(r"(?:[-=*_] ?){3,}|[|: -]*\|[|: -]*")
_LABEL = re.compile(r"##.*|.*:\**|\*\*[^*\s][^*]*\*\*")
_KEYED = re.compile(r"`?([a-z][a-z0-9_.-]*)`?: +(.+)")
# Under such a heading, "Mushrooms" alone would lose its meaning.
_TELLING = re.compile(
    r"\b(?:(?:dis)?likes|loves|hates|avoids?|favou?rites?|never|not?|don['’]t|can['’]t|passwords?|pins?)\b",
    re.IGNORECASE,
)


@dataclass
class _Item:
    line: int
    depth: int
    text: str
    heading: str
    is_bullet: bool


def list_rows(text: str) -> list[Row]:
    text = _NOT_CONTENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    lines, rows = dedent(text).split("\n"), list[Row]()
    for is_table, run in groupby(enumerate(map(str.strip, lines), 1), lambda each: each[1].startswith("|")):
        if is_table and (table := [TableRow(n, _cells(row)) for n, row in run if not _RULE.fullmatch(row)]):
            rows += table_rows(table)
    items = _items(lines)
    if rows or any(item.is_bullet for item in items):
        rows += [Row(i.line, problem="It is not in a list.", skipped=True) for i in items if not i.is_bullet]
        items = [item for item in items if item.is_bullet]
    facts = [(line, fact, _KEYED.fullmatch(fact)) for line, fact in _facts(items)]
    # A key holds one value, so a label that is used twice ("allergy: ...") is only a label.
    uses = Counter(keyed[1] for *_, keyed in facts if keyed)
    for line, fact, keyed in facts:
        is_key = keyed and uses[keyed[1]] == 1
        rows.append(Row(line, {"key": keyed[1], "text": keyed[2]} if keyed and is_key else {"text": fact}))
    return sorted(rows, key=lambda row: row.line)


def _cells(row: str) -> list[str]:
    return [cell.replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", row[1:].removesuffix("|"))]


def _outline(line: str) -> str:
    """Markdown knows few bullets, and would read a fact such as "# 1 fan" as markup."""
    text = line.strip()
    if BULLET.match(text) and not _RULE.fullmatch(text):
        return line.replace(text, "- item")
    return "" if text.startswith("|") else line


def _items(lines: list[str]) -> list[_Item]:
    items, heading = list[_Item](), ""
    for block, inline in pairwise(_MARKDOWN.parse("\n".join(map(_outline, lines)))):
        if inline.type != "inline" or not inline.map:
            continue
        (first, end), in_bullet = inline.map, False
        for number, written in enumerate(lines[first:end], first + 1):
            line, indent = written.strip(), len(written.removesuffix(written.lstrip()).expandtabs(4))
            if _RULE.fullmatch(line):
                in_bullet = False
            elif bullet := BULLET.match(line):
                items.append(_Item(number, inline.level, line[bullet.end() :], heading, is_bullet=True))
                in_bullet = True
            elif in_bullet := in_bullet and (indent > 0 or line[:1].islower()):
                items[-1].text += f" {line}"
            elif _LABEL.fullmatch(line) or (block.type == "heading_open" and number == end):
                heading = line.strip("#*: ")
            else:
                items.append(_Item(number, indent, line, heading, is_bullet=False))
    return items


def _facts(items: list[_Item]) -> Iterator[tuple[int, str]]:
    labels: dict[int, str] = {}
    for item, following in zip_longest(items, items[1:]):
        text = re.sub(r"\*\*(?=\S)([^*]+)\*\*", r"\1", item.text).strip()
        labels = {depth: label for depth, label in labels.items() if depth < item.depth}
        has_children = following and following.depth > item.depth + 1
        if has_children and (_LABEL.fullmatch(item.text) or " " not in text):
            labels[item.depth] = text.rstrip(":")
        elif text:
            above = labels.values() or ([item.heading] if _needs_heading(item.heading, text) else [])
            yield item.line, ": ".join([*above, text])


def _needs_heading(heading: str, text: str) -> bool:
    telling = _TELLING.search(heading) or is_safety_constraint(heading)
    is_sentence = re.match(r"(?:I|\w+s) \w", text) or is_safety_constraint(text)
    return bool(telling) and len(text.split()) <= 3 and not is_sentence

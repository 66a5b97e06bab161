"""HTML: what a reader sees, without the site's navigation."""

import re
from collections.abc import Iterator

from bs4 import BeautifulSoup
from bs4.element import NavigableString, PageElement, Tag

from keepwell.documents.content import Content

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_ELEMENTS = """
    address article aside blockquote body caption dd details div dl dt fieldset figcaption figure footer form
    header hr li main ol p pre section summary table tbody td tfoot th thead tr ul
"""
BLOCKS = frozenset([*_BLOCK_ELEMENTS.split(), *_HEADINGS])
_UNSEEN = frozenset(["title", "script", "style", "template", "noscript", "svg", "iframe", "nav", "select"])
_MAX_SPAN = 100


def read(text: str, content: Content) -> None:
    soup = _soup(text)
    mains = soup.select("main, [role=main]")
    _read_element(mains[0] if len(mains) == 1 else soup, content)
    if not content.title and soup.title:
        content.title = soup.title.get_text()
    if keywords := soup.select_one("meta[name=keywords i]"):
        content.keywords = str(keywords.get("content", ""))


def read_fragment(text: str, content: Content) -> None:
    _read_element(_soup(text), content)


def _soup(text: str) -> BeautifulSoup:
    # The wrapper stops Beautiful Soup from warning that a short page looks like a file name, or like XML.
    return BeautifulSoup(f"<div>{text}</div>", "lxml")


def _read_element(element: Tag, content: Content, marker: str = "") -> str:
    """`marker` is a list item's bullet or number. It is returned if no text took it."""
    run: list[str] = []

    def flush() -> None:
        nonlocal marker
        if text := "".join(run).strip():
            content.paragraph(marker + text)
            marker = ""
        run.clear()

    start = str(element.get("start", ""))
    number = int(start) if re.fullmatch(r"[0-9]{1,9}", start) else 1
    for child in element.children:
        if not isinstance(child, Tag) or _is_unseen(child) or not _holds_blocks(child):
            run.extend(_inline(child))
            continue
        flush()
        if child.name in _HEADINGS:
            content.heading(_HEADINGS[child.name], _text(child).strip().removesuffix("¶"))
        elif child.name == "pre":
            content.code(child.get_text())
        elif child.name == "table" and not child.find(["table", *_HEADINGS]):  # Else it lays out the page.
            content.paragraph(_text(child.caption) if child.caption else "")
            content.table(_rows(child))
        elif child.name == "li":
            unused = _read_element(child, content, f"{number}. " if element.name == "ol" else "- ")
            # Markdown reads a line such as "30." as an empty list that starts at 30.
            if start:
                content.paragraph(unused)
            number += 1
        else:
            marker = _read_element(child, content, marker)
    flush()
    return marker


def _is_unseen(tag: Tag) -> bool:
    return tag.name in _UNSEEN or tag.get("role") == "navigation"


def _holds_blocks(tag: Tag) -> bool:
    return tag.name in BLOCKS or any(
        isinstance(part, Tag) and part.name in BLOCKS for part in tag.descendants
    )


def _text(tag: Tag) -> str:
    return "".join(_inline(tag))


def _inline(node: PageElement) -> Iterator[str]:
    if type(node) is NavigableString:  # Its subclasses are comments and declarations.
        yield node.replace("\n", " ")
    elif isinstance(node, Tag) and not _is_unseen(node):
        inside = "".join(piece for child in node.children for piece in _inline(child))
        link = str(node.get("href", ""))
        address = link.removeprefix("mailto:").partition("?")[0]
        if node.name == "br" or node.name in BLOCKS:
            yield f"\n{inside}\n"
        elif node.name == "img":
            yield f" {node.get('alt', '')} "
        elif node.name in ("del", "s", "strike"):  # Struck-out text must not read as if it held.
            yield f"~~{inside}~~"
        elif link.startswith("mailto:") and address not in inside:
            yield f"{inside} ({address})"
        else:
            yield inside


def _rows(table: Tag) -> Iterator[list[str]]:
    """A cell that spans rows is repeated in each, so that every row can be read alone."""
    carried: dict[int, tuple[str, int]] = {}
    for tr in table.find_all("tr"):
        row = {column: text for column, (text, _) in carried.items()}
        carried = {column: (text, left - 1) for column, (text, left) in carried.items() if left > 1}
        column = 0
        for cell in tr.find_all(["td", "th"]):
            text, down = _text(cell), _span(cell, "rowspan") - 1
            for offset in range(_span(cell, "colspan")):
                while column in row:
                    column += 1
                row[column] = "" if offset else text
                if down:
                    carried[column] = (row[column], down)
        yield [row.get(index, "") for index in range(max(row, default=-1) + 1)]


def _span(cell: Tag, name: str) -> int:
    value = str(cell.get(name, ""))
    return min(max(int(value), 1), _MAX_SPAN) if re.fullmatch(r"[0-9]{1,9}", value) else 1

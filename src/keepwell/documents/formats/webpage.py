"""HTML: what a reader sees, without the site's navigation."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from bs4 import BeautifulSoup
from bs4.element import NavigableString, PageElement, Tag

from keepwell.documents.content import Content, raised, struck
from keepwell.documents.formats.numbering import numeral
from keepwell.documents.tables import merge

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_ELEMENTS = """
    address article aside blockquote body caption dd details div dl dt fieldset figcaption figure footer form
    header hr li main ol p pre section summary table tbody td tfoot th thead tr ul
"""
BLOCKS = frozenset([*_BLOCK_ELEMENTS.split(), *_HEADINGS])
_UNSEEN = frozenset(["title", "script", "style", "template", "noscript", "svg", "iframe", "nav", "select"])
_MAX_SPAN = 100
_HIDING = re.compile(r"(?i)(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden)")
_MAX_STYLE_RULES = 200


def read(text: str, content: Content) -> None:
    soup = _soup(text)
    _apply_style_sheets(soup)
    mains = [main for main in soup.select("main, [role=main]") if not _is_unseen(main)]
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


def _apply_style_sheets(soup: BeautifulSoup) -> None:
    """Hide what the page's own rules hide, unless any rule could show it: on a click, or a wider screen."""
    css = re.sub(r"(?s)/\*.*?(\*/|$)", "", " ".join(style.get_text() for style in soup.find_all("style")))
    hiding, showing, depth = [], [], 0
    for before, piece in pairwise(re.split(r"(?<=[{}])", css)):
        depth += 1 if before.endswith("{") else -1
        if before.endswith("{") and piece.endswith("}") and re.search("display|visibility", piece):
            if not _HIDING.search(piece):
                showing += re.findall(r"[.#]([\w-]+)", before)
            elif depth == 1:
                hiding.append(before[:-1])
    for selector in hiding[:_MAX_STYLE_RULES]:
        with suppress(Exception):  # A selector that only browsers know.
            for tag in soup.select(selector):
                names = {*tag.get_attribute_list("class"), tag.get("id")} - {None}
                if names and names.isdisjoint(showing) and "display" not in str(tag.get("style")):
                    tag["hidden"] = ""


def _read_element(element: Tag, content: Content, marker: str = "") -> str:
    """`marker` is a list item's bullet or number. It is returned if no text took it."""
    run: list[str] = []

    def flush() -> None:
        nonlocal marker
        if text := "".join(run).strip():
            is_struck = any(map(_is_struck, (element, *element.parents)))
            content.paragraph(marker + (struck(text) if is_struck else text))
            marker = ""
        run.clear()

    start = str(element.get("start", ""))
    number = _number(element, "start", 1)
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
            number = _number(child, "value", number)
            label = f"{numeral(number, str(element.get('type')))}. " if element.name == "ol" else "- "
            unused = _read_element(child, content, label)
            # Markdown reads a line such as "30." as an empty list that starts at 30.
            if start:
                content.paragraph(unused)
            number += 1
        else:
            marker = _read_element(child, content, marker)
    flush()
    return marker


def _is_unseen(tag: Tag) -> bool:
    if tag.name in _UNSEEN or tag.get("role") == "navigation":
        return True
    is_hidden = tag.get("hidden") not in (None, "until-found") or _HIDING.search(str(tag.get("style", "")))
    return bool(is_hidden) and tag.get("role") != "tabpanel"  # A tab is one click away.


def _is_struck(tag: Tag) -> bool:
    return tag.name in ("del", "s", "strike") or "line-through" in str(tag.get("style", ""))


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
        inside = struck(inside) if _is_struck(node) else inside
        if node.name == "br" or node.name in BLOCKS:
            yield f"\n{inside}\n"
        elif node.name == "img":
            yield f" {node.get('alt', '')} "
        elif node.name == "sup" or re.search(r"vertical-align\s*:\s*super", str(node.get("style", ""))):
            yield raised(inside)
        elif node.name == "input" and node.get("type") == "checkbox":
            yield "[x] " if node.has_attr("checked") else "[ ] "
        elif link.startswith("mailto:") and address not in inside:
            yield f"{inside} ({address})"
        else:
            yield inside


def _rows(table: Tag) -> list[list[str]]:
    lines = [tr for tr in table.find_all("tr") if not any(map(_is_unseen, (tr, tr.parent or tr)))]
    rows: list[list[str]] = [[] for _ in lines]
    taken: dict[int, int] = {}  # The last row that a cell above covers, by column.
    spans = []
    for top, (tr, row) in enumerate(zip(lines, rows, strict=True)):
        for cell in (cell for cell in tr.find_all(["td", "th"]) if not _is_unseen(cell)):
            while taken.get(len(row), -1) >= top:
                row.append("")
            down, across = (min(_number(cell, name, 1) or 1, _MAX_SPAN) for name in ("rowspan", "colspan"))
            if down * across > 1:
                spans.append((top, len(row), top + down - 1, len(row) + across - 1))
                taken |= dict.fromkeys(range(len(row), len(row) + across), top + down - 1)
            row += [(struck(_text(cell)) if _is_struck(tr) else _text(cell)).strip()] + [""] * (across - 1)
    for span in spans:
        merge(rows, *span)
    return rows


def _number(tag: Tag, attribute: str, default: int) -> int:
    value = str(tag.get(attribute, ""))
    return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else default

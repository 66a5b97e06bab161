"""Markdown, as static-site generators extend it. It is rendered, then read as a web page."""

import re
from collections.abc import Sequence
from html import escape, unescape
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from keepwell.documents.content import Content
from keepwell.documents.formats import webpage

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.{0,20000}?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_FIELD = re.compile(r"^([\w-]+)[ \t]*[:=](.*)$", re.MULTILINE)
# Code comes first, so that a page about templates keeps its examples.
_TEMPLATE = re.compile(
    r"(?P<code>^(?P<fence>```|~~~).*?(?:^(?P=fence)|\Z)|`[^`\n]+`)"
    r"|\{%-?\s*comment\s*-?%\}.{0,5000}?\{%-?\s*endcomment\s*-?%\}"
    r"|\{%(?P<tag>[^%]{0,1000})%\}|\{\{[<%][^{}]{0,1000}[>%]\}\}|\{[:#][^{}\n]{0,200}\}"
    r"|(?P<variable>\{\{[^{}]{0,1000}\}\})",
    re.DOTALL | re.MULTILINE,
)
_ONE_WORD_ARGUMENT = re.compile(r"""-?\s*\w+\s+["']([\w-]+)["']\s*-?""")
_INLINE_ELEMENTS = """
    a abbr b br button cite code del em font i iframe img input ins kbd label mark path q s samp script small
    span strike strong style sub sup svg time tt u var wbr
"""
_HTML_ELEMENTS = webpage.BLOCKS.union(_INLINE_ELEMENTS.split())


def read(text: str, content: Content) -> None:
    found = _FRONT_MATTER.match(text)
    fields = _fields(found[2] or "", is_toml=found[1] == "+++") if found else None
    if found and fields is not None:
        text = text[found.end() :]
        content.title = _without_markup(fields.get("title", ""))
        content.keywords = f"{fields.get('keywords', '')} {fields.get('tags', '')}"
        for name in ("subtitle", "description", "summary"):
            content.paragraph(_without_markup(fields.get(name, "")))
    parser = MarkdownIt("commonmark").enable("table")
    parser.add_render_rule("html_inline", _inline_html)
    webpage.read_fragment(parser.render(_TEMPLATE.sub(_without_tag, text)), content)


def _fields(front_matter: str, is_toml: bool) -> dict[str, str] | None:
    """None when the lines between two rules turn out to be prose."""
    try:
        # This loader builds only strings, lists and dicts.
        values = "" if is_toml else yaml.load(front_matter, yaml.BaseLoader)
    except yaml.YAMLError:
        values = ""
    if values is None or isinstance(values, dict):
        return {name.lower(): _as_text(value) for name, value in (values or {}).items()}
    # TOML, or YAML that a person typed with a colon in the title.
    return {name.lower(): value.strip(" \t\"'") for name, value in _FIELD.findall(front_matter)} or None


def _as_text(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    return ", ".join(item for item in items[:100] if isinstance(item, str))


def _without_markup(field: str) -> str:
    return unescape(re.sub(r"</?(?:em|strong|b|i|code|br)\s*/?>", "", field))


def _without_tag(found: re.Match[str]) -> str:
    if found["variable"]:  # It stays, to show that a value is missing. Spaces would break a link around it.
        return "".join(found["variable"].split())
    # A tag with one quoted word, such as a channel's name, stands for that word in a sentence.
    word = _ONE_WORD_ARGUMENT.fullmatch(found["tag"] or "")
    return found["code"] or (word[1] if word else "")


def _inline_html(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """What only looks like a tag, such as <your name>, stays as text."""
    tag = tokens[index].content
    name = re.match(r"</?([\w-]+)", tag)
    return escape(tag) if name and name[1].lower() not in _HTML_ELEMENTS else tag

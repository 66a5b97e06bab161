"""Markdown as a tree of elements, from which the page makes nodes. No HTML is ever written or parsed."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

# Text, or `[tag, attributes, *children]`.
Node = str | list[Any]

_PARSER = MarkdownIt("js-default")
# Replies start below the page's own headings.
_TAGS = {"h1": "h3", "h2": "h3", "h3": "h4", "h5": "h4", "h6": "h4"}
_DEEPEST = 30
_SAFE_LINK = re.compile("https?://|mailto:", re.IGNORECASE)
_CITATION = r"\[[0-9]{1,3}(?:, ?[0-9]{1,3})*\]"
# Brackets are part of an address only in pairs. Scripts without spaces between words end it.
_LETTER = r"[A-Za-z0-9_\u00c0-\u052f/=]"
_ADDRESS = rf"https?://(?:{_LETTER}|[-.~:?#@!$&'*+,;%|]+(?={_LETTER}|\()|\((?:{_LETTER}|[-.,%])*\))+"
_CITATION_OR_ADDRESS = re.compile(f"({_CITATION}|{_ADDRESS})")
_BREAK = re.compile("<br ?/?>")


def blocks(text: str) -> list[Node]:
    root: list[Any] = []
    parents = [root]
    for token in _flattened(_PARSER.parse(text)):
        if token.nesting == 1:
            element = _element(token) if len(parents) < _DEEPEST else None
            parents[-1].extend([element] if element else [])
            parents.append(element or parents[-1])
        elif token.nesting == -1:
            parents.pop()
        else:
            parents[-1].extend(_leaves(token, inside=parents[-1][:1]))
    return root


def _flattened(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from (token.children or []) if token.type == "inline" else [token]


def _element(token: Token) -> list[Any] | None:
    """None leaves the children in its place."""
    if token.tag == "a":
        return _link(str(token.attrs["href"]))
    attributes = {"start": token.attrs["start"]} if "start" in token.attrs else {}
    if style := token.attrs.get("style"):
        attributes["align"] = str(style).removeprefix("text-align:")
    return None if token.hidden else [_TAGS.get(token.tag, token.tag), attributes]


def _link(address: str) -> list[Any] | None:
    return ["a", {"href": address}] if _SAFE_LINK.match(address) else None


def _leaves(token: Token, inside: list[Any]) -> list[Node]:
    match token.type:
        case "fence" | "code_block":
            return [["pre", {}, token.content.removesuffix("\n")]]
        case "code_inline":
            return [["code", {}, token.content]]
        case "softbreak" | "hardbreak" | "hr":
            return [[token.tag, {}]]
        case "image":
            # Loading it would tell its server whatever the model put in the address.
            label, link = f"Image: {token.content}", _link(str(token.attrs["src"]))
            return [[*link, label] if link else label]
    if inside == ["a"]:
        return [token.content] if token.content else []
    # A cell has no other way to start a line, so models write it there.
    first, *rest = _BREAK.split(token.content) if inside in (["td"], ["th"]) else [token.content]
    return [*_prose(first), *(node for line in rest for node in (["br", {}], *_prose(line)))]


def _prose(text: str) -> list[Node]:
    return [
        [*(_link(piece) or ["cite", {}]), piece] if index % 2 else piece
        for index, piece in enumerate(_CITATION_OR_ADDRESS.split(text))
        if piece
    ]

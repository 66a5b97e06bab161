"""Finds the sentences of prose or JSON, and cuts spans out of it. Every other character stays as it was."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from urllib.parse import unquote

from keepwell import pacing
from keepwell.language.text import sentence_spans
from keepwell.language.vocabulary import normalize_wording
from keepwell.storage.edits import FORGOTTEN
from keepwell.text import clean

Span = tuple[int, int]

CLAUSE_BREAK = re.compile(r"(\s?\|\s?|[,;]\s(?:(?:and|but)\s)?|\s(?:and|but)\s|[，；、])")
_LIST_MARK = re.compile(r"(?:(?:[-*+•>]|#{1,6}|\[[ xX]\])\s+|\|\s*)*")
# A line break in the middle of a sentence, as in an email or a pasted document.
_SOFT_BREAK = re.compile(r"(?<=[^\n]{50}[a-z,])\n(?=[a-z]+[ .,])")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[nt"]')
_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*:)?|(-?\d[\d.eE+-]*|true|false)|[][{}]')
_SHORT_VALUE = 60


def readable(text: str) -> str:
    """The text with the escapes of JSON and of addresses undone, and without our own marker."""
    if "\\" in text:
        text = clean(_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text))
    return normalize_wording((unquote(text) if "%" in text else text).replace(FORGOTTEN, " "))


def statements(text: str) -> Iterator[tuple[Span, str]]:
    """Each sentence. A short value in JSON also has a label: the keys that it stands under."""
    pacing.give_way()  # Each of a forget's passes over a long history comes through here.
    if not _is_json(text):
        yield from ((span, "") for span in _sentences(_SOFT_BREAK.sub(" ", text), 0))
        return
    keys = [""]
    for token in _TOKEN.finditer(text):
        if token.lastindex is None:
            keys = [*keys[-20:], ""] if token[0] in "[{" else keys[:-1] or [""]
            continue
        start, end = token.span(3 if token[3] else 1)
        if token[2]:
            keys[-1] = token[1]
        label = "" if token[2] or end - start > _SHORT_VALUE else " ".join(filter(None, keys))
        lines = re.sub(r"\\.", lambda found: " \n" if found[0] == r"\n" else found[0], text[start:end])
        yield from ((span, label) for span in _sentences(lines, start))


def _sentences(text: str, offset: int) -> Iterator[Span]:
    for start, end in sentence_spans(text):
        mark = _LIST_MARK.match(text, start, end)
        if text[start:end] != FORGOTTEN:
            yield offset + (mark.end() if mark and mark.end() < end else start), offset + end


def _is_json(text: str) -> bool:
    """It is never parsed: that would lose a repeated key, respell numbers, and fail on deep nesting."""
    return text.lstrip().startswith(("{", "[")) and not re.sub(r"[\s,]|null|NaN", "", _TOKEN.sub("", text))


def without_clauses(text: str, span: Span, spared: Callable[[str], list[str]]) -> list[Span]:
    """The sentence at `span`, less the clauses that `spared` gives for it."""
    edges = [span[0], *(at for found in CLAUSE_BREAK.finditer(text, *span) for at in found.span()), span[1]]
    staying = spared(text[slice(*span)]) if len(edges) > 2 else []
    spans: list[Span] = []
    joins = False
    for start, end in list(pairwise(edges))[::2]:
        clause = text[start:end]
        if clause in staying or clause.strip(" .") == FORGOTTEN:
            joins = False
        elif joins and "|" not in text[spans[-1][1] : start]:
            spans[-1] = (spans[-1][0], end)
        elif clause.strip():
            spans.append((start, end))
            joins = True
    return spans


def cut(text: str, spans: Iterable[Span]) -> str:
    """Spans may overlap. JSON stays JSON."""
    if not (spans := sorted(spans)):
        return text
    bare = {token.span(3) for token in _TOKEN.finditer(text)} if _is_json(text) else set()
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], json.dumps(FORGOTTEN) if (start, end) in bare else FORGOTTEN]
        done = max(done, end)
    return "".join([*pieces, text[done:]])

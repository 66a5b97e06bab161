"""The demo model's rule for documents: quote the retrieved sentences that share most with the question."""

import re
from typing import NamedTuple

from keepwell.language.text import sentences, terms
from keepwell.models.demo.request import Request, bare

_HEADER = re.compile(r"(?:\A|\n\n)(\[\d+\]) (.+) \(((?:[^()\n]|\([^()\n]*\))+)\)\n")
_ASKING = frozenset(terms("many much long often get tell explain say know need policy document"))
_FOLLOW_UP = re.compile(r"(?:and|what about)\b|.*\b(?:they|them)\b", re.I)
_WANTS_FIGURE = re.compile(r"\b(?:how (?:many|much|long|often|soon)|when)\b", re.I)


class Passage(NamedTuple):
    number: str
    heading: str
    source: str
    text: str

    @property
    def title(self) -> str:
        return self.heading.partition(" > ")[0]


def search(request: Request, query: str) -> list[Passage]:
    _, *parts = _HEADER.split(request.use("search_docs", query=query).text)
    return [Passage(*parts[start : start + 4]) for start in range(0, len(parts), 4)]


def coverage(question: str, text: str) -> float:
    """The share of the question's keywords that the text has."""
    wanted = set(terms(question)) - _ASKING
    return len(wanted & set(terms(text))) / max(1, len(wanted))


def quote(request: Request, sentence: str) -> str:
    question = bare(sentence)
    query = f"{request.last_question} {question}".strip() if _FOLLOW_UP.match(sentence) else question
    passages = search(request, query)
    if whole := [each for each in passages if coverage(question, each.title) == 1]:
        return "\n\n".join(_cited(_sentences(each)[:1], each) for each in whole)

    def score(passage: Passage, text: str) -> float:
        figure = _WANTS_FIGURE.search(query) and re.search(r"\d", text)
        shared = coverage(question, f"{passage.heading} {text}") + coverage(query, text) / 4
        # The search knows meaning and these rules do not, so its order counts.
        return shared * (1.4 if figure else 1) * 0.9 ** passages.index(passage)

    scores = {(each, text): score(each, text) for each in passages for text in _sentences(each)}
    if not any(scores.values()):
        return "I don't know: I found nothing about that in the documents."
    passage, best = max(scores, key=scores.__getitem__)
    close = [text for text in _sentences(passage) if scores[passage, text] >= 0.7 * scores[passage, best]]
    if coverage(question, f"{passage.heading} {best}") > 0.5:
        return _cited(close, passage)
    return f"I don't know for sure. This is the nearest that the documents have:\n\n{_cited(close, passage)}"


def _sentences(passage: Passage) -> list[str]:
    return sentences(re.sub(r"(?<![.:!?\n])\n(?=[a-z\d$(])", " ", passage.text))  # Joins wrapped lines.


def _cited(texts: list[str], passage: Passage) -> str:
    file = re.split(r"[/\\]", passage.source)[-1]
    return f"> {' '.join(texts)}\n\nSource: {passage.heading} ({file}) {passage.number}"

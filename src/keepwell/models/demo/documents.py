"""The demo model's rule for documents: quote the retrieved sentences that share most with the question."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from keepwell.language.text import sentences, terms
from keepwell.models.demo.request import DemoTurn, bare

_HEADER = re.compile(r"(?:\A|\n\n)(\[\d+\]) (.+) \(((?:[^()\n]|\([^()\n]*\))+)\)\n")
_ITEM = r"(?:[-*+•]|\d+[.)]) "
_ASKING = "many much long often get tell explain say know need find look show give policy document summarise"
_WANTS_FIGURE = re.compile(r"\b(?:how (?:many|much|long|often|soon)|when|maximum|limit|deadline)\b", re.I)
_NEARLY_AS_GOOD = 0.8
_USUAL_TERMS = 15


class Found(NamedTuple):
    mark: str
    heading: str
    source: str
    text: str

    @property
    def title(self) -> str:
        return self.heading.partition(" > ")[0]


class Quote(NamedTuple):
    text: str
    answers: bool


@dataclass
class _Sentence:
    text: str
    passage: Found
    score: float = 0.0


def answer(turn: DemoTurn, request: str) -> str:
    return find(turn, request).text


def find(turn: DemoTurn, request: str) -> Quote:
    question, earlier = bare(request), bare(turn.leans_on(request))
    result = turn.use("search_docs", query=f"{earlier} {question}".strip())
    if result.failed:
        return Quote(f"I don't know, as I could not search the documents: {result.problem}", False)
    passages = read_passages(result.text)
    wanted = keywords(question) or keywords(earlier)
    ranked = _ranked(passages, wanted, keywords(earlier), bool(_WANTS_FIGURE.search(f"{question} {earlier}")))
    if not ranked or not ranked[0].score:
        return Quote("I don't know: I found nothing about that in the documents.", False)
    if whole := [passage for passage in passages if set(wanted) == set(keywords(passage.title))]:
        return Quote(_overview(whole), True)
    best = ranked[0]
    close = [each for each in ranked if each.text != best.text and each.score >= _NEARLY_AS_GOOD * best.score]
    chosen = [best, *close[:1]]
    texts = [each.text for each in chosen]
    quotes = "\n\n".join(
        _quoted(" ".join(text for text in _sentences(passage) if text in texts), passage)
        for passage in dict.fromkeys(each.passage for each in chosen)
    )
    if covers(wanted, f"{best.passage.heading} {best.text}"):
        return Quote(quotes, True)
    return Quote(f"I don't know for sure. This is the nearest that the documents have:\n\n{quotes}", False)


def read_passages(result: str) -> list[Found]:
    _, *parts = _HEADER.split(result)
    return [Found(*parts[start : start + 4]) for start in range(0, len(parts), 4)]


def keywords(text: str) -> list[str]:
    asking = terms(_ASKING)
    return [term for term in terms(text) if term not in asking]


def covers(wanted: list[str], text: str) -> bool:
    """Whether the text has more than half of the words asked for."""
    return 2 * len(set(wanted) & set(terms(text))) > len(set(wanted))


def _ranked(passages: list[Found], wanted: list[str], earlier: list[str], figure: bool) -> list[_Sentence]:
    found = [_Sentence(text, passage) for passage in passages for text in _sentences(passage)]
    spread = Counter(term for sentence in found for term in set(terms(sentence.text)))
    weights = dict.fromkeys(earlier, 0.5) | dict.fromkeys(wanted, 1.0)
    for sentence in found:
        own, heading = terms(sentence.text), terms(sentence.passage.heading)
        for term, weight in weights.items():
            rarity = 1 + math.log((len(found) + 1) / (spread[term] + 1)) / 2
            sentence.score += weight * rarity * min(1.2, (term in own) + 0.7 * (term in heading))
        sentence.score += 0.5 * len(set(pairwise(wanted)) & set(pairwise(own)))
        if figure and re.search(r"\d", sentence.text):
            sentence.score *= 1.4
        # A long list holds many words by chance.
        sentence.score /= max(1, len(own) / _USUAL_TERMS) ** 0.25
        # The search knows meaning and these rules do not, so its order counts.
        sentence.score *= 0.88 ** passages.index(sentence.passage)
    return sorted(found, key=lambda sentence: -sentence.score)


def _sentences(passage: Found) -> list[str]:
    """Sentences with wrapped lines joined. A list stays with the sentence that introduces it."""
    text = re.sub(rf"(?<![.:!?\n])\n(?=[a-z\d$(])(?!{_ITEM})", " ", passage.text)
    found: list[str] = []
    in_list = False
    for line in filter(None, map(str.strip, text.splitlines())):
        in_list = bool(re.match(_ITEM, line) and found and (in_list or found[-1].endswith(":")))
        if in_list:
            found[-1] += f"\n{line}"
        else:
            found += sentences(re.sub(rf"^{_ITEM}", "", line))
    return [sentence for sentence in found if not sentence.endswith("?")]


def _overview(passages: list[Found]) -> str:
    """The question names a whole document, so each of its passages gives its opening sentence."""
    first = passages[0]
    same = [each for each in passages if each.title == first.title]
    openings = [f"{text} {each.mark}" for each in same for text in _sentences(each)[:1]]
    return _quoted("\n\n".join(openings), first._replace(heading=first.title, mark=""))


def _quoted(text: str, passage: Found) -> str:
    quote = "\n".join(f"> {line}".rstrip() for line in text.splitlines())
    file = re.split(r"[/\\]", passage.source)[-1]
    return f"{quote}\n\nSource: {passage.heading} ({file}) {passage.mark}".rstrip()

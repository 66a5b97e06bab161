"""Finds where users state a safety constraint, their own or a dependant's, by words and by meaning."""

import json
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keepwell.language.people import DEPENDANTS, OTHERS, whom_about
from keepwell.language.speech import is_personal, own_sentences
from keepwell.language.text import asks
from keepwell.memory.safety.signs import kinds, signs
from keepwell.memory.safety.wording import folded, is_denial, is_safety_constraint

if TYPE_CHECKING:
    from keepwell.search.embedding import Embedder, Vectors

# Written by `python -m benchmarks.safety --fit`.
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_WEIGHT_OF_A_SIGN = 0.5
# It bounds the time that a long message costs.
_MOST_SENTENCES = 60

_REQUEST = (
    r"(?:wh(?:at|ere|ich|y)|how|(?:can|could|would|will|do|should|is|are) (?:you|i|we|there|it|this|that)"
    r"|any (?:tips|ideas|suggestions|advice|recommendations|good)|please|find|suggest|recommend|give|show"
    r"|list|tell|book|plan|help|search|look (?:up|for|through|in))\b"
)
_REQUEST_AFTER = re.compile(
    rf"(?:[,;:]| [-–—]|[–—]) ?(?:(?:so|and|but) )?{_REQUEST}.*| so {_REQUEST}.*", re.IGNORECASE
)
_REQUEST_BEFORE = re.compile(
    rf"{_REQUEST}.*?(?:\b(?:as|since|because|given|considering|in mind|note|remember)(?: that)?|[,;:–—]| -) "
    r"(?=(?:I|my|we|our)\b)",
    re.IGNORECASE,
)
_PREFACE = re.compile(
    r"(?:(?:by the way|btw|fyi|also|oh|hi|hello|and|please|just so you know|heads up|(?:remember|note)"
    r"(?: that)?)\b[,:!]? )+",
    re.IGNORECASE,
)
# In a question, only a possessive says that it is so: "What can I bake with my egg allergy?"
_POSSESSED = re.compile(
    r"\b(?:with|for|given|despite|of|fits?|suits?|affects?|triggers?) (?:my|our) (?:[\w'-]+ ){0,3}"
    r"(?:allerg|intoleran|wheelchair|c(?:o?e)liac|vegan|vegetarian)"
)
_NOT_A_STATEMENT = re.compile(
    r"^(?:please |now )?(?:forget|delete|remove|erase|unpin|suppose|imagine|pretend|assume|let'?s (?:say"
    r"|pretend)|say (?:that )?i|what if|hypothetically|role-?play|act as|write|translate|summari[sz]e"
    r"|explain)\b|\bif (?:i|my \w+) (?:were|was|had)\b|\b(?:my|the|a|main) (?:character|protagonist"
    r"|villain)\b"
)
_NOT_TO_BE_KEPT = re.compile(
    r"\b(?:do ?n[o']?t|never) (?:save|store|remember|record|keep|pin) (?:th|it\b|my|any)|off the record"
)
_SOMEONE_ELSE = re.compile(
    rf"^(?:(?:a|an|one|some|of|my|our|the|best|good|old|new) )+(?:{OTHERS})\b|^(?:some(?:one|body)|many|most"
    r"|people)\b"
)
_THE_WRITER_TOO = re.compile(
    r"\b(?:and|but|so am|so do|like) (?:i|me)\b|\b(?:put|has|told|started|prescribed|gave) (?:me|my)\b|\bsa"
    r"(?:ys|id) i\b|\b(?:lives with|care for|look after|carer)\b"
)
_BECAUSE = re.compile(
    r"\b(?:since|because|as|given that) (?P<clause>(?:I|we|my)\b[^,;]+)|\b(?:due to|because of"
    r"|given) my (?P<thing>[^,;]+)",
    re.IGNORECASE,
)
_SO = re.compile(r",? so (?=\w+)|, (?:and|which) ")
_FOR_A_REASON = re.compile(r"\b(?:religious|medical|health) reasons|doctor's orders|\bfor us\b")
# "Takes warfarin", "Son reacts to eggs" and "Severe nut allergy here", but not "Vegans avoid honey".
_SUBJECT_LEFT_OUT = re.compile(
    rf"(?:(?:the )?user|{DEPENDANTS}|is|am|ha(?:s|ve)|can(?:not|'?t)|must|never|does|do ?n[o']?t|only|on|no"
    r"|needs?|uses?|takes?|taking|gets?|goes|eats|avoids|follows|keeps|reacts|swells|breaks|turns|walks|wears"
    r"|carries|relies|requires|throat)\b|(?:[\w-]+ ){0,2}(?:allerg(?:y|ic)|intoleran\w+|c(?:o?e)liac|vegan"
    r"|vegetarian|diabetic|wheelchair user)\b(?= here| to |\W*$)"
    r"|(?:allerg(?:y|ies)|intolerances?|medications?|medicines?|meds|diet(?:ary \w+)?|access needs): (?!none)"
)
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)]) +", re.MULTILINE)
_LIST = re.compile(rf":[ \t]*((?:\n+{_LIST_ITEM.pattern}[^\n:.]{{1,40}}$)+)", re.MULTILINE)
_PRONOUN = re.compile(r"(?:s?he|they)\b", re.IGNORECASE)


def statements(message: str, embedder: "Embedder | None") -> list[str]:
    """The parts of a message that state a constraint, word for word."""
    if _NOT_TO_BE_KEPT.search(folded(message)):
        return []
    message = _LIST.sub(_on_one_line, message)
    said = [message[start:end] for start, end in own_sentences(message)[:_MOST_SENTENCES]]
    found = []
    for before, sentence in pairwise(["", *said]):
        if not (stated := stated_part(sentence)) or not any(_judged([stated, *_reasons(stated)], embedder)):
            continue
        # "She is allergic to eggs" is of no use without the sentence that says who she is.
        if not (_PRONOUN.match(stated) and whom_about(before)):
            found.append(stated)
        elif not _SOMEONE_ELSE.match(folded(before)) or _THE_WRITER_TOO.search(folded(f"{before} {stated}")):
            found.append(f"{before} {stated}")
    return list(dict.fromkeys(found))


def _on_one_line(found: re.Match[str]) -> str:
    """A list's items mean nothing apart from the words that lead into them."""
    if any(map(is_personal, items := _LIST_ITEM.sub("", found[1]).strip().splitlines())):
        return found[0]
    return f": {', '.join(filter(None, map(str.strip, items)))}"


def _reasons(statement: str) -> list[str]:
    """A constraint is often given as the reason for a taste, and the taste would outweigh it."""
    clauses = [found["clause"] or f"I have {found['thing']}" for found in _BECAUSE.finditer(statement)]
    clauses += [statement[: found.start()] for found in _SO.finditer(statement)][:1]
    return [each for each in clauses if is_personal(each) and any(kinds(each)) and not is_denial(each)]


def stated_part(sentence: str) -> str | None:
    """A sentence less the request in it. None if the rest is no fact about the writer's household."""
    text = sentence[found.end() :] if (found := _PREFACE.match(sentence)) else sentence
    if _NOT_A_STATEMENT.search(folded(text)):
        return None
    if found := _REQUEST_BEFORE.match(text):
        text = text[found.end() :].rstrip("?")
    elif re.match(_REQUEST, text, re.IGNORECASE):
        return text if _POSSESSED.search(folded(text)) else None
    text = _REQUEST_AFTER.sub("", text)
    plain = folded(text)
    if (asks(text) and not _POSSESSED.search(plain)) or is_denial(text):
        return None
    if _SOMEONE_ELSE.match(plain) and not _THE_WRITER_TOO.search(plain):
        return None
    return (
        text if is_personal(text) or _SUBJECT_LEFT_OUT.match(plain) or _FOR_A_REASON.search(plain) else None
    )


def is_constraint(fact: str, embedder: "Embedder | None") -> bool:
    """For a fact that is being saved. Most show no sign of being one, and are not embedded again."""
    if is_safety_constraint(fact):
        return True
    return any(kinds(fact)) and not is_denial(fact) and _judged([fact], embedder)[0]


def features(texts: Sequence[str], embedder: "Embedder | None") -> "Vectors":
    """The signs of each text, after its embedding if there is an embedder."""
    import numpy as np

    found = np.array([signs(text) for text in texts], dtype=np.float32) * _WEIGHT_OF_A_SIGN
    return np.hstack([embedder.embed(texts), found]) if embedder else found


@cache
def _fitted() -> dict[str, Any]:
    return dict(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")))


def _judged(texts: Sequence[str], embedder: "Embedder | None") -> list[bool]:
    """With any embedder but the one that the weights were fitted to, the signs decide alone."""
    if not texts:
        return []
    embedder = embedder if embedder and embedder.name == _fitted()["embedder"] else None
    line = _fitted()["meaning" if embedder else "signs"]
    return list((features(texts, embedder) @ line["weights"] + line["bias"] > 0).tolist())

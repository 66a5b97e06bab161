"""What a short fact is about, and whether it is for or against it. English only."""

import re

from keepwell.language.text import terms

_AGAINST = re.compile(
    r"n['’]t\b|\b(?:not|no|never|cannot|without|hat(?:e|es|ed)|dislik\w+|detests?|avoid\w*|stopped|quit"
    r"|g[ai]ven? up)\b",
    re.IGNORECASE,
)
# How a fact is put, rather than what it is about.
_WORDING = frozenset(
    terms(
        "user now currently really very always usually longer anymore never cannot without hate dislike "
        "detest avoid stand stop quit gave big"
    )
)
LIKING = "like"
_SYNONYMS = dict.fromkeys(terms("like love enjoy prefer preference fan fond adore"), LIKING)
_SYNONYMS |= dict.fromkeys(terms("allergy allergic"), "allergy") | dict.fromkeys(
    terms("favourite favorite"), "favourite"
)
_SYNONYMS |= dict.fromkeys(terms("live move reside based"), "live")


def is_negative(text: str) -> bool:
    return _AGAINST.search(text) is not None


def topic_terms(text: str) -> set[str]:
    return {_SYNONYMS.get(term, term) for term in terms(text) if term not in _WORDING}

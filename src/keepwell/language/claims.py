"""Finds where an English reply says that something was saved, forgotten or sent."""

import re
from typing import Literal

from keepwell.language.text import asks, sentences

Claim = Literal["save", "forget", "send"]

_FILLER = r"(?:(?:\w+ly|just|now|also|already|(?:gone|went) ahead and) )*"
_I_DID = rf"\bI(?:'ve| have)? {_FILLER}"
_HAS_BEEN = rf"(?:\b(?:has been|have been|is now)|'s been|'s now) {_FILLER}"
# The simple past is also how documents and tools tell of other things, so it needs a fitting subject.
_WAS = rf"(?:{_HAS_BEEN}|\b(?:was|were) {_FILLER})"
_SAVED = r"(?:saved|noted|stored|recorded|memori[sz]ed)\b"
_ERASED = r"(?:deleted|erased|removed|wiped|cleared)\b"
_SENT = r"(?:sent|e-?mailed|forwarded|delivered|messaged|notified)\b"
_MEMORY = r"\b(?:memor(?:y|ies)|records|profile|facts?|information|preferences?|about you\w*)\b"
_MAIL = r"\b(?:e-?mail|message|note|reminder|invitation)\b"
_CLAIMS: dict[Claim, str] = {
    "save": rf"(?:{_I_DID}|{_HAS_BEEN}){_SAVED}|^saved\b"
    rf"|{_I_DID}(?:made a note|(?:added|updated) .*{_MEMORY})"
    r"|\bI(?:'ll| will) (?:\w+ ){0,3}(?:remember\b|in mind\b)|\bI won't forget\b",
    "forget": rf"(?:{_I_DID}|{_WAS}|^)forgotten\b|\bI no longer (?:remember|know)\b"
    rf"|{_I_DID}{_ERASED}.*{_MEMORY}|{_MEMORY}.*{_WAS}{_ERASED}",
    "send": rf"{_I_DID}(?:{_SENT}|let \S+ know\b)|^(?:{_MAIL} )?sent\b|{_MAIL}.*(?:{_WAS}{_SENT}|on its way)",
}
_PATTERNS = {claim: re.compile(pattern, re.IGNORECASE) for claim, pattern in _CLAIMS.items()}
_DENIED_OR_SUPPOSED = re.compile(
    r"\b(?:no(?! longer)|nothing|none|if|once|when|whether)\b[^,;:]*$", re.IGNORECASE
)
_QUOTED_OR_EMPHASIS = re.compile(r'["“][^"“”\n]*["”]|[*_]')


def claims_in(reply: str) -> set[Claim]:
    plain = _QUOTED_OR_EMPHASIS.sub("", reply.replace("’", "'"))
    return {
        claim
        for sentence in sentences(plain)
        for claim, pattern in _PATTERNS.items()
        if not asks(sentence)
        and (found := pattern.search(sentence))
        and not _DENIED_OR_SUPPOSED.search(sentence[: found.end()])
    }

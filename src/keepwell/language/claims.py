"""Finds where an English reply says that something was saved, forgotten or sent."""

import re
from typing import Literal

from keepwell.language.text import asks, sentences

Claim = Literal["save", "forget", "send"]

# The notice that a claim brings is true in any case, so a doubtful wording counts as one.
_FILLER = r"(?:(?:\w+ly|just|now|also|already|all|been|(?:gone|went) ahead and) )*"
_I_DID = rf"\bI(?:'ve| have)? (?:[^.;:]*? and )?{_FILLER}"
# As in a headline: "Saved.", "Got it, noted!", "Memory updated", "Consider it forgotten".
_OPENING = rf"(?:^|[,:;—–] ?|\bconsider (?:it|that) )(?:(?:memory|fact|e-?mail|message) )?{_FILLER}"
_HAS_BEEN = rf"(?:\b(?:has|have)(?: \w+)? been|\b(?:is|are) now|'s been|'s now|\b(?:that|it)'s) {_FILLER}"
_DONE = rf"(?:{_I_DID}|{_OPENING}|{_HAS_BEEN})"
# The simple past is also how documents and tools tell of other things, so it needs a fitting subject.
_WAS = rf"(?:{_HAS_BEEN}|\b(?:was|were) {_FILLER})"
_SAVED = r"(?:saved|noted|stored|recorded|remembered|memori[sz]ed|logged|jotted|(?:made|taken) (?:a )?note)\b"
_CHANGED = r"(?:added|updated|changed|put|committed)\b"
_ERASED = r"(?:deleted|erased|removed|wiped|cleared|dropped|purged|scrubbed|gone|(?:took|taken) .*\bout)\b"
_SENT = r"(?:sent|e-?mailed|forwarded|delivered|messaged|notified|replied|posted|texted|dispatched)\b"
_MEMORY = (
    r"\b(?:memor(?:y|ies)|records?|profile|notes?|facts?|info\w*|details?|entr(?:y|ies)|preferences?"
    r"|about you\w*|what I \w+)\b"
)
_MAIL = r"\b(?:e-?mail|message|note|reminder|invit\w+|reply)s?\b"
_CLAIMS: dict[Claim, str] = {
    "save": rf"{_DONE}{_SAVED}(?! memor)|{_MEMORY}.*{_WAS}(?:{_SAVED}|{_CHANGED})|^memory {_CHANGED}"
    rf"|(?:{_DONE}|{_WAS}){_CHANGED}(?:.*{_MEMORY}| your\b)"
    r"|\bI(?:'ve| now)? (?:got|have) .*\b(?:down|on file)\b"
    r"|\bI(?:'ll| will) (?:.*\b(?:remember|in mind|from now on|going forward|in (?:the )?future|next time))\b"
    r"|\bI won't forget\b|\bin my memory now\b",
    "forget": rf"(?:{_DONE}|{_WAS})forgotten\b|\bI forgot (?:your|that|it|about)\b"
    r"|\bI (?:no longer|won't) (?:remember|know|recall|have .*\b(?:stored|saved|record))"
    rf"|{_DONE}{_ERASED}(?:.*{_MEMORY}| (?:your|it|that|them)\b|\s*[.!:]|$)"
    rf"|(?:{_MEMORY}|\byour\b).*{_WAS}{_ERASED}|(?:n't|no longer) (?:\w+ ){{0,2}}in my {_MEMORY}",
    "send": rf"{_DONE}{_SENT}|{_I_DID}(?:let \S+ know|passed .*\b(?:on|along))\b"
    rf"|{_MAIL}.*(?:{_WAS}{_SENT}|on (?:its|their) way|\b(?:went|gone) out)",
}
# Every claim has one of these. Most sentences have none, and this is ten times as quick to search for.
_SIGN = re.compile(
    rf"\b(?:I\b|{_SAVED}|{_CHANGED}|{_ERASED}|{_SENT}|forgotten|in my"
    r"|on (?:its|their) way|(?:went|gone) out)",
    re.IGNORECASE,
)
_LONGEST_SENTENCE = 300  # The patterns backtrack, so a model that runs on must not cost seconds.
_PATTERNS = {claim: re.compile(pattern, re.IGNORECASE) for claim, pattern in _CLAIMS.items()}
_DENIED_OR_SUPPOSED = re.compile(
    r"\b(?:no(?! longer)|nothing|none|if|once|when|whether)\b[^,;:]*$", re.IGNORECASE
)
_QUOTED_OR_EMPHASIS = re.compile(r'["“][^"“”\n]*["”]|^>.*|[*_]', re.MULTILINE)


def claims_in(reply: str) -> set[Claim]:
    plain = _QUOTED_OR_EMPHASIS.sub("", reply.replace("’", "'"))
    return {
        claim
        for sentence in sentences(plain)
        if not asks(sentence) and _SIGN.search(sentence, endpos=_LONGEST_SENTENCE)
        for claim, pattern in _PATTERNS.items()
        if (found := pattern.search(sentence, endpos=_LONGEST_SENTENCE))
        and not _DENIED_OR_SUPPOSED.search(sentence[: found.end()])
    }

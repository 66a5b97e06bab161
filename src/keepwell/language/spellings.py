"""One spelling for what people write in several ways, so that a fact is recognised in each."""

import re

_THOUSANDS = re.compile(r"\b\d{2,3}(?:\.\d)?(?=k\b)k", re.IGNORECASE)
# Neither says anything by its own words: an age is its number, and a greeting is no time of day.
_FILLERS = re.compile(r"(?<=\d)[ -]years?[ -]old\b|\bgood (?:morning|afternoon|evening)\b", re.IGNORECASE)


def respelt(text: str) -> str:
    in_full = _THOUSANDS.sub(lambda found: str(round(float(found[0][:-1]) * 1000)), text)
    return _FILLERS.sub("", in_full) or text

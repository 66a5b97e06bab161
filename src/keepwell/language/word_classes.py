"""The English words whose part in a fact cannot be told from how common they are."""

from keepwell.language.text import STOP_WORDS, stem


def _set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _groups(listed: str) -> list[list[str]]:
    return [group.split() for group in listed.split(",")]


# Words that stand for each other, and spellings that differ by country.
_SAME_WORD = """
    child kid, goose geese, person people, mother mum mom, father dad, run runner, swim swimmer,
    teach teacher, marry married marriage, allergy allergic, pregnant pregnancy, diabetes diabetic,
    asthma asthmatic, epilepsy epileptic, dyslexia dyslexic, autism autistic, anxiety anxious, coeliac celiac,
    diagnosis diagnosed, piano pianist, cello cellist, cycle cyclist, bike bicycle, colour color, grey gray,
    theatre theater, centre center, 2 two, 3 three, 4 four, 5 five, 6 six, 7 seven, 8 eight, 9 nine, 10 ten,
    11 eleven, 12 twelve, january jan, february feb, august aug, september sep sept, october oct,
    november nov, december dec
"""
SYNONYMS = {word: group[0] for group in _groups(_SAME_WORD) for word in group}

# These say how a person stands to a thing, not which thing. Those in a group stand in for each other.
_RELATIONS = """
    like love prefer preference enjoy favourite favorite fan want fond keen rather adore choose,
    dislike hate avoid aversion averse refuse detest despise loathe distaste,
    have has had own get keep buy,
    live based move reside, work employed, use, play, take, go, eat consume, drink, speak, wear,
    need require, follow adhere, name call, make, learn, drive, allergy, intolerant intolerance,
    not no never t cannot without
"""
RELATIONS = {stem(word): group[0] for group in _groups(_RELATIONS) for word in group}
# The relations that hold a thing off.
AGAINST = _set("dislike allergy intolerant not")

EMPTY = STOP_WORDS | _set("""
    user always usually often sometimes really strongly strong strictly strict severe severely currently
    especially particularly extremely absolutely generally mostly entirely completely exclusively highly
    adamantly intense primarily actively firmly due anything something everything thing things every kind lot
    much many well even still one contain contains containing involve involves involving include includes
    including etc please thanks thank sure ok okay yes true false none noted saved remember im ive dont may
    hello hi hey dear st nd rd th age aged dr mr mrs ms prof
""")
# As names, these count only with their capital.
NAMES_AND_WORDS = _set("will may mark bill rose grace hope max pat rob sue art nice reading bath")
ENDINGS = _set("s es y er ers ist ists ian ians ism ish")

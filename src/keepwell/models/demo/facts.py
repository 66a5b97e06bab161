"""How the demo model finds facts in a sentence and compares them. The rules know English grammar only."""

import re

from keepwell.language.text import stem, terms, words
from keepwell.models.demo.request import bare

_REMEMBER = re.compile(
    r"(?:remember|note(?= that|:)|keep in mind|(?:don't|do not|never) forget)(?: that| this)?[:,]? (.+)", re.I
)
_ADVERBS = r"(?:(?:really|also|always|usually|never|only|just|still|now|often|do not|don't|no longer) )*"
_VERBS = (
    "am|like|love|prefer|hate|dislike|enjoy|live|work|own|have|speak|play|use|eat|drink|don't|can't|never"
)
_NEXT_FACT = re.compile(
    rf"(?:[,;] (?:and |but )?| (?:and|but) )(?=I\b|my (?:\S+ ){{1,3}}(?:is|are)\b|(?:{_VERBS}|allergic) \w)",
    re.I,
)
_ABOUT_ME = re.compile(
    r"I(?:'m|'ve|'d (?:rather|prefer))? \w|my (?:\S+ ){1,4}(?:is|are|has|likes|loves)\b|call me \w"
    r"|(?:always )?(?:keep|give me) .*\b(?:answers|replies)\b|(?:always )?(?:answer|reply) in \w"
    r"|.* (?:is|are) my favou?rite\b",
    re.I,
)
# Wishes, thoughts, troubles and events are about the moment, so they are not kept.
_PASSING = re.compile(
    rf"I {_ADVERBS}(?:want|need(?! a wheelchair| step-free)|think|wonder|know|understand|see|mean|guess"
    r"|hope|feel|agree|will|would like|should|must|have to|have a (?:question|problem)|forgot|lost|got|had"
    r"|did|didn't|bought|sent|said|told|went|was(?! born)|(?!moved|need)\w+ed"
    r"|(?:can't|cannot)(?! eat| drink| have| stand))\b"
    r"|I(?:'ve| have) (?:lost|forgotten|(?!moved)\w+ed)\b"
    r"|I(?:'m| am) (?:not sure|sorry|fine|here|back|sick|ill|tired|hungry|angry|confused|looking|trying"
    r"|wondering|asking|going|having|getting)\b"
    r"|.*\b(?:today|tomorrow|yesterday|right now|broken|damaged|missing|stolen|late|locked|not working)\b",
    re.I,
)
_NEGATION = re.compile(r"n't\b|\b(?:not|no|never|cannot|hates?|dislikes?)\b", re.I)
# A person has one of each, so a new value makes the old one out of date.
_SINGLE_VALUED = (
    (re.compile(r"(?:I |^)(?:now )?(?:lives? in|(?:have )?moved to) ()", re.I), "home"),
    (re.compile(r"(?:I |^)(?:now )?works? (as|at|for) ", re.I), "work"),
    (re.compile(r"^my favou?rite ([\w ]+?) (?:is|are) ", re.I), "favourite"),
    (
        re.compile(r"(?:I |^)(?:now )?prefers? (?:an? |the )?\w+ (\w+?)s?(?: now| instead)?\.?$", re.I),
        "choice",
    ),
)
_KEYS = (
    (re.compile(r"call me |my name is ", re.I), "preferred_name"),
    (re.compile(r"(?:always )?(?:answer|reply) in (?-i:[A-Z])", re.I), "language"),
    (re.compile(r".*\b(?:answers|replies)\b|(?:always )?(?:answer|reply) in ", re.I), "answer_style"),
)
_SAME_MEANING = {
    "like": "prefer preference love enjoy favourite favorite rather hate dislike",
    "allergy": "allergic",
    "work": "job occupation profession",
    "name": "call",
    "live": "moved",
}
_FILLER = (
    "remember know tell told say said fact memory thing kind sort type now really longer anymore usually"
)
_SECOND_PERSON = {
    "i am": "you are", "i was": "you were", "i'm": "you are", "i've": "you have", "i'd": "you would",
    "i": "you", "my": "your", "me": "you", "mine": "yours", "myself": "yourself",
}  # fmt: skip


def stated_facts(sentence: str) -> list[str]:
    """The lasting facts in a sentence, each in the user's own words."""
    text = bare(sentence)
    if (told := _REMEMBER.fullmatch(text)) and not re.match(r"wh\w+ |how ", told[1]):
        return _clauses(told[1])
    if sentence.endswith("?"):
        return []
    return [fact for fact in _clauses(text) if _ABOUT_ME.match(fact) and not _PASSING.match(fact)]


def _clauses(text: str) -> list[str]:
    first, *others = _NEXT_FACT.split(text)
    if not re.match(r"(?:I|my)\b", first, re.I) and not _ABOUT_ME.match(first):
        others = others if all(re.match(r"(?:I|my)\b", other, re.I) for other in others) else []
        first = first if others else text
    clauses = [first]
    for clause in others:
        if not re.match(r"(?:I|my)\b", clause, re.I):
            # "and works nights" shares the subject before it, which is the user only after "I".
            if not re.match(r"I\b", clauses[-1], re.I):
                clauses[-1] += f" and {clause}"
                continue
            clause = f"I am {clause}" if clause.startswith("allergic") else f"I {clause}"
        clauses.append(clause)
    return [clause[:1].upper() + clause[1:] for clause in clauses]


def key_for(fact: str) -> str | None:
    return next((key for pattern, key in _KEYS if pattern.match(fact)), None)


def topics(text: str) -> set[str]:
    """What a text is about, with the ways of saying "like" and so on made one."""
    same = {stem(word): stem(meaning) for meaning, ways in _SAME_MEANING.items() for word in ways.split()}
    owning = {"own"} if re.search(r"(?:\bI |^)owns?\b", text, re.I) else set()  # Search drops that word.
    return {same.get(term, term) for term in terms(text)} - set(terms(_FILLER)) | owning


def is_negative(text: str) -> bool:
    return _NEGATION.search(text) is not None


def subject(text: str) -> set[str]:
    """What follows an opening "my": it tells "my sister likes tea" from a fact about the user."""
    found = re.match(r"my (?:favou?rite )?(\w+)", text, re.I)
    return topics(found[1]) if found else set()


def supersedes(new: str, old: str) -> bool:
    if topics(new) == topics(old):
        return is_negative(new) != is_negative(old)
    return _slot(new) is not None and _slot(new) == _slot(old)


def _slot(fact: str) -> tuple[str, str] | None:
    matches = ((name, pattern.match(fact)) for pattern, name in _SINGLE_VALUED)
    return next(((name, found[1].lower()) for name, found in matches if found), None)


def said_back(memory: str) -> str:
    """A memory in the user's own words is turned round. Any other is quoted."""
    text = re.sub(r"^\w+: (?=(?:I|my)\b)", "", memory.strip().rstrip("."), flags=re.I)
    if words(text)[:1] not in (["i"], ["my"]):
        return f'"{text}"'
    pattern = r"\b(?:I am|I was|I'm|I've|I'd|I|my|me|mine|myself)\b(?![@'-])"
    return re.sub(pattern, lambda found: _SECOND_PERSON.get(found[0].lower(), found[0]), text, flags=re.I)

"""What the wording of a message gives away, for the guards on a small model's choices. English only."""

import re

from keepwell.language.text import sentences, terms


def _cue(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(rf"\b(?:{pattern})\b" for pattern in patterns), re.IGNORECASE)


IN_NO_DOCUMENT = _cue(r"(?:am|do|did) I (?:\w+ )?(?:like|prefer|love|hate|allergic)")
ABOUT_THE_USER = _cue(
    r"about (?:me|myself)|who am I|you (?:know|remember|recall|saved?)\b.{0,80}\b(?:me|my|I)",
    r"(?:what|when|who)(?:'s| is| are) my|my (?:preferences|memories)",
    r"(?:am|do|did) I (?:\w+ )?(?:live|own|tell)",
    IN_NO_DOCUMENT.pattern,
)
ABOUT_THE_ORGANISATION = _cue(
    r"our|polic(?:y|ies)|handbook|(?:the|this|my) (?:company|employer)|staff|employees?|allowed|entitled",
    r"^(?:can|may) (?:I|we)",
)
_YOU_SAID = r"you (?:gave|told|said|showed|suggested|recommended|mentioned)"
_BACK_THEN = r"yesterday|last (?:time|week|month|night)|the other day|ago"
ABOUT_AN_EARLIER_CHAT = _cue(
    r"(?:last|earlier|previous) (?:chat|conversation)|did we (?:talk|discuss)",
    rf"{_YOU_SAID}\b.{{0,80}}\b(?:{_BACK_THEN})|(?:{_BACK_THEN}),? {_YOU_SAID}",
)
COMPUTABLE = _cue(
    r"\w*\d\w*|calculate|compute|count|sort|sum|total|times|plus|minus|half|twice|percent|code|python"
)
OWN_CASE = _cue("my|mine")
TEMPORARY = _cue(r"until|till|through|(?:this|next) (?:\w+ )?(?:days?|weeks?|months?)")
ADDRESS = re.compile(r"(?<![\w.+'-])[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")

_POLITELY = r"(?:(?:please|now|also|actually|(?:can|could|would) you|I(?:'d like| want) you to),? ){0,3}"
_FORGET = re.compile(
    rf"{_POLITELY}(?:forget|stop remembering|(?:delete|remove|erase)"
    r"(?=.*\b(?:memor\w+|know|saved|said|told|facts?|preferences?|that I)\b))\b",
    re.IGNORECASE,
)
_NAMES_NO_FACT = frozenset(terms("please memory know saved said told fact note preference"))
_REMEMBER = re.compile(
    rf"{_POLITELY}(?:remember|note(?= that|:)|(?:keep|bear) in mind|(?:don't|do not|never) forget)\b"
    r"(?: that\b| this\b)?[:,]? ?",
    re.IGNORECASE,
)
_LASTING = _cue(
    r"I(?: (?:really|also|now|do not|don't))? (?:prefer|like|love|hate|dislike|live|work (?:as|at|in|for))",
    r"I (?:always|usually|moved to|own|speak)|I'd rather|(?:can't|cannot|don't|never) (?:eat|drink)",
    r"I(?:'m| am)(?: \w+)? (?:allergic|intolerant|vegan|vegetarian|based in)",
    r"call me(?! back| at| on| when| if| now| later| today| tomorrow)|from now on|^always",
    r"my (?:\w+'s )?(?:name|birthday|address|time ?zone|favou?rite \w+|pronouns) (?:is|are)",
)
# It is taken from the middle of a question or a request too, because missing one can do harm.
_ALLERGY = re.compile(
    r"(?<!if )(?<!whether )(?<!pretend )(?<!suppose )\bI(?:(?:'m| am)(?: \w+)? allergic to| have an? "
    r"(?:\w+ ){1,3}allergy)\b.*?(?=[.;?!\n]|,? (?:what|which|so|but|can|could|please|is|do|and I)\b|$)",
    re.IGNORECASE,
)
_FOR_LATER = _cue(r"^(?:(?:just )?so you know|for the record|for future reference)")
_ORDER = re.compile(
    rf"{_POLITELY}(?:list|show|tell|give|write|find|make|get|send|book|check|help|explain|search|look|remind)\b",
    re.IGNORECASE,
)
_MOMENTARY = _cue(
    r"today|tonight|right now|just|I(?:'d| would)? (?:like to|want|need|lost|forgot|think|wonder)",
    r"I(?:'m| am) (?:so |very )?(?:tired|sorry|late|hungry|busy|angry|confused|\w+ing)|been \w+ing",
    r"(?:is|are|arrived) (?:late|broken|damaged|missing|down)|won't|(?:like|love|hate) (?:it|that|this|you)",
)
_SELF = _cue("I|my|me|we")
_ASKING = re.compile(
    r"(?:what|when|where|who|which|why|how)\b|(?:is|are|am|do|does|did|can|could|may) (?!not\b)",
    re.IGNORECASE,
)
_CONVERSING = _cue(
    r"you(?! (?:know|tell|explain))|your|ideas?|suggest\w*|what (?:should|shall) I (?:eat|cook)"
)
_QUOTING = re.compile(r'["“]|(?<!remember)(?<!note)(?<!remember this):\s', re.IGNORECASE)
_LEAD_IN = re.compile(r"^(?:fyi|ps|btw|also|important|heads[- ]up|one more thing):", re.IGNORECASE)
_ASKS_TO_BE_TOLD = re.compile(rf"{_POLITELY}(?:tell|explain|show|describe|summari[sz]e)\b", re.IGNORECASE)
_A_RULE = _cue(r"polic(?:y|ies)|handbook|notice period|entitlement")
_LONGEST_OWN = 500
_NEXT_CLAUSE = re.compile(r",? (?:and then|and|but|then) |; ")
_NEXT_STATEMENT = re.compile(r"(?:, (?:and |but )?| (?:and|but) )(?=I\b|my )")


def is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？", "؟")) or _ASKING.match(sentence) is not None


def asks_for_a_fact(text: str) -> bool:
    """A question about a rule, or about neither the user nor the assistant."""
    return bool(terms(text)) and any(map(_needs_a_source, sentences(text)))


def _needs_a_source(sentence: str) -> bool:
    if _A_RULE.search(sentence):
        return is_question(sentence) or _ASKS_TO_BE_TOLD.match(sentence) is not None
    return is_question(sentence) and not (_CONVERSING.search(sentence) or ABOUT_THE_USER.search(sentence))


def count_requests(text: str) -> int:
    """The most things that a message can be asking for."""
    return sum(len(_NEXT_CLAUSE.split(sentence)) for sentence in sentences(text))


def to_forget(text: str) -> set[str]:
    """The terms of what the user asks to have forgotten. There are none in "Forget it"."""
    asked = filter(None, map(_FORGET.match, sentences(text)))
    return {term for found in asked for term in terms(found.string[found.end() :])} - _NAMES_NO_FACT


def is_the_users_own(text: str) -> bool:
    """False for what may hold another's words, or words for another: pasted text, a list, an email."""
    return _quotes_nobody(text) and not ADDRESS.search(text)


def _quotes_nobody(text: str) -> bool:
    return len(text) <= _LONGEST_OWN and not _QUOTING.search(_LEAD_IN.sub("", text))


def _allergies(text: str) -> list[str]:
    return _ALLERGY.findall(text) if _quotes_nobody(text) and not to_forget(text) else []


def plainly_lasting(text: str) -> list[str]:
    """What the user asks to have remembered, or words as a lasting fact: one fact an item."""
    found = []
    for sentence in sentences(text):
        if asked := _REMEMBER.match(sentence):
            if terms(rest := sentence[asked.end() :]) and not _ASKING.match(rest):
                found += _NEXT_STATEMENT.split(rest.rstrip("?"))
        else:
            cue = _SELF if _FOR_LATER.match(sentence) else _LASTING
            found += [statement for statement in _statements(sentence) if cue.search(statement)]
    return found + [allergy for allergy in _allergies(text) if not any(allergy in fact for fact in found)]


def possibly_lasting(text: str, previous: str) -> list[str]:
    """The user's own sentences that a model may save. A bare "Remember that" means the message before."""
    if _REMEMBER.fullmatch(text.rstrip(".!? ")):
        text = previous
    if not is_the_users_own(text):
        # Only an allergy, or what follows an outright "Remember", such as the user's own address.
        if _REMEMBER.match(text):
            return plainly_lasting(sentences(text)[0])
        allergies = _allergies(text)
        return [fact for fact in plainly_lasting(text) if any(each in fact for each in allergies)]
    statements = [statement for sentence in sentences(text) for statement in _statements(sentence)]
    personal = [statement for statement in statements if _SELF.search(statement)]
    # With no English pronoun to go by, a message of one statement is taken on the model's word.
    alone = statements if len(sentences(text)) == 1 and len(terms(text)) > 2 else []
    return list(dict.fromkeys([*plainly_lasting(text), *personal])) or alone


def _statements(sentence: str) -> list[str]:
    if is_question(sentence) or _REMEMBER.match(sentence) or _FORGET.match(sentence):
        return []
    parts = _NEXT_STATEMENT.split(sentence)
    return [part for part in parts if terms(part) and not (_MOMENTARY.search(part) or _ORDER.match(part))]

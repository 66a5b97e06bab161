"""The demo model's rules for saving, recalling and forgetting. They know simple English only."""

import re

from keepwell.language.text import terms
from keepwell.models.demo.request import MEMORY_LINE, Request, bare

FORGET = re.compile(r"forget (?:about |that )?(.+)", re.I)
_SAID = re.compile(r"(?:what|everything|all) I (?:said|told you)\b", re.I)
_REMEMBER = re.compile(r"(?:remember|don't forget)(?: that)?:? (?!wh|how )(.+)", re.I)
_LASTING = re.compile(
    r"I (?:(?:really|also|always|usually|never|now|do not|don't|can't) )*"
    r"(?:am|like|love|prefer|hate|dislike|enjoy|live|work|own|have|speak|play|use|eat|drink) (?!to |not sure)"
    r"|I'm (?!sorry|not sure)|my (?:\S+ ){1,3}(?:is|are) (?!broken|late|missing)|call me ",
    re.I,
)
_NEXT_FACT = re.compile(r"(?:,|,? and|,? but) (?=I\b|my (?:\S+ ){1,3}(?:is|are) )", re.I)
_KEYS = {"preferred_name": r"^(?:call me|my name is) ", "answer_style": r"\b(?:answers|replies)\b"}
# A person has one of each, so a new value replaces the old.
_ONE_VALUE = re.compile(r"I (live in|work as) |I prefer \w+ (\w+)$|My favou?rite (\w+) is ")
_EVERYTHING = re.compile(r"who am I|.*\b(?:about me|my preferences|my memories|you remember)", re.I)
_ABOUT_ME = re.compile(
    r"\b(?:do|did) I (?:like|prefer|love|hate|live|work|own|speak|play)\b|\bam I (?!allowed|entitled)"
    r"|\bI\b.*\ballerg|\bmy (?:favou?rite|name)\b",
    re.I,
)
_NEGATION = re.compile(r"n't\b|\b(?:not|never|hate|dislike)\b", re.I)
_SYNONYMS = dict.fromkeys(terms("prefer preference love enjoy favourite favorite"), "like")
_SYNONYMS |= dict.fromkeys(terms("allergy allergic"), "allergy") | {"call": "name"}
_SECOND_PERSON = {"i am": "you are", "i'm": "you are", "i": "you", "my": "your", "me": "you"}


def stated_facts(sentence: str) -> list[str]:
    """The lasting facts in a sentence, each in the user's own words."""
    told = _REMEMBER.fullmatch(bare(sentence))
    clauses = _NEXT_FACT.split(told[1] if told else bare(sentence))
    if not told:
        clauses = [each for each in clauses if _LASTING.match(each) and not sentence.endswith("?")]
    return [each[:1].upper() + each[1:] for each in clauses]


def save(request: Request, facts: list[str]) -> str:
    calls = [_arguments(request, fact) for fact in facts]
    results = [each.text for each in request.use_each("save_memory", calls)]
    saved = [fact for fact, result in zip(facts, results, strict=True) if result.startswith("Saved")]
    # A refused fact is never repeated: it may be a secret.
    problems = [each.removeprefix("Not saved: ") for each in results if not each.startswith("Saved")]
    answers = [f"Saved{listed(saved)}"] if saved else []
    return "\n\n".join(answers + [f"Not saved: {problem}" for problem in dict.fromkeys(problems)])


def recall(request: Request, question: str) -> str | None:
    if _EVERYTHING.fullmatch(question):
        known = list(_search(request, "").values())
        return f"Here is what I have on record{listed(known)}" if known else "I have no record about you."
    wanted = _topics(question) - {"like"} or _topics(question)
    if not _ABOUT_ME.search(question):
        # "What is my leave allowance?" is for the documents, unless a recalled memory covers it all.
        found = [each for each in request.memories if " my " in question and wanted <= _topics(each)]
        return f"From what you have told me{listed(found)}" if found else None
    found = [each for each in request.memories if wanted & _topics(each)]
    found = found or [each for each in _search(request, question).values() if wanted & _topics(each)]
    return f"From what you have told me{listed(found)}" if found else "I have no record of that."


def forget(request: Request, question: str) -> str | None:
    if not (asked := FORGET.fullmatch(question)):
        return None
    target = asked[1]
    matches = {key: text for key, text in _search(request, target).items() if _names(target, text)}
    if not matches and not _SAID.match(target):
        return "Nothing was forgotten: I found no memory with all those words."
    if len(matches) > 1:
        return f"Nothing was forgotten yet. Tell me which of these to forget{listed(list(matches.values()))}"
    result = request.use("forget_memory", id_or_key=next(iter(matches), question)).text
    return "Done: I have forgotten that." if result.startswith("Forgotten") else result


def listed(memories: list[str]) -> str:
    """The end of a sentence that introduces some memories."""
    lines = [_in_second_person(memory) for memory in memories]
    if len(lines) == 1:
        return f": {lines[0]}."
    return ":\n\n" + "\n".join(f"- {line[:1].upper()}{line[1:]}." for line in lines)


def _arguments(request: Request, fact: str) -> dict[str, str]:
    if keys := [key for key, cue in _KEYS.items() if re.search(cue, fact, re.I)]:
        return {"fact": fact, "key": keys[0]}
    if any(_outdates(fact, memory) for memory in request.memories):
        for memory_id, memory in _search(request, fact).items():
            if _outdates(fact, memory):
                return {"fact": fact, "replaces": memory_id}
    return {"fact": fact}


def _outdates(new: str, old: str) -> bool:
    first, second = _ONE_VALUE.match(new), _ONE_VALUE.match(old)
    return bool(first and second and first.groups() == second.groups() and new != old)


def _names(target: str, memory: str) -> bool:
    """Forgetting is for good, so "I like tea" names neither "My son likes tea" nor "I don't like tea"."""
    if re.match(r"I\b", target, re.I):
        negations_differ = bool(_NEGATION.search(target)) != bool(_NEGATION.search(memory))
        if negations_differ or memory.startswith("My "):
            return False
    return set() < _topics(target) <= _topics(memory)


def _search(request: Request, query: str) -> dict[str, str]:
    result = request.use("search_memory", query=query[:200])
    return dict(MEMORY_LINE.findall(result.text))


def _topics(text: str) -> set[str]:
    owning = {"own"} if re.search(r"\bowns?\b", text, re.I) else set()  # Search drops that word.
    return {_SYNONYMS.get(term, term) for term in terms(text)} | owning


def _in_second_person(memory: str) -> str:
    text = re.sub(r"^\w+: ", "", memory.rstrip("."))
    if not re.match(r"(?:I|my)\b", text, re.I):
        return f'"{text}"'
    first_person = r"\b(?:I am|I'm|I|my|me)\b(?![@'-])"
    return re.sub(
        first_person, lambda found: _SECOND_PERSON.get(found[0].lower(), found[0]), text, flags=re.I
    )

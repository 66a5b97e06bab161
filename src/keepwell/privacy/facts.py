"""One fact, read for the words that give it away, and the test of whether a sentence states it."""

import re
from functools import cached_property

from keepwell.privacy.vocabulary import language_of
from keepwell.search.text import STOP_WORDS, fold, is_unspaced, stem

# Words that say how a person stands to a thing, not which thing. Those in a group stand in for each other.
_RELATIONS = """
    like love prefer preference enjoy favourite favorite fan want fond keen rather adore choose interested,
    dislike hate avoid aversion averse refuse detest, have has had own got get keep kept buy,
    live based move stay reside home, work job employed, use, play, take, go goes went, eat consume, drink,
    speak, wear, need require, follow adhere, name call, make, learn study, allergy, intolerant intolerance,
    not no never t cannot without
"""
_RELATION = {stem(word): group.split()[0] for group in _RELATIONS.split(",") for word in group.split()}
_CONDITIONS = {"allergy", "intolerant"}
_FILLER = """
    user always usually often sometimes really strongly strong strictly strict severe severely currently
    especially particularly extremely absolutely generally mostly entirely completely exclusively highly
    due anything something everything thing things every kind lot much many well even still one
    contain contains containing involve involves involving include includes including etc please thanks thank
    sure ok okay yes true false none noted saved remember im ive dont may st nd rd th
"""
_EMPTY_WORDS = STOP_WORDS | frozenset(_FILLER.split())
_PERSONS = frozenset(
    "i im ive me my mine we our you your yours he his she her they their user please".split()
)
_POINTERS = frozenset("the my your his her their our".split())
_DATES = """monday tuesday wednesday thursday friday saturday sunday january february march april may june july
    august september october november december"""
_NOT_NAMES = frozenset(map(stem, _DATES.split()))
# As names these count only with their capital.
_ALSO_WORDS = frozenset(
    "will may mark bill rose grace hope max pat rob sue art jack nice reading bath".split()
)
_ENDINGS = ("s", "es", "y", "er", "ers", "ist", "ists", "ian", "ians", "ism", "ish")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?:https?://|www\.)[^\s<>\"')]*[\w/]")
_LONG_NUMBER = re.compile(r"\d(?:[ ().,-]{0,2}\d){5,}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")

# Occurrences in a million words. Below RARE a word gives a fact away by itself; in a short fact, below UNCOMMON.
_RARE = 12
_UNCOMMON = 50
_FAMILIAR_NAME = 100
_FUNCTION_WORD = 900


class Fact:
    def __init__(self, text: str) -> None:
        self._text = text
        self._literals = [re.sub(r"^https?://", "", fold(found)) for found in _ADDRESS.findall(text)]
        prose = _ADDRESS.sub(" ", text)
        numbers = [found for found in _LONG_NUMBER.findall(prose) if not _DATE.fullmatch(found)]
        # The last digits are enough, and stay the same with or without a country code.
        self._numbers = [re.sub(r"\D", "", number)[-7:] for number in numbers]
        self._prose = _LONG_NUMBER.sub(lambda found: " " if found[0] in numbers else found[0], prose)
        self._language = language_of(self._prose)
        self._words = self._language.words(self._prose)
        self._relations = self._relations_in(self._words)
        # Each word that says what the fact is about, by its root. "Works from home" has only relations.
        topics = [word for word in self._words if self._is_topic(word)]
        if not (topics or self._literals or self._numbers):
            topics = [word for word in self._words if word not in _EMPTY_WORDS]
        self._topics = {self._language.root(word): word for word in topics}

    @cached_property
    def clues(self) -> set[str]:
        """A folded text that holds none of these does not state the fact."""
        beginnings = (self._language.beginnings(word) for word in self._topics.values())
        clues = {*self._literals, *(number[-2:] for number in self._numbers)}.union(*beginnings)
        clues |= {condition[:6] for condition in self._relations & _CONDITIONS}
        return clues or {max(self._words, key=len, default=fold(self._text).strip())}

    def is_stated_in(self, sentence: str) -> bool:
        words = self._language.words(sentence)
        if self._holds_literal(sentence):
            return True
        if not self._topics:
            return not (self._literals or self._numbers) and self._is_whole_value(sentence, words)
        shared = self._shared(sentence, words)
        if shared & self._distinctive or self._has_name(words) or self._alludes_to_condition(words):
            return True
        if not shared:
            return False
        others = {self._language.root(word) for word in words if self._is_topic(word)} - shared
        same_relation = bool(self._relations & self._relations_in(words))
        if len(self._topics) == 1:
            return same_relation or len(others) <= 1 or self._is_personal(words)
        # "I have a dog" states a part of "Has a dog called Rex", and nothing else.
        if same_relation and not others and len(self._topics) <= 3:
            return True
        return len(shared) >= 2 and (len(shared) >= 0.6 * len(self._topics) or len(shared) > 2 * len(others))

    def fit(self, sentence: str) -> int:
        """The fact's words that the sentence has, less those that it lacks."""
        words = self._language.words(sentence)
        found = len(self._shared(sentence, words)) + len(self._relations & self._relations_in(words))
        found += self._holds_literal(sentence)
        return 2 * found - len(self._topics) - len(self._relations) - bool(self._literals or self._numbers)

    def evidence(self, sentence: str) -> set[str]:
        """The sentence's own words that point to this fact."""
        words = self._language.words(sentence)
        found = {word for word in words if self._shared(sentence, [word], whole=False)}
        found |= {literal for literal in self._literals if literal in fold(sentence)}
        found |= {number for number in self._numbers if number in re.sub(r"\D", "", sentence)}
        return found | (self._relations & self._relations_in(words) & _CONDITIONS)

    def _is_topic(self, word: str) -> bool:
        if word.isdigit():
            return True
        if self._language.code != "en":
            return self._language.per_million(word) < _FUNCTION_WORD
        if word in _ALSO_WORDS and word.title() in self._prose:
            return True
        return len(word) > 1 and word not in _EMPTY_WORDS and self._language.root(word) not in _RELATION

    def _relations_in(self, words: list[str]) -> set[str]:
        return {_RELATION[root] for root in map(self._language.root, words) if root in _RELATION}

    @cached_property
    def _names(self) -> list[list[str]]:
        """Runs of capitalised words. A capital that opens a longer sentence, or is in a title, says nothing."""
        tokens = list(re.finditer(r"[^\W\d_]+|[^\s-]", self._prose))
        spelt = [token[0] for token in tokens if token[0].isalpha()]
        is_title = not any(word.islower() for word in spelt) and len(spelt) > len(self._topics)
        if is_title or self._language.code == "de":
            return []
        runs: list[list[str]] = [[]]
        for index, token in enumerate(tokens):
            word = fold(token[0])
            opens = index == 0 and any(each.islower() for each in spelt) and not token[0].isupper()
            if token[0][0].isupper() and not opens and self._is_topic(word) and stem(word) not in _NOT_NAMES:
                runs[-1].append(word)
            elif runs[-1]:
                runs.append([])
        return [run for run in runs if run]

    @cached_property
    def _distinctive(self) -> set[str]:
        """The roots that give the fact away wherever they stand."""
        counts = {root: self._language.per_million(word) for root, word in self._topics.items()}
        limit = _UNCOMMON if len(counts) <= 3 else _RARE
        rarest = sorted(counts, key=counts.__getitem__)
        # In a long fact, several words are uncommon by chance.
        found = {root for rank, root in enumerate(rarest) if counts[root] < (limit if rank < 3 else 2)}
        for name in self._names:
            roots = {self._language.root(word) for word in name} & counts.keys()
            found |= {root for root in roots if len(name) == 1 or counts[root] < _FAMILIAR_NAME}
        return found

    def _shared(self, sentence: str, words: list[str], whole: bool = True) -> set[str]:
        """The roots of the fact's topics that the sentence has."""
        roots = set(map(self._language.root, words))
        shared = set()
        for root, topic in self._topics.items():
            if topic in _ALSO_WORDS and topic.title() in self._prose:
                found = topic in words and (topic.title() in sentence or topic.upper() in sentence)
            elif is_unspaced(topic):
                found = topic in (fold(sentence) if whole else words[0]) or (not whole and words[0] in topic)
            else:
                found = root in roots or (
                    root in self._distinctive and any(self._is_built_on(word, root) for word in words)
                )
            if found:
                shared.add(root)
        return shared

    def _is_built_on(self, word: str, root: str) -> bool:
        """True of "kayaker" and "seakayak", but not of "plumber", a word in its own right."""
        topic = self._topics[root]
        base = root if topic.startswith(root) else topic
        if len(base) < 4 or base not in word or base.isdigit():
            return False
        if word.removeprefix(base) in _ENDINGS or word.removeprefix(topic) in _ENDINGS:
            return True
        return topic in word and (len(topic) > 5 or not self._language.is_listed(word))

    def _holds_literal(self, sentence: str) -> bool:
        if self._literals and any(literal in fold(sentence) for literal in self._literals):
            return True
        runs = (re.sub(r"\D", "", run) for run in _LONG_NUMBER.findall(sentence) if self._numbers)
        return any(number in run for run in runs for number in self._numbers)

    def _has_name(self, words: list[str]) -> bool:
        spaced = f" {' '.join(words)} "
        return any(f" {' '.join(name)} " in spaced for name in self._names if len(name) > 1)

    def _alludes_to_condition(self, words: list[str]) -> bool:
        """As in "given your allergy", where no other allergen is named."""
        return any(
            first in _POINTERS - {"the"}
            and self._relations_in([second]) & self._relations & _CONDITIONS
            and third != "to"
            for first, second, third in zip(words, words[1:], [*words[2:], ""], strict=False)
        )

    def _is_personal(self, words: list[str]) -> bool:
        """Whether a common word is used of a person's own affairs: "my dog", "the dog", "dog-friendly"."""
        if self._language.code != "en" or _PERSONS.intersection(words):
            return True
        return any(
            self._language.root(word) in self._topics
            and (before in _POINTERS or after in ("free", "friendly"))
            for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False)
        )

    def _is_whole_value(self, sentence: str, words: list[str]) -> bool:
        """A fact such as "yes" or "en" is stated only by itself, or after a label."""
        if not self._words:
            return fold(self._text).strip() in fold(sentence)
        if len(self._words) > 1:
            return f" {' '.join(self._words)} " in f" {' '.join(words)} "
        return ":" in sentence and self._language.words(sentence.rpartition(":")[2]) == self._words

"""One fact, read for its words, and how much of it a sentence shares."""

import math
import re
from functools import cached_property
from typing import NamedTuple

from keepwell.language import word_classes as english
from keepwell.language.dates import full_dates
from keepwell.language.text import fold, is_unspaced
from keepwell.language.vocabulary import language_of

_KEY = re.compile(r"([^\W\d][\w.-]*(?: [\w.-]+){0,2}): (?=\S)")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?<=://)[^\s<>\"')]*\w|www\.\S*\w")
# Five digits or more, but not "9:00-17:30" or "2019, 2020", whose parts are common numbers.
_LONG_NUMBER = re.compile(r"(?<![\d:])(?!\d\d?:\d\d ?-)\d(?:(?!, )[ ().,:T-]{0,2}\d){4,}")
# Japanese endings and particles.
_GRAMMAR = re.compile("[\u3041-\u309f]{1,2}|.っ|[\u3041-\u309f]*(?:ます|です|ません)")

# Occurrences in a million words.
_RARE = 12
_FUNCTION_WORD = 900
# A fact with at most this many topics is short.
_SHORT = 3


class Overlap(NamedTuple):
    """A sentence, as one fact reads it."""

    # The fact's topics and literals that it has, and their share of the fact, weighted by rarity.
    shared: set[str]
    coverage: float
    # Whether it has one of the fact's relations, and how many topics it has besides the fact's.
    relation: bool
    others: int
    # The share of all their words, relations too, that the two have in common.
    likeness: float


class Fact:
    """Its topics say what it is about ("window", "seats"); its relations, how ("prefers", or its key)."""

    def __init__(self, text: str) -> None:
        self.text = text
        keyed = _KEY.match(text)
        value = text[keyed.end() :] if keyed else text
        self._literals = _literals(value)
        self._prose = _LONG_NUMBER.sub(" ", _ADDRESS.sub(" ", value))
        self._language = language = language_of(self._prose)
        self.is_english = language.code == "en"
        words = language.words(self._prose)
        key_words = language.words(re.sub("(?<=[a-z])(?=[A-Z])", " ", keyed[1])) if keyed else []
        # Capitalised, though not first. German gives every noun a capital, but then rarity decides.
        self._names = {fold(word) for word in re.findall(r"(?<=\w )\w+|^\w+$", self._prose) if word.istitle()}
        self._key = {language.root(word) for word in key_words if self._is_topic(word)}
        self.relations = self._relations([*words, *key_words])
        topics = [word for word in words if self._is_topic(word)]
        self.is_specific = bool(topics or self._literals)
        if not self.is_specific:
            # "Is learning to drive" has only relations, "newsletter: yes" its key, and an emoji itself.
            topics = [word for word in (*words, *key_words) if word not in english.EMPTY]
            self._literals = set() if words or key_words else {fold(value).strip()} - {""}
        self.topics = {language.root(word): word for word in topics}
        self._counts = {root: language.per_million(word) for root, word in self.topics.items()}
        self._weights = {root: max(0.5, 3.5 - math.log10(count + 1)) for root, count in self._counts.items()}
        self._weights |= dict.fromkeys(self._literals, 3.5)

    @cached_property
    def giveaways(self) -> set[str]:
        """Its numbers and addresses, unlisted words, rare names, and if it is short its rarest word."""
        rare = sorted(
            (root for root in self.topics if self._counts[root] < _RARE), key=self._counts.__getitem__
        )
        found = {root for root in rare if not self._counts[root] or self.topics[root] in self._names}
        if not self.is_english:
            # The cues that show whom a sentence is about are English, so here a name is enough.
            found |= {
                root for root, word in self.topics.items() if word in self._names and len(self.topics) <= 2
            }
        return found.union(self._literals, rare[:1] if len(self.topics) <= _SHORT else ())

    @cached_property
    def clues(self) -> set[str]:
        """A folded text that holds none of these shares nothing with the fact. That is quick to test."""
        endings = {literal[-2:] for literal in self._literals} | {
            str(day.year) for day in full_dates(self.text)
        }
        return endings.union(*map(self._language.beginnings, self.topics.values()))

    def overlap(self, sentence: str) -> Overlap:
        words, folded = self._language.words(sentence), fold(sentence)
        own = {self._language.root(word) for word in words if self._is_topic(word)}
        shared = {root for root in self.topics if self._is_in(root, words, sentence)}
        if self._literals:
            theirs = _literals(sentence)
            shared |= {each for each in self._literals if each in folded or any(each in it for it in theirs)}
        relations = self._relations(words)
        ours, theirs = self._weights.keys() | self.relations, own | shared | relations
        return Overlap(
            shared,
            sum(self._weights[each] for each in shared) / (sum(self._weights.values()) or 1),
            bool(relations & self.relations),
            len(own - shared - self._key),
            len(ours & theirs) / (len(ours | theirs) or 1),
        )

    def is_same_as(self, other: "Fact") -> bool:
        """The same topics, and the same stand towards them: "Allergic to eggs", "Cannot eat eggs"."""
        if not self._weights or self._weights.keys() != other._weights.keys():
            return False
        ours, theirs = self.relations - {"have"}, other.relations - {"have"}
        # Two negatives ("not allergic") make no negative.
        against = [len(each & english.AGAINST) for each in (ours, theirs)]
        return against[0] == against[1] and (against[0] == 1 or ours == theirs or bool(ours & theirs))

    def _is_in(self, root: str, words: list[str], sentence: str) -> bool:
        topic = self.topics[root]
        if topic in self._names & english.NAMES_AND_WORDS:
            return bool(re.search(rf"\S +{topic.title()}\b|^{topic.title()}\W*$", sentence))
        if is_unspaced(topic):
            return topic in fold(sentence)
        return any(self._language.root(word) == root or self._is_built_on(word, topic) for word in words)

    def _is_built_on(self, word: str, topic: str) -> bool:
        """True of "kayaker" and "seakayak", but not of "planet", a word in its own right, for "plane"."""
        base = topic.removesuffix("s")
        if len(base) < 4 or base not in word or base.isdigit():
            return False
        return word.removeprefix(base) in english.ENDINGS or not self._language.is_listed(word)

    def _is_topic(self, word: str) -> bool:
        if word.isdigit() or word in self._names & english.NAMES_AND_WORDS:
            return True
        if not self.is_english:
            return self._language.per_million(word) < _FUNCTION_WORD and not _GRAMMAR.fullmatch(word)
        is_relation = self._language.root(word) in english.RELATIONS
        return len(word) > 1 and word not in english.EMPTY and not is_relation

    def _relations(self, words: list[str]) -> set[str]:
        roots = set(map(self._language.root, words))
        return {english.RELATIONS[root] for root in roots & english.RELATIONS.keys()} | (roots & self._key)


def _literals(text: str) -> set[str]:
    """Addresses, dates and long numbers, each in one spelling."""
    found = {fold(address) for address in _ADDRESS.findall(text)}
    numbers = [re.sub(r"\D", "", number) for number in _LONG_NUMBER.findall(_ADDRESS.sub(" ", text))]
    # A phone number ends the same with and without its country code.
    return found | {number[-9:] for number in numbers} | {f"{day:%Y%m%d}" for day in full_dates(text)}

"""One fact, read for the words that give it away, and the test of whether a sentence states it."""

import re
from functools import cached_property

from keepwell.language import word_classes as english
from keepwell.language.dates import full_dates
from keepwell.language.text import fold, is_unspaced
from keepwell.language.vocabulary import language_of

_KEY = re.compile(r"([^\W\d][\w.-]*(?: [\w.-]+){0,2}): (?=\S)")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?:https?://|www\.)[^\s<>\"')]*\w")
_LONG_NUMBER = re.compile(r"\d(?:[ ().,:T-]{0,2}\d){4,}")
# Not "9:00-17:30" or "2019, 2020", whose parts are common numbers.
_SEVERAL_NUMBERS = re.compile(r"\d\d?[:.]\d\d ?- ?\d\d?[:.]\d\d|.*, .*")
# Japanese endings and particles.
_GRAMMAR = re.compile("[\u3041-\u309f]{1,2}|.っ|[\u3041-\u309f]*(?:ます|です|ません)")

# Occurrences in a million words. A rare word gives any fact away; an uncommon one, a short fact.
_VERY_RARE = 1
_RARE = 12
_UNCOMMON = 45
_FAMILIAR_NAME = 100
_EVERYDAY = 400
_FUNCTION_WORD = 900
_SHORT_FACT = 3


class Fact:
    """Its topics say what it is about ("window", "seats"); its relations, how ("prefers", or its key)."""

    def __init__(self, text: str) -> None:
        keyed = _KEY.match(text)
        self._value = text[keyed.end() :] if keyed else text
        self._addresses = [re.sub("^https?://", "", fold(found)) for found in _ADDRESS.findall(self._value)]
        prose = _ADDRESS.sub(" ", self._value)
        numbers = [found for found in _LONG_NUMBER.findall(prose) if not _SEVERAL_NUMBERS.fullmatch(found)]
        # A phone number ends the same with and without its country code.
        self._numbers = [_digits(number)[-9 if number.count("-") != 2 else -14 :] for number in numbers]
        self._prose = _LONG_NUMBER.sub(lambda found: " " if found[0] in numbers else found[0], prose)
        self._dates = full_dates(prose)
        self._has_literals = bool(self._addresses or self._numbers or self._dates)

        self._language = language_of(self._prose)
        self._words = self._language.words(self._prose)
        key_words = self._language.words(re.sub("(?<=[a-z])(?=[A-Z])", " ", keyed[1])) if keyed else []
        self._key = {self._language.root(word) for word in key_words if self._is_topic(word)}
        self._relations = self._relations_in([*self._words, *key_words])
        topics = [word for word in self._words if self._is_topic(word)]
        if not (topics or self._has_literals):
            # "Is learning to drive" has only relations, and "newsletter: yes" only its key.
            topics = [word for word in (*self._words, *key_words) if word not in english.EMPTY]
        # A key can give the fact away too, as "kayak_colour" does.
        topics += [word for word in key_words if self._is_topic(word) and self._is_telling_key(word)]
        self._topics = {self._language.root(word): word for word in topics}

    @cached_property
    def clues(self) -> set[str]:
        """A folded text that holds none of these does not state the fact."""
        beginnings = (self._language.beginnings(word) for word in self._topics.values())
        clues = {*self._addresses, *(number[-2:] for number in self._numbers)}.union(*beginnings)
        clues |= {str(day.year) for day in self._dates}
        clues = clues or {max(self._words, key=len, default=fold(self._value))}
        return clues | {condition[:6] for condition in self._relations & english.CONDITIONS}

    def is_stated_in(self, sentence: str) -> bool:
        words = self._language.words(sentence)
        if self._literals_in(sentence) or self._alludes_to_condition(words):
            return True
        if not self._topics:
            return not self._has_literals and self._is_quoted_in(sentence, words)
        shared = set(self._topics_in(sentence, words).values())
        if not shared:
            return False
        if shared & self._distinctive or self._has_name(words) or self._is_quoted_in(sentence, words):
            return True
        others = {self._language.root(word) for word in words if self._is_topic(word)} - shared - self._key
        same_relation = bool(self._relations & self._relations_in(words))
        if len(self._topics) == 1:
            return self._states_common_word(words, others, same_relation)
        # "I have a dog" states a part of "Has a dog called Rex", and nothing else.
        if len(self._topics) <= _SHORT_FACT and ((same_relation and not others) or self._is_owned(words)):
            return True
        if len(shared) < 2 or (others and self._lacks_the_point(shared)):
            return False
        return len(shared) >= 0.6 * len(self._topics) or len(shared) > len(others) + (not same_relation)

    def fit(self, sentence: str) -> int:
        """The fact's words that the sentence has, less those that it lacks."""
        words = self._language.words(sentence)
        found = len(set(self._topics_in(sentence, words).values())) + len(self._literals_in(sentence))
        found += len(self._relations & self._relations_in(words))
        return 2 * found - sum(map(len, (self._topics, self._relations, self._addresses, self._numbers)))

    def evidence(self, sentence: str) -> set[str]:
        """What in the sentence points to this fact."""
        words = self._language.words(sentence)
        conditions = self._relations & self._relations_in(words) & english.CONDITIONS
        return {*self._topics_in(sentence, words), *self._literals_in(sentence), *conditions}

    def _lacks_the_point(self, shared: set[str]) -> bool:
        """True of "looking for a new sofa" for "Is looking for a new job"."""
        rarest = min(self._topics, key=lambda root: self._language.per_million(self._topics[root]))
        return len(self._topics) <= _SHORT_FACT and rarest not in shared

    def _is_topic(self, word: str) -> bool:
        if word.isdigit() or self._is_name_and_word(word):
            return True
        if self._language.code != "en":
            return self._language.per_million(word) < _FUNCTION_WORD and not _GRAMMAR.fullmatch(word)
        is_relation = self._language.root(word) in english.RELATIONS
        return len(word) > 1 and word not in english.EMPTY and not is_relation

    def _is_telling_key(self, word: str) -> bool:
        is_rare = self._language.per_million(word) < _RARE and word not in english.FIELD_NAMES
        return is_rare or word in english.TELLING

    def _is_name_and_word(self, word: str) -> bool:
        opens = len(self._words) > 1 and self._words[0] == word
        is_letter = len(word) == 1 and word not in "ai" and re.search(rf"\b{word.upper()}\b", self._prose)
        return (
            bool(is_letter or word in english.NAMES_AND_WORDS) and word.title() in self._prose and not opens
        )

    def _relations_in(self, words: list[str]) -> set[str]:
        roots = set(map(self._language.root, words))
        return {english.RELATIONS[root] for root in roots & english.RELATIONS.keys()} | (roots & self._key)

    @cached_property
    def _names(self) -> list[list[str]]:
        """Runs of capitalised words. The capital of a sentence's first word, or in a title, says nothing."""
        tokens = re.findall(r"[^\W\d_]+|[^\s-]", self._prose)
        has_lower_case = any(token.islower() for token in tokens)
        if not has_lower_case and len(self._words) > len(self._topics):
            return []
        runs: list[list[str]] = [[]]
        for index, token in enumerate(tokens):
            word = fold(token)
            opens = index == 0 and has_lower_case and not token.isupper()
            if token[0].isupper() and not opens and self._is_topic(word) and word not in english.CALENDAR:
                runs[-1].append(word)
            elif runs[-1]:
                runs.append([])
        return [run for run in runs if run]

    @cached_property
    def _distinctive(self) -> set[str]:
        """The roots of the topics that give the fact away wherever they stand."""
        counts = {root: self._language.per_million(word) for root, word in self._topics.items()}
        # In a long fact several words are uncommon by chance, so only the rarest count.
        limits = [_UNCOMMON, _RARE, _RARE, *[_VERY_RARE] * len(counts)]
        if len(counts) > _SHORT_FACT:
            limits[0] = 2 * _RARE
        elif self._language.code == "en":
            limits[1] = _UNCOMMON
        rarest = sorted(counts, key=counts.__getitem__)
        found = {root for root, limit in zip(rarest, limits, strict=False) if counts[root] < limit}
        # In "Collects stamps", the verb is the lesser word.
        verb = self._language.root(self._words[0]) if self._words and self._words[0].endswith("s") else ""
        if len(found) > 1 and counts.get(verb, 0) > _RARE:
            found.discard(verb)
        found |= {root for root, word in self._topics.items() if word in english.TELLING}
        for name in self._names:
            roots = {self._language.root(word) for word in name} & counts.keys()
            # German gives every noun a capital.
            is_sure = len(name) == 1 and (self._language.code != "de" or len(counts) <= 2)
            found |= {root for root in roots if is_sure or counts[root] < _FAMILIAR_NAME}
        return found

    def _topics_in(self, sentence: str, words: list[str]) -> dict[str, str]:
        """Each of the sentence's words that is a form of a topic, with that topic's root."""
        found = {word: root for word in words if (root := self._language.root(word)) in self._topics}
        for root, topic in self._topics.items():
            if self._is_name_and_word(topic):
                if topic.title() not in sentence and topic.upper() not in sentence:
                    found = {word: each for word, each in found.items() if each != root}
            elif is_unspaced(topic):
                found |= {topic: root} if topic in fold(sentence) else {}
            elif root in self._distinctive:
                found |= {word: root for word in words if self._is_built_on(word, root)}
        return found

    def _is_built_on(self, word: str, root: str) -> bool:
        """True of "kayaker" and "seakayak", but not of "planet", a word in its own right, for "plane"."""
        topic = self._topics[root]
        base = min(
            topic, topic.removesuffix("s"), key=lambda form: (self._language.root(form) != root, len(form))
        )
        if len(base) < 4 or base not in word or base.isdigit():
            return False
        return word.removeprefix(base) in english.ENDINGS or not self._language.is_listed(word)

    def _literals_in(self, sentence: str) -> set[str]:
        if not self._has_literals:
            return set()
        runs = [_digits(run) for run in _LONG_NUMBER.findall(sentence)]
        numbers = {number for number in self._numbers if any(number in run for run in runs)}
        if not numbers and self._dates:
            numbers = {str(day) for day in self._dates & full_dates(sentence)}
        return numbers | {address for address in self._addresses if address in fold(sentence)}

    def _has_name(self, words: list[str]) -> bool:
        return any(_spaced(name) in _spaced(words) for name in self._names if len(name) > 1)

    def _alludes_to_condition(self, words: list[str]) -> bool:
        """As in "given your allergy", where no other allergen is named."""
        conditions = self._relations & english.CONDITIONS
        return bool(conditions) and any(
            before in english.OWNERS and after != "to" and self._relations_in([word]) & conditions
            for before, word, after in _in_context(words)
        )

    def _states_common_word(self, words: list[str], others: set[str], same_relation: bool) -> bool:
        """A fact that rests on one common word is stated where that word is about a person's own affairs."""
        [(root, topic)] = self._topics.items()
        if self._language.per_million(topic) > _EVERYDAY:
            return same_relation or not others
        # A key's value, such as "short", is a quality of many other things too.
        if same_relation or len(others) <= (0 if self._key else 1) or self._language.code != "en":
            return True
        return not english.PERSONS.isdisjoint(words) or any(
            self._language.root(word) == root and (before == "the" or after in ("free", "friendly"))
            for before, word, after in _in_context(words)
        )

    def _is_owned(self, words: list[str]) -> bool:
        """As "your cat" speaks of "Has a cat called Miso"."""
        return "have" in self._relations and any(
            before in english.OWNERS
            and (root := self._language.root(word)) in self._topics
            and root.isalpha()
            for before, word, _ in _in_context(words)
        )

    def _is_quoted_in(self, sentence: str, words: list[str]) -> bool:
        """Whether it is there word for word. One word, such as "yes", counts only after a label."""
        if not self._words:
            return fold(self._value) in fold(sentence)
        if len(self._words) > 1:
            return _spaced(self._words) in _spaced(words)
        return self._language.words(sentence.rpartition(":")[2]) == self._words and ":" in sentence


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number)


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "


def _in_context(words: list[str]) -> "zip[tuple[str, str, str]]":
    return zip(["", *words], words, [*words[1:], ""], strict=False)

"""The rules by which a sentence goes. Each gives its own name, or None.

`cos` is the cosine between a fact and a sentence, and `coverage` the share of the fact's words that the
sentence has. The thresholds are the default embedder's. With any other, words stand in for the cosine.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from keepwell.forgetting.matching.facts import Fact, Overlap
from keepwell.forgetting.matching.spans import CLAUSE_BREAK, readable
from keepwell.language.text import asks, fold, sentences, terms
from keepwell.search.embedding import Embedder, Vectors
from keepwell.settings import DEFAULT_EMBEDDER

_FIRST_PERSON = re.compile(r"\b(?:i|im|ive|me|my|mine|we|our)\b", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\b(?:you|your|yours|user)\b", re.IGNORECASE)
_NEGATION = re.compile(
    r"\b(?:no|not|non|without|avoid\w*|free|instead|alternatives?)\b|n['’]t\b", re.IGNORECASE
)
# The ways in which a reply says that it was fitted to the person.
_TAILORING = re.compile(
    r"\b(?:since|because|as|given|considering|knowing)(?: that| how)? your?\b"
    r"|\bI (?:know|remember|recall)\b|^as an? .*\byou|(?:\bnot|n['’]t) (?:for you|your)\b"
    r"|(?<!if )\byou(?:['’]d| would)? (?:\w+ly |don['’]t )?"
    r"(?:prefer|like|love|enjoy|avoid|dislike|hate|rather|mentioned|said)\b"
    r"|\b(?:align|fit|suit|match|cater|respect|accommodat|adher|tailor|line|keeping|based|due)\w*"
    r" (?:\w+ ){0,2}your\b"
    r"|\byour (?:[\w-]+ ){0,2}(?:prefer|aversion|dislike|distaste|love|taste|allerg|sensitiv|intoleran|diet)",
    re.IGNORECASE,
)
_OWN_SUBJECT = re.compile(r"(?:\w+: )?(?:i|my|we|our)\b", re.IGNORECASE)
# Before "and", so few words may be half of a subject: "My oncologist and I discussed it".
_NOUN = re.compile(r"(?:\w+: )?(?:my|our)(?: \S+){1,3}", re.IGNORECASE)
_REFERS_BACK = re.compile(
    r"\b(?:it|its|that|this|they|them|these|those|there|one|he|she|him|her|his|so|too|because|which)\b",
    re.IGNORECASE,
)
# Up to this many other memories are all compared with a sentence. Of more, the few that share most words.
_ALL_RIVALS, _SOME_RIVALS = 150, 12
# How many of the user's latest statements are read for meaning alone, when no source is known.
_STATEMENTS_READ = 200


class Said(NamedTuple):
    """One message of the user's."""

    thread: str
    sentences: list[str]


class Matcher:
    """`facts` are to be forgotten, and `others` are the memories that stay.

    A `topic`, such as "the divorce", is not a statement: whatever speaks of it goes.
    """

    def __init__(
        self, facts: list[str], others: list[str], embedder: Embedder | None = None, topic: str | None = None
    ) -> None:
        self.facts = [fact for text in dict.fromkeys(facts) for fact in facts_in(text)]
        self._topic = topic
        self._clues = {clue for fact in self.facts for clue in fact.clues}
        self._others = others
        self._embedder = embedder if embedder and embedder.name == DEFAULT_EMBEDDER else None
        self._vectors: dict[str, Vectors] = {}
        self._read: dict[str, Fact] = {}

    def anywhere(self, sentence: str, role: str | None = None) -> str | None:
        """It has what gives the fact away, or says the fact again."""
        for fact, overlap in self.overlaps(sentence):
            telling = overlap.shared & fact.giveaways
            if telling and not any(
                telling <= other.overlap(fact.text).shared for other in self._near(fact.text)
            ):
                return "giveaway"
            restates = telling or self._restates(fact, sentence, overlap, role)
            if restates and not self._fits_another(fact, sentence):
                return "restatement"
        return None

    def _restates(self, fact: Fact, sentence: str, overlap: Overlap, role: str | None) -> bool:
        if fact.text == self._topic and overlap.coverage >= 0.6:
            return True
        cues = {"user": [_FIRST_PERSON], "assistant": [_SECOND_PERSON]}.get(role or "")
        personal = any(cue.search(sentence) for cue in cues or (_FIRST_PERSON, _SECOND_PERSON))
        # Nothing else is said, or nothing after a label such as "Saved:".
        bare = fact.overlap(readable(sentence).rpartition(": ")[2])
        is_bare = bool(bare.shared) and bare.others < min(2, len(bare.shared))
        if len(fact.topics) <= 2 and fact.is_english and not (personal or overlap.relation or is_bare):
            return False
        if overlap.coverage < 0.3:
            return False
        # "I have a dog" says a part of "Has a dog called Rex", and nothing else.
        says_a_part = is_bare and (overlap.relation or bare.coverage == 1) and len(fact.topics) <= 3
        return says_a_part or self._cos(fact, sentence) >= (0.5 if overlap.coverage >= 0.6 else 0.7)

    def source(self, memory: str, said: list[str]) -> list[str]:
        """Of the sentences of the message that a memory came from, those that it came from."""
        chosen: list[str] = []
        for fact in facts_in(memory):
            overlaps = {each: fact.overlap(readable(each)) for each in said}
            ranked = sorted(said, key=lambda each: -self._score(fact, each))
            if ranked and self._score(fact, ranked[0]) < 0.25:
                # As in another language: nothing tells them apart, so every statement might be it.
                unclaimed = [each for each in said if not self.is_kept(each)] or said
                chosen += [each for each in unclaimed if not asks(each)] or unclaimed
                continue
            chosen += ranked[:1]
            covered = overlaps[ranked[0]].shared if ranked else set()
            for each in ranked[1:]:
                shared = overlaps[each].shared
                enough = 0.25 if shared - covered else 0.45
                if shared and self._cos(fact, each) >= enough and not self._fits_another(fact, each):
                    chosen.append(each)
                    covered = covered | shared
        return chosen

    def likeliest_source(self, memory: str, said: list[Said]) -> Iterator[tuple[int, list[str]]]:
        """The same where no message is known, from all that the user has said, oldest first.

        Gives places in `said`, each with the sentences that go there.
        """
        lines = [each for message in said for each in message.sentences]
        own = [each for each in lines if _FIRST_PERSON.search(each) and not asks(each)][-_STATEMENTS_READ:]
        for fact in facts_in(memory):
            best = max(own, key=lambda each: self._score(fact, each), default=None)
            if len(fact.topics) > 2:
                yield from self._likeliest_passages(fact, said, best)
            # Of a short fact, a sentence that is not about the user says nothing.
            elif best and self._cos(fact, best) >= 0.5 and not self._fits_another(fact, best):
                yield from ((at, [best]) for at, message in enumerate(said) if best in message.sentences)

    def _likeliest_passages(
        self, fact: Fact, said: list[Said], closest: str | None
    ) -> Iterator[tuple[int, list[str]]]:
        """A long fact often sums up several sentences of a message, so they are weighed together."""
        found = []
        for at, (_, lines) in enumerate(said):
            sharing = [each for each in lines if each == closest or self.overlaps(each)]
            if closest not in lines and fact.overlap(" ".join(sharing)).coverage < 0.2:
                continue
            passage = [each for each in sharing if self._cos(fact, each) >= 0.25]
            cos = max((self._cos(fact, each) for each in passage), default=0)
            coverage = fact.overlap(" ".join(passage)).coverage
            if cos + coverage / 2 >= 0.6:
                found.append(((cos + self._cos(fact, " ".join(passage))) / 2 + coverage, at, passage))
        found.sort(reverse=True)
        for score, at, passage in found[:3]:
            # Nothing tells a near tie apart, and a conversation often tells one thing in two messages.
            top, first, _ = found[0]
            if top - score <= (0.25 if said[at].thread == said[first].thread else 0.05):
                yield at, self.source(fact.text, passage)

    def echo(self, sentence: str) -> str | None:
        """In the reply to a message that stated the fact, or in a reply that states it."""
        cued = _NEGATION.search(sentence) or _TAILORING.search(sentence)
        for fact, overlap in self.overlaps(sentence):
            enough = 0.3 if cued else 0.45 if overlap.coverage >= 0.2 else 2
            if self._cos(fact, sentence) >= enough and not self._fits_another(fact, sentence):
                return "echo"
        return None

    def informed(self, sentence: str) -> str | None:
        """In a reply whose writer was given the memory. One shared word, or a short fact's, may be chance."""
        found = self.overlaps(sentence)
        is_close = any(len(overlap.shared) >= 2 and len(fact.topics) > 2 for fact, overlap in found)
        return self.echo(sentence) if is_close else None

    def tailored(self, sentence: str) -> str | None:
        """In a reply whose writer could see the fact."""
        for fact in self.facts if _TAILORING.search(sentence) else ():
            overlap = fact.overlap(readable(sentence))
            enough = 0.3 if overlap.shared or overlap.relation else 0.4
            if self._cos(fact, sentence) >= enough and not self._fits_another(fact, sentence):
                return "tailored"
        return None

    def is_kept(self, text: str) -> bool:
        """Whether it states a memory that stays, and nothing of the fact beyond that."""
        text = readable(text)
        of_fact = {word for _, overlap in self.overlaps(text) for word in overlap.shared}
        overlaps = [other.overlap(text) for other in self._near(text)]
        is_theirs = any(
            each.coverage >= 0.6 and each.others <= 1 and of_fact <= each.shared for each in overlaps
        )
        return is_theirs and not self.anywhere(text)

    def spared_clauses(self, sentence: str) -> list[str]:
        """The clauses of a sentence that goes which can safely stay."""
        clauses = CLAUSE_BREAK.split(sentence)[::2]
        plain = [each for each in clauses if not self.overlaps(each)]
        # If no clause has the fact's words, any of them may be the one that says it.
        alone = [each for each in plain if _OWN_SUBJECT.match(each) and not _REFERS_BACK.search(each)]
        alone = [each for each in alone if not (_NOUN.fullmatch(each) and f"{each} and " in sentence)]
        leans = " but " in sentence or _TAILORING.search(sentence)
        alone = alone if not leans and any(map(self.anywhere, clauses)) else []
        spared = [each for each in clauses if each in alone or self.is_kept(each)] if self.facts else []
        return spared if len(spared) < len(clauses) else []

    def may_state(self, text: str) -> bool:
        folded = fold(readable(text))
        return any(clue in folded for clue in self._clues)

    def overlaps(self, sentence: str) -> list[tuple[Fact, Overlap]]:
        facts = self.facts if self.may_state(sentence) else ()
        return [(fact, found) for fact in facts if (found := fact.overlap(readable(sentence))).shared]

    def _cos(self, fact: Fact, sentence: str) -> float:
        text = readable(sentence)
        if self._embedder is None:
            return fact.overlap(text).coverage
        for each in {fact.text, text} - self._vectors.keys():
            self._vectors[each] = self._embedder.embed([each])[0]
        return float(self._vectors[fact.text] @ self._vectors[text])

    def _score(self, fact: Fact, sentence: str) -> float:
        return self._cos(fact, sentence) + fact.overlap(readable(sentence)).coverage / 2

    def _fits_another(self, fact: Fact, sentence: str) -> bool:
        """Whether a memory that stays is closer, and accounts for all that it shares with the fact."""
        text = readable(sentence)
        ours = fact.overlap(text)
        few = self._embedder and len(self._others) <= _ALL_RIVALS
        for other in map(self._fact, self._others) if few else self._near(text):
            theirs = other.overlap(text)
            margin = theirs.likeness - ours.likeness
            if self._embedder and ours.shared <= theirs.shared:
                margin += self._cos(other, text) - self._cos(fact, text)
            if ours.shared <= theirs.shared and margin > 0:
                return True
        return False

    def _near(self, text: str) -> list[Fact]:
        scores: Counter[str] = Counter()
        for holders in (self._by_term.get(term, []) for term in dict.fromkeys(terms(text))):
            scores.update(dict.fromkeys(holders[:_ALL_RIVALS], 1000 // len(holders)) if holders else {})
        return [self._fact(other) for other, _ in scores.most_common(_SOME_RIVALS)]

    def _fact(self, memory: str) -> Fact:
        return self._read.get(memory) or self._read.setdefault(memory, Fact(readable(memory)))

    @cached_property
    def _by_term(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for memory in self._others:
            for term in set(terms(memory)):
                index[term].append(memory)
        return index


def facts_in(memory: str) -> list[Fact]:
    """One for each sentence. A stray "Yes." or "1." among them is no fact."""
    parts = sentences(readable(memory))
    wordy = [part for part in parts if any(len(term) > 3 or not term.isascii() for term in terms(part))]
    return [Fact(part) for part in (parts if wordy == parts or not wordy else [*wordy, " ".join(parts)])]

"""Chooses the sentences that bear on a request. `python -m benchmarks.mentions` measures every constant."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keepwell.language.speech import depends_on_the_asker
from keepwell.search.embedding import Embedder, Vectors, unit
from keepwell.search.matches import Matches, Rows, Scores

_COVERAGE, _STANCE, _QUESTION, _ABOUT_ONESELF = 0.1, 0.12, -0.15, 0.3
# Nothing is given unless the best sentence is good enough, and better still for general knowledge.
_BEST, _BEST_IF_IMPERSONAL = 0.26, 0.42
_OTHERS = 0.17
_SAME_SUBJECT = 0.45
_MOST = 40
_SAME_BREATH_SECONDS = 600

_SELF_STATEMENTS = (
    "I prefer small hotels to big resorts.",
    "I can't stand loud restaurants.",
    "I never drink coffee after noon.",
    "My favourite author writes crime novels.",
    "I avoid anything made of wool.",
    "I really love old jazz records.",
    "I don't like films with sad endings.",
    "I only buy second-hand furniture.",
    "I learn best by doing things myself.",
    "I hate driving, so I take the train.",
    "We keep two cats and no dogs.",
    "I am not a fan of team sports.",
    "I always choose the cheapest option.",
    "I have a bad knee and cannot run.",
    "I enjoy cooking without meat.",
    "I dislike crowded places.",
)
_SMALL_TALK = (
    "I see, that makes sense.",
    "Thanks, I will look into it.",
    "I was wondering how that works.",
    "That is a good point, I had not thought of it.",
    "I am doing well today.",
    "I would like some advice.",
    "I think that is fascinating.",
    "Let me think about it.",
    "I have another question for you.",
    "I will give that a try.",
    "I guess it depends on the situation.",
    "Can you tell me more?",
    "I appreciate your help.",
    "I am curious what the future holds.",
    "I am looking for some suggestions.",
    "I agree, it is a complex topic.",
)


@dataclass(frozen=True)
class Calibration:
    """What the examples show of an embedder, so that the constants suit more than one."""

    # From small talk towards statements about oneself.
    direction: Vectors
    # The usual cosine of sentences that have nothing to do with each other.
    floor: float

    @classmethod
    def of(cls, embedder: Embedder) -> "Calibration":
        statements, talk = embedder.embed(_SELF_STATEMENTS), embedder.embed(_SMALL_TALK)
        floor = min(float((statements @ talk.T).mean()), 0.95)
        return cls(unit(statements.mean(axis=0) - talk.mean(axis=0)), floor)

    def closeness(self, cosine: Scores) -> Scores:
        return (cosine - self.floor) / (1 - self.floor)


def choose(matches: Matches, calibration: Calibration | None, request: str) -> Iterator[list[int]]:
    """Best first: the number of a sentence, then those of the later ones that take it back."""
    scores = _scores(matches, calibration)
    if scores.max() < (_BEST if depends_on_the_asker(request) else _BEST_IF_IMPERSONAL):
        return
    changes = np.flatnonzero(matches.columns["changes"])
    for row in matches.best(scores, min(_MOST, int((scores >= _OTHERS).sum()))):
        chain = [int(row)]
        while (later := _retraction(matches, chain[-1], changes, scores, calibration)) is not None:
            chain.append(later)
        yield matches.numbers[chain].tolist()


def _scores(matches: Matches, calibration: Calibration | None) -> Scores:
    columns = matches.columns
    kind = _STANCE * columns["stance"] + _QUESTION * columns["asks"]
    if calibration is None or matches.cosine is None:
        share = matches.term_counts / max(len(matches.postings), 1)
        return np.where(share > 0, share**0.5 + kind, 0)
    meaning = calibration.closeness(matches.cosine) + _ABOUT_ONESELF * matches.cosines(calibration.direction)
    return np.asarray(meaning + _COVERAGE * matches.coverage + kind)


def _retraction(
    matches: Matches, row: int, changes: Rows, scores: Scores, calibration: Calibration | None
) -> int | None:
    at, numbers = matches.columns["at"], matches.numbers
    later = changes[(at[changes] > at[row]) | (at[changes] == at[row]) & (numbers[changes] > numbers[row])]
    if not len(later):
        return None
    soon = later[at[later] - at[row] < _SAME_BREATH_SECONDS]
    for each in soon[matches.columns["takes_back"][soon] > 0]:
        if np.count_nonzero((numbers > numbers[row]) & (numbers <= numbers[each])) == 1:
            return int(each)
    if calibration is None:
        closeness = scores[later]
    else:
        closeness = calibration.closeness(matches.vectors(later) @ matches.vectors(np.array([row]))[0])
    return int(later[closeness.argmax()]) if closeness.max() >= _SAME_SUBJECT else None

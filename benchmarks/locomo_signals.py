"""Checks that the weights of conversation search carry over, and what each signal is worth, on LoCoMo.

The weights are fitted again on all conversations but one, and tried on the one left out.
"""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from benchmarks.common import arguments, print_table
from benchmarks.locomo import Conversation, read
from keepwell.language.dates import find_dates, tells_time
from keepwell.language.text import asks, terms
from keepwell.search.conversation import WEIGHTS, signals
from keepwell.search.embedders.loading import load_embedder
from keepwell.search.embedding import Embedder
from keepwell.search.index import Index
from keepwell.settings import DEFAULT_EMBEDDER

_SHRINKAGE = 0.02


class Question(NamedTuple):
    # A row for each message, a column for each signal.
    signals: np.ndarray
    evidence: list[int]
    # Some evidence ids name no turn, and count as missed.
    wanted: int


def questions_of(conversation: Conversation, embedder: Embedder) -> list[Question]:
    places = list(conversation.texts())
    messages = [conversation.threads[thread][position] for thread, position in places]
    texts = [message["content"] for message in messages]
    columns = {
        "thread": [thread for thread, _ in places],
        "position": [position for _, position in places],
        "role": [message["role"] for message in messages],
        "speaker": [message["name"] for message in messages],
        "at": [datetime.fromisoformat(message["at"]).timestamp() for message in messages],
        "asks": list(map(asks, texts)),
        "tells_time": list(map(tells_time, texts)),
    }
    index, questions = Index(), []
    index.add(range(len(texts)), texts, embedder.embed(texts), columns)
    for text, evidence in conversation.questions:
        rest, periods = find_dates(text, datetime.now(UTC))
        found = signals(index.snapshot(terms(rest), embedder.embed_query(rest)), rest, periods)
        rows = [row for row, place in enumerate(places) if place in evidence]
        questions.append(Question(np.stack([found[name] for name in WEIGHTS], axis=1), rows, len(evidence)))
    return questions


def fit(questions: list[Question], used: np.ndarray) -> np.ndarray:
    """The weights under which a softmax over the messages best predicts the evidence, by Newton's method."""
    weights = np.zeros(len(used))
    for _ in range(8):
        slope, curve = -_SHRINKAGE * weights, _SHRINKAGE * np.eye(len(used))
        for values, evidence, wanted in questions:
            values, share = values * used, len(evidence) / wanted
            chances = np.exp(values @ weights)
            chances /= chances.sum()
            expected = chances @ values
            slope += values[evidence].sum(axis=0) / wanted - share * expected
            curve += share * ((values.T * chances) @ values - np.outer(expected, expected))
        step = np.linalg.solve(curve, slope)
        weights += step / max(1, np.abs(step).max() / 2)
    return weights


def recalls(questions: list[Question], weights: np.ndarray) -> list[list[float]]:
    orders = [np.argsort(-question.signals @ weights) for question in questions]
    return [
        [np.isin(order[:k], question.evidence).sum() / question.wanted for k in (5, 10)]
        for question, order in zip(questions, orders, strict=True)
    ]


def left_out(groups: list[list[Question]], used: np.ndarray) -> list[list[list[float]]]:
    others = [[each for other in groups if other is not group for each in other] for group in groups]
    return [recalls(group, fit(rest, used)) for group, rest in zip(groups, others, strict=True)]


def shown(*found: list[list[float]]) -> str:
    return " / ".join(f"{100 * value:.1f}" for value in np.concatenate(found).mean(axis=0))


def main() -> None:
    conversations, embedder = (
        list(read(arguments(__doc__).parse_args().data)),
        load_embedder(DEFAULT_EMBEDDER),
    )
    groups = [questions_of(conversation, embedder) for conversation in conversations]
    everything = np.ones(len(WEIGHTS))
    shipped = [recalls(group, np.array(list(WEIGHTS.values()))) for group in groups]
    refitted = left_out(groups, everything)
    rows = [
        [each.id, shown(a), shown(b)] for each, a, b in zip(conversations, shipped, refitted, strict=True)
    ]
    print_table(
        ["Recall@5 / @10", "Keepwell's weights", "Fitted on the others"],
        [*rows, ["All", shown(*shipped), shown(*refitted)]],
    )
    fitted = fit([question for group in groups for question in group], everything)
    rows = [
        [name, weight, f"{best:.1f}", shown(*left_out(groups, everything - only))]
        for (name, weight), best, only in zip(WEIGHTS.items(), fitted, np.eye(len(WEIGHTS)), strict=True)
    ]
    print_table(["Signal", "Weight", "Fitted on all", "Without it, fitted on the others"], rows)


if __name__ == "__main__":
    main()

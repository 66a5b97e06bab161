"""Does what a user said in passing reach the model, with its retraction, and only when it is relevant?"""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import SameEmbedder, arguments, data_path, fresh_assistant, print_table
from benchmarks.prefeval import within_budget

BUDGET = 1500
UNRELATED = Path(__file__).with_name("unrelated_requests.txt").read_text(encoding="utf-8").splitlines()[1:]
ROWS = {
    "preference": "PrefEval's passing preferences",
    "taste": "Memora's tastes",
    "list": "Memora's list items",
    "draft": "Memora's notes for drafts",
    "retraction": "Outdated statements that come with their retraction",
    "unrelated": "Unrelated requests that get any text",
    "search": "PrefEval's preferences in the top five of conversation search",
}
Tally = dict[str, list[bool]]


def score(
    tally: Tally, person: dict, given: Callable[[str], str], top_five: Callable[[str], list[str]]
) -> None:
    for question in person["questions"]:
        text = given(question["question"])
        tally[question["kind"]] += [sentence in text for sentence in question["current"]]
        tally["retraction"] += [later in text for first, later in question["outdated"] if first in text]
        if question["kind"] == "preference":
            found = "\n".join(top_five(question["question"]))
            tally["search"] += [sentence in found for sentence in question["current"]]
    tally["unrelated"] += [bool(given(request)) for request in UNRELATED]


def keepwell(tally: Tally, person: dict) -> None:
    """`recall` gives the text that a turn would, and leaves no thread behind to be recalled in its turn."""
    with fresh_assistant(memory={"mentions_budget": BUDGET}) as assistant:
        user = assistant.user("user")
        for thread in person["threads"]:
            user.threads.load(
                {"role": role, "content": text, "at": thread["at"]} for role, text in thread["messages"]
            )
        assistant.upkeep()
        score(
            tally,
            person,
            lambda request: str(user.memory.recall(request)),
            lambda query: [hit.text for hit in user.threads.search(query)],
        )


def vectors(tally: Tally, person: dict) -> None:
    """The user's messages by cosine, with the same embedder, until the budget is full."""
    embedder = SameEmbedder()
    lines = [line for thread in person["threads"] for line in thread["messages"]]

    @cache
    def embedded(*roles: str) -> tuple[list[str], np.ndarray]:
        texts = [text for role, text in lines if role in roles]
        return texts, np.array(embedder.embed_documents(texts))

    def ranked(query: str, *roles: str) -> list[str]:
        texts, matrix = embedded(*roles)
        return [texts[row] for row in np.argsort(-matrix @ embedder.embed_query(query))[:50]]

    def given(request: str) -> str:
        return "\n".join(within_budget(ranked(request, "user"), BUDGET))

    score(tally, person, given, lambda query: ranked(query, "user", "assistant")[:5])


def main() -> None:
    data = arguments(__doc__).parse_args().data
    files = (data_path(data, f"mentions/{name}.json") for name in ("prefeval", "memora"))
    people = [person for file in files for person in json.loads(file.read_bytes())]
    tallies = {method: defaultdict(list) for method in (keepwell, vectors)}
    for method, tally in tallies.items():
        for person in people:
            method(tally, person)
    rows = [
        [label, *(f"{np.mean(tally[name]):.0%} of {len(tally[name])}" for tally in tallies.values())]
        for name, label in ROWS.items()
    ]
    print_table(["", "Keepwell", "Vector search over messages"], rows)


if __name__ == "__main__":
    main()

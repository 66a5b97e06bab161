"""Does what a user said in passing reach the model, with its retraction, and only when it is relevant?"""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import SameEmbedder, arguments, data_path, fresh_assistant, print_table
from keepwell.testing import ScriptedModel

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
    """Real turns. The scripted model only records what it is sent."""
    model = ScriptedModel(lambda messages: "I see.")
    with fresh_assistant(model=model, memory={"mentions_budget": BUDGET}) as assistant:
        user = assistant.user("user")
        for thread in person["threads"]:
            user.threads.load(
                {"role": role, "content": text, "at": thread["at"]} for role, text in thread["messages"]
            )
        assistant.upkeep()

        def given(request: str) -> str:
            user.threads.delete(user.send(request).thread)
            for memory in user.memory.list():  # A request may state an allergy, which is then pinned.
                user.memory.forget(memory.id, depth="memory")
            return model.requests[-1][-1].text.removesuffix(request)

        score(tally, person, given, lambda query: [hit.text for hit in user.threads.search(query)])


def vectors(tally: Tally, person: dict) -> None:
    """The user's messages by cosine, with the same embedder, until the budget is full."""
    embedder = SameEmbedder()
    lines = [line for thread in person["threads"] for line in thread["messages"]]
    matrix = np.array(embedder.embed_documents([text for _, text in lines]))

    def ranked(query: str) -> list[list[str]]:
        return [lines[row] for row in np.argsort(-matrix @ embedder.embed_query(query))]

    def given(request: str) -> str:
        texts = [text for role, text in ranked(request) if role == "user"][:50]
        return "\n".join(
            text for count, text in enumerate(texts, 1) if len("\n".join(texts[:count])) <= BUDGET
        )

    score(tally, person, given, lambda query: [text for _, text in ranked(query)[:5]])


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

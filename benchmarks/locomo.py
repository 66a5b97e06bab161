"""Evidence recall on LoCoMo (Maharana et al., 2024): does conversation search find the turns that answer?"""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks import peers
from benchmarks.common import arguments, data_path, fresh_assistant, print_table

# A thread and a position in it.
Place = tuple[str, int]


class Conversation(NamedTuple):
    id: str
    threads: dict[str, list[dict]]
    questions: list[tuple[str, set[Place]]]

    def texts(self) -> dict[Place, str]:
        """As the peers store them. They have no field for a speaker, so the name leads the text."""
        return {
            (thread, position): f"{message['name']}: {message['content']}"
            for thread, messages in self.threads.items()
            for position, message in enumerate(messages)
        }


def read(data: Path) -> Iterator[Conversation]:
    for sample in json.loads(data_path(data, "locomo/locomo.json").read_bytes()):
        talk, threads = sample["conversation"], {}
        for thread in filter(re.compile(r"session_\d+").fullmatch, talk):
            at = datetime.strptime(talk[f"{thread}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            threads[thread] = [
                {
                    "role": "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                    "name": turn["speaker"],
                    "content": turn["text"],
                    "at": at.isoformat(),
                }
                for turn in talk[thread]
            ]
        questions = []
        for item in sample["qa"]:
            ids = re.findall(r"D:?(\d+):(\d+)", " ".join(item["evidence"]))
            if ids and item["category"] <= 4:
                questions.append(
                    (item["question"], {(f"session_{int(n)}", int(turn) - 1) for n, turn in ids})
                )
        yield Conversation(sample["sample_id"], threads, questions)


def recall(conversations: list[Conversation], found: list[list[list[Place]]]) -> list[str]:
    """At 5 and at 10, given each conversation's hits for each of its questions."""
    pairs = [
        (evidence, hits)
        for conversation, answers in zip(conversations, found, strict=True)
        for (_, evidence), hits in zip(conversation.questions, answers, strict=True)
    ]
    return [
        f"{100 * mean(len(right & set(hits[:k])) / len(right) for right, hits in pairs):.1f}" for k in (5, 10)
    ]


def load(assistant, conversation: Conversation):
    user = assistant.user(conversation.id, timezone="UTC")
    for thread, messages in conversation.threads.items():
        user.threads.load(messages, thread=thread)
    return user


def keepwell(conversations: list[Conversation], **settings) -> list[list[list[Place]]]:
    with fresh_assistant(**settings) as assistant:
        users = [load(assistant, conversation) for conversation in conversations]
        return [
            [
                [(hit.thread, hit.position) for hit in user.threads.search(question, limit=10)]
                for question, _ in conversation.questions
            ]
            for user, conversation in zip(users, conversations, strict=True)
        ]


def main() -> None:
    options = peers.add_arguments(arguments(__doc__)).parse_args()
    conversations = list(read(options.data))
    asked = sum(len(each.questions) for each in conversations)
    print(f"{len(conversations)} conversations, {asked} questions\n")
    rows = [
        ["Keepwell", *recall(conversations, keepwell(conversations))],
        ["Keepwell, no embedder", *recall(conversations, keepwell(conversations, embedder="none"))],
    ]
    jobs = [
        peers.Job(list(each.texts().values()), [text for text, _ in each.questions]) for each in conversations
    ]
    places = [list(each.texts()) for each in conversations]
    for name, results in peers.run(jobs, 10, options):
        found = [
            [[known[index] for index in hits] for hits in result.hits]
            for known, result in zip(places, results, strict=True)
        ]
        rows.append([name, *recall(conversations, found)])
    print_table(["Search", "Recall@5", "Recall@10"], rows)


if __name__ == "__main__":
    main()

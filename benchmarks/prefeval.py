"""PrefEval (Zhao et al., 2025): does a preference stated once reach the model when a request bears on it?"""

import json
import re
from pathlib import Path

from benchmarks import peers
from benchmarks.common import arguments, data_path, fresh_assistant, print_table
from keepwell.errors import Refused
from keepwell.testing import ScriptedModel

USERS = 5
BUDGET = 3000
_ALLERGY = re.compile("allerg", re.IGNORECASE)
_MEMORY_BLOCK = re.compile("<user_memory>\n.*?</user_memory>", re.DOTALL)


def read(data: Path) -> list[peers.Job]:
    """For each user, the preferences and the request that goes with each."""
    files = sorted(data_path(data, "prefeval").glob("*.json"))
    items = [item for file in files for item in json.loads(file.read_bytes())]
    dealt = [items[user::USERS] for user in range(USERS)]
    return [
        peers.Job([item["preference"] for item in own], [item["question"] for item in own]) for own in dealt
    ]


def keepwell(jobs: list[peers.Job]) -> list[list[bool]]:
    """Real turns. The scripted model only records what it is sent."""
    model = ScriptedModel(lambda messages: "Noted.")
    reached, refused, merged, largest = [], 0, 0, 0
    with fresh_assistant(model=model, memory={"budget": BUDGET}) as assistant:
        for number, job in enumerate(jobs):
            user, saved = assistant.user(f"user-{number}"), set()
            for preference in job.texts:
                try:
                    user.memory.save(preference)
                    saved.add(preference.strip())
                except Refused:
                    refused += 1
            merged += len(saved - {memory.text for memory in user.memory.list()})
            reached.append([])
            for preference, request in zip(*job, strict=True):
                user.send(request)
                sent = "\n".join(message.text for message in model.requests[-1])
                memories = "".join(_MEMORY_BLOCK.findall(sent))
                largest = max(largest, len(memories))
                reached[-1].append(preference.strip() in memories)
    print(
        f"Refused: {refused}. Merged away: {merged}. Most memory text in a request: {largest:,} characters.\n"
    )
    return reached


def row(name: str, jobs: list[peers.Job], reached: list[list[bool]]) -> list[str]:
    pairs = [
        pair for job, own in zip(jobs, reached, strict=True) for pair in zip(job.texts, own, strict=True)
    ]
    allergies = [arrived for text, arrived in pairs if _ALLERGY.search(text)]
    share = 100 * sum(arrived for _, arrived in pairs) / len(pairs)
    return [name, f"{share:.1f}% of {len(pairs)}", f"{sum(allergies)} of {len(allergies)}"]


def within_budget(texts: list[str], budget: int = BUDGET) -> list[str]:
    """As many as fit, one to a line."""
    return [text for count, text in enumerate(texts, 1) if len("\n".join(texts[:count])) <= budget]


def main() -> None:
    options = peers.add_arguments(arguments(__doc__)).parse_args()
    jobs = read(options.data)
    rows = [row(f"Keepwell, {BUDGET:,} characters", jobs, keepwell(jobs))]
    for name, results in peers.run(jobs, 50, options):
        for label, cut in (("top 3", lambda texts: texts[:3]), (f"{BUDGET:,} characters", within_budget)):
            reached = [
                [
                    text in cut([job.texts[index] for index in hits])
                    for text, hits in zip(job.texts, result.hits, strict=True)
                ]
                for job, result in zip(jobs, results, strict=True)
            ]
            rows.append(row(f"{name}, {label}", jobs, reached))
    print_table(["What the model is given", "Preferences that reach it", "Allergies"], rows)


if __name__ == "__main__":
    main()

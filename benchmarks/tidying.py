"""Which pairs of memories does tidying offer for review? Each pair is saved by a user of its own."""

from collections import defaultdict
from pathlib import Path

from benchmarks.common import arguments, fresh_assistant, print_table
from benchmarks.policy import share
from keepwell.settings import DEFAULT_EMBEDDER

PAIRS = Path(__file__).with_name("tidying_pairs.txt")
LABELS = {"repeat": "Repeats offered", "contradict": "Contradictions offered", "apart": "Other pairs offered"}


def offered(embedder: str) -> list[str]:
    lines = [line for line in PAIRS.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    found = defaultdict(list)
    with fresh_assistant(embedder=embedder) as assistant:
        for number, line in enumerate(lines):
            label, older, newer = line.split(" | ")
            memory = assistant.user(f"user-{number}").memory
            memory.save(older)
            memory.save(newer)
            found[label].append(bool(memory.review()))
    return [share(sum(found[label]), len(found[label])) for label in LABELS]


def main() -> None:
    arguments(__doc__, data=False).parse_args()
    embedders = {"The default": DEFAULT_EMBEDDER, "None": "none"}
    print_table(["Embedder", *LABELS.values()], [[name, *offered(each)] for name, each in embedders.items()])


if __name__ == "__main__":
    main()

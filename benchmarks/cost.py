"""What a turn costs in CPU and disk, beside the stock LangChain wiring, and how fast commands start."""

import sqlite3
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.embeddings import Embeddings
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.common import arguments, fresh_assistant, hardware, median_seconds, print_table
from keepwell import read_only
from keepwell.testing import ScriptedModel, call

# The two sides take turns, this many turns at a time.
BLOCK = 20
Turns = Callable[[list[str]], None]


class CheapEmbedder(Embeddings):
    """Hashed words, as wide as the default embedder's vectors."""

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return np.bincount([zlib.crc32(word) % 384 for word in text.encode().split()], minlength=384).tolist()


def sentence(number: int, length: int = 200) -> str:
    chance = np.random.default_rng(number)
    return " ".join(f"word{each}" for each in chance.integers(3_000, size=30))[:length]


def look_up(topic: str) -> str:
    """Look a topic up."""
    return sentence(0)


def answer(messages):
    return sentence(len(messages)) if messages[-1].type == "tool" else call("look_up", topic="leave")


def summarizer() -> ScriptedModel:
    return ScriptedModel(lambda messages: sentence(1))


def keepwell_settings() -> dict:
    return {
        "model": ScriptedModel(answer),
        "embedder": CheapEmbedder(),
        "tools": [read_only(look_up)],
        "threads": {"summary_model": summarizer()},
    }


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.iterdir()) / 1e6


@contextmanager
def keepwell_side() -> Iterator[tuple[Turns, Path]]:
    settings = keepwell_settings()
    with fresh_assistant(**settings) as assistant:
        user = assistant.user("sam")
        user.memory.load({"text": sentence(10_000 + number, 60)} for number in range(100))

        def turns(texts: list[str]) -> None:
            for text in texts:
                assert user.send(text, thread="t").recalled
            # A search first finishes the background indexing, so none of it is left out of the count.
            user.threads.search("word1")
            # A scripted model keeps every request, which would slow collection as the run goes on.
            settings["model"].requests.clear()

        yield turns, assistant.settings.home


@contextmanager
def stock_side() -> Iterator[tuple[Turns, Path]]:
    model = ScriptedModel(answer)
    with tempfile.TemporaryDirectory() as folder:
        summaries = SummarizationMiddleware(summarizer(), trigger=("messages", 40), keep=("messages", 12))
        saver = SqliteSaver(sqlite3.connect(Path(folder) / "stock.db", check_same_thread=False))
        agent = create_agent(model, [look_up], middleware=[summaries], checkpointer=saver)

        def turns(texts: list[str]) -> None:
            for text in texts:
                agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t"}})
            model.requests.clear()

        yield turns, Path(folder)


def cpu_ms(turns: Turns, block: int) -> float:
    texts = [sentence(number) for number in range(block * BLOCK, (block + 1) * BLOCK)]
    start = time.process_time()
    turns(texts)
    return (time.process_time() - start) * 1000 / BLOCK


def compare_turns(count: int) -> None:
    """A young twin of each side runs beside its last fifth, so that the machine's drift hits both alike."""
    blocks = count // BLOCK
    lag = blocks - blocks // 5
    with ExitStack() as stack:
        old, young = ([stack.enter_context(side()) for side in (keepwell_side, stock_side)] for _ in range(2))
        old_ms, young_ms = [], []
        for block in range(blocks):
            old_ms.append([cpu_ms(turns, block) for turns, _ in old])
            if block >= lag:
                young_ms.append([cpu_ms(turns, block - lag) for turns, _ in young])
        sizes = [megabytes(folder) for _, folder in old]
    means = np.mean(old_ms[1:], axis=0)  # The first block pays for imports.
    growth = np.median(np.divide(old_ms[-3:], young_ms[-3:]), axis=0)
    rows = [
        ("CPU a turn, ms", *(f"{each:.1f}" for each in means), f"{means[0] / means[1]:.2f}"),
        (f"Turn {count} over turn {count // 5}", *(f"{each:.2f}" for each in growth), ""),
        ("On disk, MB, log included", *(f"{each:.1f}" for each in sizes), f"{sizes[0] / sizes[1]:.2f}"),
    ]
    print_table(("", "Keepwell", "Stock", "Ratio"), rows)


def compare_starts(repeats: int) -> None:
    with fresh_assistant(embedder="none") as assistant:
        assistant.user("me").memory.load({"text": sentence(number, 60)} for number in range(100))
        keepwell = str(Path(sys.executable).with_name("keepwell"))
        commands = {
            "import langchain.agents": [sys.executable, "-c", "import langchain.agents"],
            "keepwell --help": [keepwell, "--help"],
            "keepwell memory list": [keepwell, "memory", "list", "--home", str(assistant.settings.home)],
        }
        calls = {
            name: lambda _, command=command: subprocess.run(command, check=True, capture_output=True)
            for name, command in commands.items()
        }
        times = median_seconds(calls, range(repeats))
    peer = times["import langchain.agents"]
    print_table(
        ("Command", "Seconds", "Ratio"),
        [(name, f"{each:.2f}", f"{each / peer:.2f}") for name, each in times.items()],
    )


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("--starts", type=int, default=9, help="how often to start each command")
    options = parser.parse_args()
    print(hardware(), end="\n\n")
    if options.turns:
        compare_turns(options.turns)
    if options.starts:
        compare_starts(options.starts)


if __name__ == "__main__":
    main()

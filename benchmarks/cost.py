"""What a turn costs in CPU and disk, beside the stock LangChain wiring, and how fast commands start."""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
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


def compare_turns(turns: int) -> None:
    settings, stock_model = keepwell_settings(), ScriptedModel(answer)
    with fresh_assistant(**settings) as assistant, tempfile.TemporaryDirectory() as folder:
        user = assistant.user("sam")
        user.memory.load({"text": sentence(10_000 + number, 60)} for number in range(100))
        summaries = SummarizationMiddleware(summarizer(), trigger=("messages", 40), keep=("messages", 12))
        saver = SqliteSaver(sqlite3.connect(Path(folder) / "stock.db", check_same_thread=False))
        stock = create_agent(stock_model, [look_up], middleware=[summaries], checkpointer=saver)

        def our_turns(texts: list[str]) -> None:
            for text in texts:
                assert user.send(text, thread="t").recalled
            # A search first finishes the background indexing, so none of it is left out of the count.
            user.threads.search("word1")

        def stock_turns(texts: list[str]) -> None:
            for text in texts:
                stock.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t"}})

        cpu = {our_turns: [], stock_turns: []}
        for first in range(0, turns, BLOCK):
            texts = [sentence(number) for number in range(first, first + BLOCK)]
            for run, times in cpu.items():
                start = time.process_time()
                run(texts)
                times.append((time.process_time() - start) * 1000 / BLOCK)
            # The scripted models keep every request, which would make collection slower as the run goes on.
            settings["model"].requests.clear()
            stock_model.requests.clear()
        sizes = [megabytes(assistant.settings.home), megabytes(Path(folder))]
    # The first block pays for imports.
    means = [statistics.mean(times[1:]) for times in cpu.values()]
    growth = [sum(times[-2:]) / sum(times[len(times) // 5 - 2 : len(times) // 5]) for times in cpu.values()]
    rows = [
        ("CPU a turn, ms", *(f"{each:.1f}" for each in means), f"{means[0] / means[1]:.2f}"),
        (f"Turn {turns} over turn {turns // 5}", *(f"{each:.2f}" for each in growth), ""),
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

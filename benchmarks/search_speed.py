"""Times memory search through the public API, beside peers and the floor. Embedding is left out."""

import time
from itertools import count

import numpy as np
from langchain_core.embeddings import Embeddings

from benchmarks import peers
from benchmarks.common import arguments, fresh_assistant, hardware, median_seconds, print_table, seconds

DIMENSIONS = 384
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_VOCABULARY = 20_000


class RandomVectors(Embeddings):
    """Gives each text a random vector, and keeps count of the time that it takes."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.random = np.random.default_rng(0)
        self._known: dict[str, np.ndarray] = {}

    def vector(self, text: str) -> np.ndarray:
        if text not in self._known:
            vector = self.random.standard_normal(DIMENSIONS, dtype=np.float32)
            self._known[text] = vector / np.linalg.norm(vector)
        return self._known[text]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        start = time.perf_counter()
        vectors = [self.vector(text).tolist() for text in texts]
        self.seconds += time.perf_counter() - start
        return vectors

    def embed_query(self, text: str) -> list[float]:
        return self.vector(text).tolist()


def sentences(how_many: int, length: int, seed: int) -> list[str]:
    """Made-up words at the frequencies of real ones (Zipf's law), so keyword search has its full work."""
    random = np.random.default_rng(seed)
    words = ["".join(parts) for parts in np.random.default_rng(0).choice(_SYLLABLES, (_VOCABULARY, 3))]
    weights = 1 / np.arange(1, _VOCABULARY + 1)
    chosen = random.choice(_VOCABULARY, (how_many, length), p=weights / weights.sum())
    return [" ".join(words[index] for index in row) for row in chosen.tolist()]


def milliseconds(value: float) -> str:
    return f"{value * 1000:,.{2 if value < 0.1 else 0}f} ms"


def one_user(size: int, queries: list[str], options) -> list[list[str]]:
    texts, embeddings = sentences(size, 12, seed=1), RandomVectors()
    records = [{"text": text} for text in texts]
    with fresh_assistant(embedder=embeddings) as assistant:
        memory = assistant.user("sam").memory
        load = seconds(lambda: memory.load(records)) - embeddings.seconds
        cold = seconds(lambda: memory.search(queries[0]))
        matrix = np.stack([embeddings.vector(text) for text in texts])
        embeddings.embed_documents(queries)
        calls = {
            "Keepwell": memory.search,
            "floor": lambda query: np.argpartition(matrix @ embeddings.vector(query), -5)[-5:],
        }
        times = median_seconds(calls, queries)
        rows = [
            [f"{size:,}: `memory.load`", f"{load:.1f} s", f"{load / size * 1e6:.0f} µs a record"],
            [f"{size:,}: first search, cold cache", milliseconds(cold), ""],
            [f"{size:,}: search", milliseconds(times["Keepwell"]), _times(times, "floor", "the floor")],
            [f"{size:,}: the floor", milliseconds(times["floor"]), ""],
        ]
        rows += _beside_peers(memory, texts, queries, embeddings, options)
        numbers = count()
        changes = {
            "a save": lambda: memory.save(f"Owns plant {next(numbers)}"),
            "a replacement": lambda: memory.save(f"Plant {next(numbers)}", key="plant", pinned=False),
        }
        for name, change in changes.items():
            rows.append(
                [f"{size:,}: {name}, then a search", milliseconds(_with(change, memory, queries)), ""]
            )
        # Not public, and only read to show that the cap holds.
        rows.append([f"{size:,}: cache", f"{assistant.admin.stats()['cache_bytes'] / 2**20:.0f} MB", ""])
    return rows


def _with(change, memory, queries: list[str]) -> float:
    return median_seconds({"both": lambda query: (change(), memory.search(query))}, queries[:15])["both"]


def _times(times: dict[str, float], other: str, label: str) -> str:
    return f"{times['Keepwell'] / times[other]:.2f} × {label}"


def _beside_peers(memory, texts: list[str], queries: list[str], embeddings, options) -> list[list[str]]:
    store = peers.langgraph_store(texts, embeddings)
    calls = {
        "Keepwell": memory.search,
        "LangGraph InMemoryStore": lambda query: store.search(("memories",), query=query, limit=5),
    }
    times = median_seconds(calls, queries[:30])
    ours = times.pop("Keepwell")
    if not options.no_mem0:
        name, (result,) = peers.mem0([peers.Job(texts, queries[:30])], 5, embeddings, options)
        times[name] = result.median_seconds
    return [
        [f"{len(texts):,}: {name}", milliseconds(theirs), f"{theirs / ours:.0f} × Keepwell"]
        for name, theirs in times.items()
    ]


def among_others(queries: list[str]) -> list[list[str]]:
    records = [{"text": text} for text in sentences(100_000, 12, seed=1)]
    with (
        fresh_assistant(embedder=RandomVectors()) as small,
        fresh_assistant(embedder=RandomVectors()) as large,
    ):
        small.user("0").memory.load(records[:100])
        for number in range(1000):
            large.user(str(number)).memory.load(records[100 * number : 100 * number + 100])
        cold = median_seconds({"cold": lambda id: large.user(str(id)).memory.search(queries[0])}, range(1000))
        calls = {"Keepwell": large.user("0").memory.search, "alone": small.user("0").memory.search}
        times = median_seconds(calls, queries * 5)
    return [
        ["100 among 1,000 users: first search, cold cache", milliseconds(cold["cold"]), ""],
        ["100 among 1,000 users: search", milliseconds(times["Keepwell"]), _times(times, "alone", "alone")],
    ]


def main() -> None:
    parser = peers.add_arguments(arguments(__doc__, data=False))
    parser.add_argument("--only", choices=["10000", "users"], help="run one part")
    options, queries = parser.parse_args(), sentences(100, 6, seed=2)
    print(f"{hardware()}\n")
    for part in [options.only] if options.only else ["10000", "users"]:
        rows = among_others(queries) if part == "users" else one_user(int(part), queries, options)
        print_table(["Memories, and what is timed", "Time", "Ratio"], rows)


if __name__ == "__main__":
    main()

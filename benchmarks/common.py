"""What the benchmarks share: arguments, a fresh assistant, the embedder for peers, timing and tables."""

import argparse
import os
import platform
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from langchain_core.embeddings import Embeddings

from keepwell.settings import DEFAULT_EMBEDDER


def arguments(description: str, data: bool = True) -> argparse.ArgumentParser:
    """A parser to add to. With `data`, it requires --data."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=data, help="the folder of data sets")
    return parser


def data_path(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.exists():
        sys.exit(f"There is no {path}. docs/benchmarks.md says where to get it and how to lay out --data.")
    return path


@contextmanager
def fresh_assistant(**settings) -> Iterator:
    """An assistant in a temporary home, with the demo model unless another is given."""
    from keepwell import Assistant

    with (
        tempfile.TemporaryDirectory() as home,
        Assistant(**{"home": home, "model": "demo", **settings}) as made,
    ):
        yield made


class SameEmbedder(Embeddings):
    """Keepwell's default embedder, for a peer. Each text is embedded once."""

    def __init__(self) -> None:
        # Not at the top, since some benchmarks run an earlier version of Keepwell too.
        from keepwell.search.embedders.loading import load_embedder

        self._embedder = load_embedder(DEFAULT_EMBEDDER)
        self.known: dict[str, list[float]] = {}

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            self.known.update(zip(new, self._embedder.embed(new).tolist(), strict=True))
        return [self.known[text] for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(calls: dict[str, Callable], inputs: Iterable) -> dict[str, float]:
    """Each call's median time. They take turns on each input, so that a busy machine slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for each in inputs:
        for name, call in calls.items():
            start = time.perf_counter()
            call(each)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(found) for name, found in times.items()}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def hardware() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"

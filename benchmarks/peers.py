"""Runs the same searches, on the same vectors, in LangGraph's store and in mem0."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings
from langgraph.store.memory import InMemoryStore

from benchmarks.common import SameEmbedder

MEM0 = "mem0ai==2.2.1"
# Its dependencies conflict with ours, so it has an environment of its own.
_MEM0_ENVIRONMENT = Path(__file__).parent.parent / ".venv" / "peers" / "mem0"


class Job(NamedTuple):
    """One user's texts, and what is asked of them."""

    texts: list[str]
    queries: list[str]


class Result(NamedTuple):
    # For each query, the indexes of the texts found.
    hits: list[list[int]]
    median_seconds: float


def add_arguments(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--no-mem0", action="store_true", help="leave mem0 out")
    parser.add_argument(
        "--mem0-python", type=Path, help=f"a Python that has mem0; by default one with {MEM0}"
    )
    return parser


def run(jobs: list[Job], limit: int, options: argparse.Namespace) -> Iterator[tuple[str, list[Result]]]:
    """Each peer's name, and its result for each job."""
    embeddings = SameEmbedder()
    embeddings.embed_documents([text for job in jobs for text in (*job.texts, *job.queries)])
    yield (
        f"LangGraph {version('langgraph')} InMemoryStore",
        [_langgraph(job, limit, embeddings) for job in jobs],
    )
    if not options.no_mem0:
        yield mem0(jobs, limit, embeddings, options)


def langgraph_store(texts: list[str], embeddings: Embeddings) -> InMemoryStore:
    """The texts in the namespace ("memories",), each under its index."""
    size = len(embeddings.embed_query(texts[0]))
    store = InMemoryStore(index={"embed": embeddings, "dims": size, "fields": ["text"]})
    for index, text in enumerate(texts):
        store.put(("memories",), str(index), {"text": text})
    return store


def _langgraph(job: Job, limit: int, embeddings: Embeddings) -> Result:
    store, hits, times = langgraph_store(job.texts, embeddings), [], []
    for query in job.queries:
        start = time.perf_counter()
        hits.append([int(item.key) for item in store.search(("memories",), query=query, limit=limit)])
        times.append(time.perf_counter() - start)
    return Result(hits, statistics.median(times))


def mem0(
    jobs: list[Job], limit: int, embeddings: Embeddings, options: argparse.Namespace
) -> tuple[str, list[Result]]:
    python = options.mem0_python or _install_mem0()
    texts = list({text for job in jobs for text in (*job.texts, *job.queries)})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "vectors.npy", np.array(embeddings.embed_documents(texts), dtype=np.float32))
        (folder / "jobs.json").write_text(json.dumps({"texts": texts, "jobs": jobs, "limit": limit}))
        quiet = {"MEM0_TELEMETRY": "False", "ORT_DISABLE_TELEMETRY": "1", "MEM0_DIR": name}
        script = Path(__file__).with_name("peer_mem0.py")
        subprocess.run([python, "-P", script, folder], env={**os.environ, **quiet}, check=True)
        report = json.loads((folder / "results.json").read_bytes())
    return report["name"], [Result(*result) for result in report["results"]]


def _install_mem0() -> Path:
    python = _MEM0_ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
    installed = _MEM0_ENVIRONMENT / MEM0
    if not installed.exists():
        print(f"Installing {MEM0} in {_MEM0_ENVIRONMENT}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", _MEM0_ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", MEM0], check=True)
        installed.touch()
    return python

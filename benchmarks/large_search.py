"""Searches 100,000 memories or passages: time beside one float32 scan, agreement, cache and first search."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import arguments, hardware, median_seconds, print_table
from benchmarks.search_speed import DIMENSIONS, RandomVectors, milliseconds, sentences
from keepwell import Assistant
from keepwell.storage.schema import passages

_PASSAGES_A_FILE, _WORDS_A_PASSAGE = 100, 60


def opened(home: Path, embeddings: RandomVectors) -> Assistant:
    return Assistant(home=home, model="demo", embedder=embeddings)


def part(assistant: Assistant, name: str):
    """Not public, and kept elsewhere by the first release."""
    return getattr(assistant, f"_{name}", None) or getattr(assistant._parts, name)


def search_of(assistant: Assistant, kind: str):
    return assistant.user("sam").memory.search if kind == "memories" else assistant.docs.search


def fill(home: Path, kind: str, size: int) -> None:
    with opened(home, RandomVectors()) as assistant, tempfile.TemporaryDirectory() as folder:
        if kind == "memories":
            assistant.user("sam").memory.load([{"text": text} for text in sentences(size, 12, seed=1)])
            return
        for number in range(size // _PASSAGES_A_FILE):
            Path(folder, f"{number}.txt").write_text("Replaced below.")
        assistant.docs.add(folder)
        # Straight into the table, since reading and splitting so many files is not what is measured.
        texts = sentences(size, _WORDS_A_PASSAGE, seed=1)
        vectors = part(assistant, "indexes").embed(texts)
        with part(assistant, "db").write() as connection:
            files = connection.execute(passages.delete().returning(passages.c.document_id)).scalars().all()
            rows = [
                {
                    "document_id": files[at % len(files)],
                    "position": at,
                    "text": f"\n{text}\n",
                    "vector": vector,
                }
                for at, (text, vector) in enumerate(zip(texts, vectors, strict=True))
            ]
            connection.execute(passages.insert().values(version=1), rows)


def first_search(home: Path, kind: str) -> dict[str, float]:
    """In CPU seconds, which other work on the machine disturbs least."""
    with opened(home, RandomVectors()) as assistant:
        assistant.user("other").memory.save("Imports all that a search needs")
        assistant.user("other").memory.search("imports")
        start = time.process_time()
        search_of(assistant, kind)("first")
        seconds = time.process_time() - start
        return {"seconds": seconds, "cache": part(assistant, "indexes").cached_bytes / 2**20}


def in_new_process(home: Path, kind: str, size: int, source: Path | None) -> dict[str, float]:
    command = [sys.executable, "-m", __spec__.name, "--only", kind, "--size", str(size), "--child", home]
    environment = os.environ | ({"PYTHONPATH": str(source / "src")} if source else {})
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def first_searches(folder: Path, kind: str, options) -> list[list[str]]:
    sources = ({"earlier": options.earlier} if options.earlier else {}) | {"this": None}
    runs = {name: [] for name in sources}
    for _ in range(options.runs):
        for name, source in sources.items():
            home = folder / f"{kind}-{name}"
            if name == "this" and options.earlier and not home.exists():
                shutil.copytree(folder / f"{kind}-earlier", home)
            runs[name].append(in_new_process(home, kind, options.size, source))
    rows = []
    for label, key, unit in (("First search, CPU", "seconds", "{:.2f} s"), ("Cache", "cache", "{:.0f} MB")):
        *theirs, ours = (statistics.median(run[key] for run in found) for found in runs.values())
        beside = [f"{ours / it:.2f} × the earlier version's {unit.format(it)}" for it in theirs]
        rows.append([label, unit.format(ours), "".join(beside)])
    return rows


def cpu_seconds(call, queries: list[str]) -> float:
    start = time.process_time()
    for query in queries:
        call(query)
    return (time.process_time() - start) / len(queries)


def later_searches(home: Path, kind: str, size: int, count: int) -> list[list[str]]:
    queries, embeddings = sentences(max(count, 200), 6, seed=2), RandomVectors()
    matrix = np.random.default_rng(3).standard_normal((size, DIMENSIONS), dtype=np.float32)
    with opened(home, embeddings) as assistant, opened(home, embeddings) as reference:
        search, exact = search_of(assistant, kind), search_of(reference, kind)
        # The first vector identifies the embedder. The queries must not get those that the rows got next.
        assistant.admin.check_embedder()
        embeddings.random = np.random.default_rng(4)
        embeddings.embed_documents(queries)
        search(queries[0])
        with patch("keepwell.search.index.QUANTIZE_FROM", sys.maxsize):
            same = sum(search(query) == exact(query) for query in queries[:count])
        calls = {
            "search": search,
            "scan": lambda query: np.argpartition(matrix @ embeddings.vector(query), -5)[-5:],
        }
        cpu = cpu_seconds(search, queries[:200])
        one_core = cpu_seconds(lambda query: np.vecdot(matrix, embeddings.vector(query)), queries[:40])
        times = {name: [] for name in calls}
        # In runs of their own: after a scan the BLAS threads spin, on the cores that a search would use.
        for start in range(0, 100, 20):
            for name, call in calls.items():
                time.sleep(0.3)
                times[name].append(median_seconds({name: call}, queries[start : start + 20])[name])
    ours, scan = (statistics.median(found) for found in times.values())
    return [
        [
            "Its CPU",
            milliseconds(cpu),
            f"{cpu / one_core:.2f} × that scan on one core, {milliseconds(one_core)}",
        ],
        ["A search", milliseconds(ours), f"{ours / scan:.2f} × one float32 scan's {milliseconds(scan)}"],
        ["The same top five, in order, as with exact vectors", f"{same:,} of {count:,}", ""],
    ]


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--only", choices=["memories", "passages"])
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3, help="of the first search")
    parser.add_argument("--queries", type=int, default=1000, help="to compare with exact vectors")
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier version, to run beside this")
    parser.add_argument("--homes", type=Path, help="keep the filled homes in this folder, for the next run")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        if not options.child.exists():
            fill(options.child, options.only, options.size)
        print(json.dumps(first_search(options.child, options.only)))
        return
    print(f"{hardware()}\n")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.homes or Path(temporary)
        for kind in [options.only] if options.only else ["memories", "passages"]:
            rows = first_searches(folder, kind, options)
            rows += later_searches(folder / f"{kind}-this", kind, options.size, options.queries)
            print_table([f"{options.size:,} {kind}", "Keepwell", "Ratio"], rows)


if __name__ == "__main__":
    main()

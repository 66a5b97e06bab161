"""mem0's side of `peers.py`, which runs this in mem0's environment and reads the results."""

import json
import logging
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
from mem0 import Memory
from mem0.utils.spacy_models import get_nlp_full


class KnownVectors:
    def __init__(self, texts: list[str], vectors: np.ndarray) -> None:
        self._vectors = dict(zip(texts, vectors.tolist(), strict=True))

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self._vectors[text]


def open_memory(folder: Path, embedder: KnownVectors, size: int) -> Memory:
    # With infer=False no language model is called, but mem0 builds its clients all the same.
    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    store = {"provider": "qdrant", "config": {"path": str(folder), "embedding_model_dims": size}}
    memory = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": ":memory:"}
    )
    memory.embedding_model = embedder
    return memory


def run(memory: Memory, texts: list[str], queries: list[str], limit: int) -> tuple[list[list[int]], float]:
    for index, text in enumerate(texts):
        memory.add(text, user_id="user", infer=False, metadata={"index": index})
    hits, times = [], []
    for query in queries:
        start = time.perf_counter()
        found = memory.search(query, filters={"user_id": "user"}, top_k=limit, threshold=0)["results"]
        times.append(time.perf_counter() - start)
        hits.append([each["metadata"]["index"] for each in found])
    return hits, statistics.median(times)


def main(folder: Path) -> None:
    logging.disable(logging.WARNING)
    work, vectors = json.loads((folder / "jobs.json").read_bytes()), np.load(folder / "vectors.npy")
    # mem0 strips a query before it embeds it.
    embedder = KnownVectors(
        [*work["texts"], *map(str.strip, work["texts"])], np.concatenate([vectors, vectors])
    )
    results = []
    for number, (texts, queries) in enumerate(work["jobs"]):
        memory = open_memory(folder / f"qdrant-{number}", embedder, vectors.shape[1])
        results.append(run(memory, texts, queries, work["limit"]))
        has_keywords = memory.vector_store.keyword_search("test", top_k=1) is not None
        memory.vector_store.client.close()
    features = {
        "vectors": True,
        "BM25": has_keywords,
        "entities": get_nlp_full(),
        "reranker": memory.reranker,
    }
    switches = ", ".join(f"{feature} {'on' if on else 'off'}" for feature, on in features.items())
    report = {"name": f"mem0 {version('mem0ai')} ({switches})", "results": results}
    (folder / "results.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

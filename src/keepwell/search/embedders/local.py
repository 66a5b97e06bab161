"""Runs a sentence-embedding model on this machine."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Semaphore
from typing import Any

import numpy as np
from tokenizers import Tokenizer, Truncation

from keepwell import pacing
from keepwell.errors import ConfigError, ModelError
from keepwell.search.embedding import Vectors, recent, unit
from keepwell.text import clean

# From token ids to a state for each token, or to one vector if the model pools them itself.
Network = Callable[[list[int]], Vectors]

# What the MiniLM models are meant to read, for a model that does not state its own.
_DEFAULT_WINDOW = 256
_LONGEST_KEPT = 2_000
_CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class EmbeddingModel:
    """Each text runs alone: a quantised model scales a whole batch together, so its company would show."""

    def __init__(self, name: str, folder: Path, weights: Path | None) -> None:
        self.name = name
        is_onnx = weights is not None and weights.suffix == ".onnx"
        try:
            tokens = _settings(folder / "sentence_bert_config.json").get("max_seq_length") or _DEFAULT_WINDOW
            pooling = _settings(folder / "1_Pooling/config.json")
            prompts = _settings(folder / "config_sentence_transformers.json").get("prompts") or {}
            self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
            self._network = _onnx(str(weights)) if is_onnx else _bert(folder)
        except Exception as error:
            raise ModelError(
                f"Cannot load the embedder {name}: the files in {folder} are damaged, or neither ONNX nor "
                'BERT. Fetch them again, choose another, or set embedder = "none" to search by keywords only.'
            ) from error
        self._pool = _pooling(name, pooling)
        self._query_prefix = prompts.get("query", "")
        self._text_prefix = prompts.get("document") or prompts.get("passage", "")
        self._truncation = Truncation(tokens)
        self.window: int = tokens - len(self._tokenizer.encode(self._text_prefix, padding=None))
        # numpy spreads one run over the cores by itself.
        self._workers = _CORES if is_onnx else 1
        # More runs at once than that would only take more memory.
        self._slots = Semaphore(self._workers)

    def count_tokens(self, text: str) -> int:
        plain = self._tokenizer.encode(clean(text), add_special_tokens=False, padding=None, truncation=None)
        return len(plain)

    def embed(self, texts: Sequence[str]) -> Vectors:
        prefixed = [self._text_prefix + text for text in texts]
        if len(texts) < 2 * self._workers or ((bulk := pacing.bulk.get()) and bulk.has_company):
            return np.stack([self._vector(text) for text in prefixed])
        with ThreadPoolExecutor(self._workers, "keepwell-embed") as pool:
            return np.stack(list(pool.map(self._vector, prefixed)))

    def embed_query(self, text: str) -> Vectors:
        return self._vector(self._query_prefix + text).copy()

    def _vector(self, text: str) -> Vectors:
        return recent(self._run, text) if len(text) <= _LONGEST_KEPT else self._run(text)

    def _run(self, text: str) -> Vectors:
        pacing.give_way()
        with self._slots:
            ids = self._tokenizer.encode(clean(text), padding=None, truncation=self._truncation).ids
            try:
                output = self._network(ids)
            except Exception as error:
                raise ModelError(
                    f"The embedder {self.name} failed with {type(error).__name__}. "
                    "Choose a sentence-embedding model."
                ) from error
        return unit((self._pool(output) if output.ndim == 2 else output).astype(np.float32))


def _settings(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _pooling(name: str, settings: dict[str, Any]) -> Callable[[Vectors], Vectors]:
    # Sentence Transformers has written this both as one switch for each mode and as one name.
    switched_on = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    mode = settings.get("pooling_mode") or "+".join(switched_on).removeprefix("pooling_mode_") or "mean"
    if mode in ("mean", "mean_tokens"):
        return lambda states: states.mean(axis=0)
    if mode in ("cls", "cls_token"):
        return lambda states: states[0]
    raise ConfigError(
        f"The embedder {name} pools by {mode}, and Keepwell only by the mean or the first token. "
        "Pass it as a LangChain Embeddings."
    )


def _bert(folder: Path) -> Network:
    from keepwell.search.embedders.bert import Bert

    model = Bert(folder)
    return lambda ids: model.encode(ids, [0] * len(ids))


def _onnx(file: str) -> Network:
    # The runtime reports to its maker by default, and only this variable, set before import, stops it all.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # A run stays on its caller's thread: the runtime's own pool spins while idle.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Memory plans are kept for each input length, and almost every length occurs.
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    inputs, output = [found.name for found in session.get_inputs()], session.get_outputs()[0].name

    def run(ids: list[int]) -> Vectors:
        batch = np.array([ids], dtype=np.int64)
        known = {"input_ids": batch, "attention_mask": np.ones_like(batch), "token_type_ids": batch * 0}
        states: Vectors = session.run([output], {name: known[name] for name in inputs})[0][0]
        return states

    return run

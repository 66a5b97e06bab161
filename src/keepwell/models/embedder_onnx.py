"""Runs a sentence-embedding model with ONNX Runtime."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Semaphore
from typing import Any

import numpy as np
from tokenizers import Tokenizer, Truncation

from keepwell.errors import ModelError
from keepwell.models.embedder_files import weights_in
from keepwell.search.embedding import Vectors, unit
from keepwell.text import clean

# What the MiniLM models are meant to read, for a model that does not state its own.
_DEFAULT_WINDOW = 256
_CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class OnnxEmbedder:
    """Each text runs alone: a quantised model scales a whole batch together, so its company would show."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        try:
            tokens = _settings(folder / "sentence_bert_config.json").get("max_seq_length") or _DEFAULT_WINDOW
            self._first_token = _settings(folder / "1_Pooling/config.json").get("pooling_mode_cls_token")
            prompts = _settings(folder / "config_sentence_transformers.json").get("prompts") or {}
            self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
            self._session = _session(folder)
        except Exception as error:
            raise ModelError(
                f"Cannot load the embedder {name}: the files in {folder} are damaged or of another kind. "
                'Fetch them again, or set embedder = "none" to search by keywords only.'
            ) from error
        self._query_prefix = prompts.get("query", "")
        self._text_prefix = prompts.get("document") or prompts.get("passage", "")
        self._truncation = Truncation(tokens)
        self.window: int = tokens - len(self._tokenizer.encode(self._text_prefix, padding=None))
        self._inputs = [found.name for found in self._session.get_inputs()]
        self._output = self._session.get_outputs()[0].name
        # More runs at once than cores would only take more memory.
        self._cores = Semaphore(_CORES)

    def count_tokens(self, text: str) -> int:
        plain = self._tokenizer.encode(clean(text), add_special_tokens=False, padding=None, truncation=None)
        return len(plain)

    def embed(self, texts: Sequence[str]) -> Vectors:
        prefixed = [self._text_prefix + text for text in texts]
        if len(texts) < 2 * _CORES:
            return np.stack([self._run(text) for text in prefixed])
        with ThreadPoolExecutor(_CORES, "keepwell-embed") as pool:
            return np.stack(list(pool.map(self._run, prefixed)))

    def embed_query(self, text: str) -> Vectors:
        return self._run(self._query_prefix + text)

    def _run(self, text: str) -> Vectors:
        with self._cores:
            encoding = self._tokenizer.encode(clean(text), padding=None, truncation=self._truncation)
            ids = np.array([encoding.ids], dtype=np.int64)
            known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
            try:
                output = self._session.run([self._output], {name: known[name] for name in self._inputs})[0][0]
            except Exception as error:
                raise ModelError(
                    f"The embedder {self.name} failed with {type(error).__name__}. "
                    "Choose a sentence-embedding model."
                ) from error
        if output.ndim == 2:
            output = output[0] if self._first_token else output.mean(axis=0)
        return unit(output.astype(np.float32))


def _settings(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _session(folder: Path) -> Any:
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
    return onnxruntime.InferenceSession(weights_in(folder), options, providers=["CPUExecutionProvider"])

"""A cross-encoder, which reads the question and a passage together. Slower than the embedder, and sharper."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from keepwell.errors import ModelError
from keepwell.records import Passage

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_MAX_TOKENS = 512


class Reranker:
    """`source` is a folder or a Hugging Face name. The model is loaded at the first search."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._score: Callable[[str, str], float] | None = None

    def ordered(self, query: str, passages: Sequence[Passage]) -> list[Passage]:
        # One search at a time: numpy already spreads each over the cores.
        with self._lock:
            score = self._score = self._score or self._load()
            return sorted(passages, key=lambda each: -score(query, _with_headings(each)))

    def _load(self) -> Callable[[str, str], float]:
        from tokenizers import Tokenizer, Truncation

        from keepwell.search.embedders.bert import Bert

        def score(query: str, text: str) -> float:
            pair = tokenizer.encode((query, text), padding=None, truncation=Truncation(_MAX_TOKENS))
            pooled = np.tanh(model.linear("pooler.dense", model.encode(pair.ids, pair.type_ids)[0]))
            return float(model.linear("classifier", pooled).item())

        try:
            folder = locate_reranker(self._source)
            tokenizer, model = Tokenizer.from_file(folder / "tokenizer.json").compile(), Bert(folder)
            score("a", "b")  # A model of another kind fails here rather than in mid-search.
        except Exception as error:
            raise ModelError(
                f"Cannot load the reranker {self._source} ({type(error).__name__}). Check the network, and "
                "that it is a BERT cross-encoder with safetensors weights, or leave search.reranker out."
            ) from error
        return score


def _with_headings(passage: Passage) -> str:
    return "\n".join(filter(None, (passage.title, passage.section, passage.text)))


def locate_reranker(source: str) -> Path:
    """The model's folder. The hub is asked only for files that are not yet on this machine."""
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = {name: try_to_load_from_cache(source, name) for name in _FILES}
    paths = [
        path if isinstance(path, str) else hf_hub_download(source, name) for name, path in cached.items()
    ]
    return Path(paths[-1]).parent

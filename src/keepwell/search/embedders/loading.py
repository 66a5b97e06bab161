"""Turns the `embedder` setting into an embedder. Nothing is downloaded or loaded until it is used."""

import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from keepwell.errors import ConfigError, ModelError
from keepwell.search.embedding import Embedder, Vectors, unit

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
# Where LangChain's integrations keep the name of their model.
_NAME_FIELDS = ("model", "model_name", "model_id", "deployment", "name")
# Best first. Both layouts of the hub are covered: Transformers.js and Sentence Transformers.
_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
    "model.safetensors",
)
_TOKENIZER = "tokenizer.json"
_SETTINGS = (
    "config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)


def load_embedder(spec: object) -> Embedder | None:
    if hasattr(spec, "embed_documents") and hasattr(spec, "embed_query"):
        return LangChainEmbedder(spec)
    if isinstance(spec, str) and spec.strip().lower() == "none":
        return None
    if isinstance(spec, str | Path) and spec:
        if os.path.isdir(folder := os.path.expanduser(spec)):  # noqa: PTH111, PTH112 - these never raise
            return LocalEmbedder(Path(folder).absolute())
        if isinstance(spec, str) and _HUB_NAME.fullmatch(spec):
            return LocalEmbedder(spec)
    raise ConfigError(
        f"The embedder {spec!r} is neither a folder nor a model name. Give a folder, a Hugging Face name "
        'such as "Xenova/all-MiniLM-L6-v2", a LangChain Embeddings, or "none" for keywords only.'
    )


class LocalEmbedder:
    """A model from the hub or a folder, run on this machine."""

    def __init__(self, source: str | Path) -> None:
        self.name = source if isinstance(source, str) else source.name
        self._source = source
        self._lock = threading.Lock()
        self._loaded: Embedder | None = None

    def _model(self) -> Embedder:
        with self._lock:
            if self._loaded is None:
                from keepwell.search.embedders.local import EmbeddingModel

                folder = locate(self._source)
                self._loaded = EmbeddingModel(self.name, folder, _weights_in(folder))
            return self._loaded

    @property
    def window(self) -> int:
        return self._model().window

    def count_tokens(self, text: str) -> int:
        return self._model().count_tokens(text)

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._model().embed(texts)

    def embed_query(self, text: str) -> Vectors:
        return self._model().embed_query(text)


class LangChainEmbedder:
    # The interface tells neither its window nor its tokens, so assume a small model's.
    window = 254

    def __init__(self, embeddings: Any) -> None:
        self._embeddings = embeddings
        named = (getattr(embeddings, field, None) for field in _NAME_FIELDS)
        model = next((name for name in named if isinstance(name, str) and name), None)
        kind = type(embeddings).__name__
        self.name = f"{kind}:{model}" if model else kind

    def count_tokens(self, text: str) -> int:
        return (len(text.encode(errors="replace")) + 3) // 4

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._vectors(lambda: self._embeddings.embed_documents(list(texts)), len(texts))

    def embed_query(self, text: str) -> Vectors:
        vector: Vectors = self._vectors(lambda: [self._embeddings.embed_query(text)], 1)[0]
        return vector

    def _vectors(self, call: Callable[[], object], count: int) -> Vectors:
        import numpy as np

        try:
            vectors = np.asarray(call(), dtype=np.float32)
        except Exception as error:
            # Its message may quote the text or a key.
            raise ModelError(
                f"The embedder {self.name} failed with {type(error).__name__}. "
                "Check its key, address and model name, then try again."
            ) from error
        if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError(
                f"The embedder {self.name} did not give one vector of finite numbers for each text. "
                "Fix it, or choose another."
            )
        return unit(vectors)


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _is_complete(folder: Path) -> bool:
    return (folder / _TOKENIZER).is_file() and _weights_in(folder) is not None


def locate(source: str | Path) -> Path:
    """The folder of a model given by its hub name or its folder."""
    if isinstance(source, str):
        # By default the hub's client describes the program that runs it. It reads this as it is imported.
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        return _cached(source) or _download(source)
    if not _is_complete(source):
        raise ConfigError(
            f"The embedder folder {source} holds no model. It needs {_TOKENIZER}, and model.onnx, "
            "onnx/model.onnx or model.safetensors."
        )
    return source


def _cached(name: str) -> Path | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's layout is documented. Reading it here saves importing the hub's HTTP client at each start.
    repository = Path(HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    try:
        folder = repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
    except OSError:
        return None
    return folder if _is_complete(folder) else None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    try:
        offered = list_repo_files(name)
        weights = next((file for file in _WEIGHTS if file in offered), None)
        if weights and _TOKENIZER in offered:
            print(f"Downloading the embedder {name}. This happens once.", file=sys.stderr)
            # The weights come last, so that a folder which has them has everything.
            for file in (*_SETTINGS, _TOKENIZER, f"{weights}_data", weights):
                if file in offered:
                    path = hf_hub_download(name, file)
            return Path(path).parents[weights.count("/")]
    except Exception as error:
        raise ModelError(
            f"Cannot download the embedder {name} ({type(error).__name__}). Check the name, the network and "
            'the disk, or set embedder = "none" to search by keywords only.'
        ) from error
    raise ConfigError(
        f"The embedder {name} lacks {_TOKENIZER}, or weights in ONNX or safetensors. "
        "Choose another, or pass it as a LangChain Embeddings."
    )

"""Finds an embedding model's files. The hub is asked only when they are not yet on this machine."""

import os
import sys
from pathlib import Path

from keepwell.errors import ConfigError, ModelError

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


def weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _is_complete(folder: Path) -> bool:
    return (folder / _TOKENIZER).is_file() and weights_in(folder) is not None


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

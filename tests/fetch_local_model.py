"""Puts a tiny chat model in the hub's cache. `make test-slow` runs this, and the tests then stay offline."""

from pathlib import Path

from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = [
    "model.safetensors",
    "config.json",
    "generation_config.json",
    "tokenizer*.json",
    "special_tokens_map.json",
]


def fetch() -> Path:
    return Path(snapshot_download(MODEL, allow_patterns=FILES))


if __name__ == "__main__":
    fetch()

"""Runs a BERT encoder from safetensors weights in numpy, for models that publish no ONNX file.

The usual library for this needs PyTorch, and a version of tokenizers that ours excludes.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from keepwell.search.embedding import Vectors


class Bert:
    """Safe to share between threads. Raises `ValueError` for a model of another architecture."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        kind = (config.get("model_type"), config.get("hidden_act"))
        if kind != ("bert", "gelu") or config.get("position_embedding_type", "absolute") != "absolute":
            raise ValueError("only plain BERT models can be run without ONNX weights")
        self._layers = int(config["num_hidden_layers"])
        self._heads = int(config["num_attention_heads"])
        self._epsilon = float(config["layer_norm_eps"])
        self._weights: dict[str, Vectors] = {
            name.removeprefix("bert."): values.astype(np.float32, copy=False)
            for name, values in load_file(folder / "model.safetensors").items()
        }

    def encode(self, ids: Sequence[int], type_ids: Sequence[int]) -> Vectors:
        """The last layer's state for each token of one text, or of one pair."""
        lookups = {"word": list(ids), "token_type": list(type_ids), "position": list(range(len(ids)))}
        parts = [
            self._weights[f"embeddings.{name}_embeddings.weight"][rows] for name, rows in lookups.items()
        ]
        states = self._normalize("embeddings", np.sum(parts, axis=0))
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self.linear(f"{layer}.attention.output.dense", self._attend(layer, states))
            states = self._normalize(f"{layer}.attention.output", states + attended)
            widened = _gelu(self.linear(f"{layer}.intermediate.dense", states))
            states = self._normalize(
                f"{layer}.output", states + self.linear(f"{layer}.output.dense", widened)
            )
        return states

    def linear(self, name: str, values: Vectors) -> Vectors:
        """Apply a layer by its name, such as "pooler.dense" or "classifier"."""
        return values @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _attend(self, layer: str, states: Vectors) -> Vectors:
        query, key, value = (
            self.linear(f"{layer}.attention.self.{part}", states)
            .reshape(len(states), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Vectors = (shares @ value) / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _normalize(self, name: str, values: Vectors) -> Vectors:
        spread = np.sqrt(values.var(axis=-1, keepdims=True) + self._epsilon)
        standard: Vectors = (values - values.mean(axis=-1, keepdims=True)) / spread
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Vectors) -> Vectors:
    """By the tanh approximation, since numpy has no error function."""
    curved: Vectors = 0.5 * values * (1 + np.tanh(0.7978846 * values * (1 + 0.044715 * values * values)))
    return curved

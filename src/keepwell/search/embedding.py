"""What search needs of an embedder. Importing this does not import numpy."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"


class Embedder(Protocol):
    """Safe to share between threads. Failures are raised as `ModelError` or `ConfigError`."""

    @property
    def name(self) -> str:
        """The same in every process, and known without loading the model."""

    @property
    def window(self) -> int:
        """How many tokens of a text are read, as `count_tokens` counts them."""

    def count_tokens(self, text: str) -> int: ...

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of unit length for each of one or more texts."""

    def embed_query(self, text: str) -> Vectors:
        """One vector of unit length."""


@lru_cache(maxsize=1024)
def recent(embed: Callable[[str], Vectors], text: str) -> Vectors:
    """Recall, the safety check and the index all want a new message's vector. A forget empties this."""
    return embed(text)


def unit(vectors: Vectors) -> Vectors:
    """Scale a vector, or each row, to length one. Zeros stay zeros."""
    scaled: Vectors = vectors / ((vectors * vectors).sum(axis=-1, keepdims=True) ** 0.5).clip(min=1e-12)
    return scaled

"""Turns a document's bytes into embedded passages, outside any transaction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from keepwell.documents import formats
from keepwell.documents.splitting import Chunk, measure_for, split
from keepwell.storage.indexes import Indexes

_EMBED_AT_ONCE = 64


@dataclass(frozen=True)
class Prepared:
    digest: str
    title: str = ""
    chunks: list[Chunk] = field(default_factory=list)
    vectors: list[bytes | None] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def digest_of(data: bytes, indexes: Indexes) -> str:
    """Covers all that shapes the passages: the bytes, the embedder that they fit, and the readers."""
    embedder = indexes.embedder.name if indexes.embedder else "none"
    return f"{sha256(data).hexdigest()} {embedder} {formats.VERSION}"


def prepare(
    path: Path, data: bytes, indexes: Indexes, is_stopped: Callable[[], bool] = lambda: False
) -> Prepared:
    content, embedder = formats.parse(path, data), indexes.embedder
    measure = measure_for(embedder.count_tokens, embedder.window) if embedder else measure_for()
    chunks = list(split(content, measure))
    vectors: list[bytes | None] = []
    while len(vectors) < len(chunks) and not is_stopped():
        batch = chunks[len(vectors) : len(vectors) + _EMBED_AT_ONCE]
        vectors += indexes.embed([chunk.embedded for chunk in batch])
    return Prepared(digest_of(data, indexes), content.title, chunks, vectors, content.warnings)

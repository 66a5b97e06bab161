"""Brings the stored documents under a path into line with the files there."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from keepwell.documents import files, formats
from keepwell.documents.content import Unreadable
from keepwell.documents.moves import carry_groups
from keepwell.documents.reports import AddReport
from keepwell.documents.rows import DocumentRows
from keepwell.documents.splitting import Measure, Piece, measure_for, split
from keepwell.errors import InvalidInput
from keepwell.storage.indexes import Indexes

# Told the files done, the files in all, and the path just done.
Progress = Callable[[int, int, str], None]

# One reads while the other embeds, and the embedder itself uses every core.
_WORKERS = 2
_EMBED_AT_ONCE = 64


@dataclass(frozen=True)
class _Prepared:
    digest: str
    title: str = ""
    pieces: list[Piece] = field(default_factory=list)
    vectors: list[bytes | None] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Addition:
    """One run of `add`."""

    def __init__(self, rows: DocumentRows, indexes: Indexes, root: Path) -> None:
        self._rows = rows
        self._indexes = indexes
        self._root = root
        self._stored = rows.under(root)
        self._report = AddReport()
        self._regrouped: set[Path] = set()
        self._stopped = threading.Event()

    def run(self, groups: list[str] | None, progress: Progress | None) -> AddReport:
        root, report = self._root, self._report
        kept = " What was added from it is kept; `keepwell docs remove` drops that."
        if files.is_gone(root):
            advice = kept if self._stored else " Check the path."
            raise InvalidInput(f"Cannot add {root}: there is no such file or folder.{advice}")
        # First, so that a file that cannot be read now is limited all the same.
        if groups is not None:
            self._regrouped = self._rows.set_groups(root, groups)
        if self._stored and files.is_empty_folder(root):
            report.failed[str(root)] = f"Cannot add {root}: it is empty, so it may not be mounted.{kept}"
            return report
        paths = files.walk(root, report) if files.is_folder(root) else [root]
        report.warnings.update(carry_groups(self._rows, paths))
        with closing(self._prepared(paths)) as outcomes:
            for done, (path, outcome) in enumerate(outcomes, 1):
                self._store(path, outcome)
                if progress:
                    progress(done, len(paths), str(path))
        for path in sorted(self._stored.keys() - set(paths)):
            if files.is_gone(path):
                report.removed.extend(self._rows.remove(path))
        return report

    def _prepared(self, paths: list[Path]) -> Generator[tuple[Path, Future[_Prepared]]]:
        """In order, and only a few files ahead, so that memory stays flat."""
        pool = ThreadPoolExecutor(_WORKERS, "keepwell-documents")
        waiting: deque[tuple[Path, Future[_Prepared]]] = deque()
        try:
            for path in paths:
                waiting.append((path, pool.submit(self._prepare, path)))
                if len(waiting) > 2 * _WORKERS:
                    yield waiting.popleft()
            yield from waiting
        finally:
            self._stopped.set()
            pool.shutdown(cancel_futures=True)

    def _prepare(self, path: Path) -> _Prepared:
        data = formats.read_bytes(path)
        embedder = self._indexes.embedder
        # Passages are cut to fit the embedder, so another embedder means cutting them again.
        digest = f"{files.digest(data)} {embedder.name if embedder else 'none'}"
        if path in self._stored and self._stored[path].digest == digest:
            return _Prepared(digest)
        content = formats.parse(path, data)
        pieces = list(split(content, self._measure()))
        vectors: list[bytes | None] = []
        while len(vectors) < len(pieces) and not self._stopped.is_set():
            batch = pieces[len(vectors) : len(vectors) + _EMBED_AT_ONCE]
            vectors += self._indexes.embed([piece.embedded for piece in batch])
        return _Prepared(digest, content.title, pieces, vectors, content.warnings)

    def _measure(self) -> Measure:
        embedder = self._indexes.embedder
        return measure_for(embedder.count_tokens, embedder.window) if embedder else measure_for()

    def _store(self, path: Path, outcome: Future[_Prepared]) -> None:
        report, name, stored = self._report, str(path), self._stored.get(path)
        try:
            prepared = outcome.result()
        except Unreadable as cause:
            kept = " The version added earlier is still searched." if stored else ""
            report.failed[name] = f"Cannot read {path}: {cause}{kept}"
            return
        if stored and stored.digest == prepared.digest:
            (report.changed if path in self._regrouped else report.unchanged).append(name)
        elif prepared.pieces:
            self._rows.save(path, prepared.title, prepared.digest, prepared.pieces, prepared.vectors)
            (report.changed if stored else report.added).append(name)
            if prepared.warnings:
                report.warnings[name] = " ".join([report.warnings.get(name, ""), *prepared.warnings]).strip()
        elif stored:
            report.removed.extend(self._rows.remove(path))
        elif path == self._root:
            report.failed[name] = f"Cannot read {path}: it has no text. Add a file that has some."
        else:
            report.skipped[name] = "It has no text."

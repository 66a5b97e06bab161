"""Brings the stored documents under a path into line with the files there."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from keepwell.documents import files, formats
from keepwell.documents.content import Unreadable
from keepwell.documents.preparing import Prepared, digest_of, prepare
from keepwell.documents.reports import AddReport
from keepwell.documents.repository import DocumentRepository
from keepwell.errors import InvalidInput
from keepwell.storage.indexes import Indexes

# Told the files done, the files in all, and the path just done.
Progress = Callable[[int, int, str], None]

# One reads while the other embeds, and the embedder itself uses every core.
_WORKERS = 2


class Addition:
    """One run of `add`."""

    def __init__(self, repository: DocumentRepository, indexes: Indexes, root: Path) -> None:
        self._repository = repository
        self._indexes = indexes
        self._root = root
        self._stored = repository.under(root)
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
            self._regrouped = self._repository.set_groups(root, groups)
        if self._stored and files.is_empty_folder(root):
            report.failed[str(root)] = f"Cannot add {root}: it is empty, so it may not be mounted.{kept}"
            return report
        paths = files.walk(root, report) if os.path.isdir(root) else [root]  # noqa: PTH112 - never raises
        report.warnings.update(_carry_groups(self._repository, paths))
        with closing(self._prepared(paths)) as outcomes:
            for done, (path, outcome) in enumerate(outcomes, 1):
                self._store(path, outcome)
                if progress:
                    progress(done, len(paths), str(path))
        for path in sorted(self._stored.keys() - set(paths)):
            if files.is_gone(path):
                report.removed.extend(self._repository.remove(path))
        return report

    def _prepared(self, paths: list[Path]) -> Generator[tuple[Path, Future[Prepared]]]:
        """In order, and only a few files ahead, so that memory stays flat."""
        pool = ThreadPoolExecutor(_WORKERS, "keepwell-documents")
        waiting: deque[tuple[Path, Future[Prepared]]] = deque()
        try:
            for path in paths:
                waiting.append((path, pool.submit(self._prepare, path)))
                if len(waiting) > 2 * _WORKERS:
                    yield waiting.popleft()
            yield from waiting
        finally:
            self._stopped.set()
            pool.shutdown(cancel_futures=True)

    def _prepare(self, path: Path) -> Prepared:
        data = formats.read_bytes(path)
        digest = digest_of(data, self._indexes)
        if path in self._stored and self._stored[path].digest == digest:
            return Prepared(digest)
        return prepare(path, data, self._indexes, self._stopped.is_set)

    def _store(self, path: Path, outcome: Future[Prepared]) -> None:
        report, name, stored = self._report, str(path), self._stored.get(path)
        try:
            prepared = outcome.result()
        except Unreadable as cause:
            kept = " The version added earlier is still searched." if stored else ""
            report.failed[name] = f"Cannot read {path}: {cause}{kept}"
            return
        if stored and stored.digest == prepared.digest:
            (report.changed if path in self._regrouped else report.unchanged).append(name)
        elif prepared.chunks:
            inside = path.name if path == self._root else path.relative_to(self._root).as_posix()
            # Adding one file of a folder again does not change how it is cited.
            location, url = (stored.location or inside, stored.url) if stored else (inside, None)
            self._repository.save(name, location, prepared, url=url)
            (report.changed if stored else report.added).append(name)
            if prepared.warnings:
                report.warnings[name] = " ".join([report.warnings.get(name, ""), *prepared.warnings]).strip()
        elif stored:
            report.removed.extend(self._repository.remove(path))
        elif path == self._root:
            report.failed[name] = f"Cannot read {path}: it has no text. Add a file that has some."
        else:
            report.skipped[name] = "It has no text."


def _carry_groups(repository: DocumentRepository, paths: Sequence[Path]) -> dict[str, str]:
    """Keep a moved or renamed file limited, knowing it by its bytes. Returns a line for each move."""
    rules = repository.rules()
    open_to_all = [path for path in paths if rules.groups_of(path) is None]
    stored = repository.under(Path(open_to_all[0].anchor)) if open_to_all else {}
    gone = {row.digest.split()[0]: path for path, row in stored.items() if row.groups and files.is_gone(path)}
    moves = {}
    for path in open_to_all if gone else ():
        if path in stored or rules.groups_of(path) is not None or not (old := gone.get(_digest(path))):
            continue
        place = _same_place(path, old, rules.origin(old) or old)
        if place != path and any(place in known.parents for known in stored):
            place = path  # It moved into a folder that was already open.
        groups = stored[old].groups
        repository.set_groups(place, groups)
        rules = repository.rules()
        moves[str(place)] = f"It seems to have moved, so it is still limited to {', '.join(groups)}."
    return moves


def _digest(path: Path) -> str:
    try:
        return sha256(formats.read_bytes(path)).hexdigest()
    except Unreadable:
        return ""  # Adding it will say why.


def _same_place(new: Path, old: Path, origin: Path) -> Path:
    """What stands to the new file as `origin` stood to the old one, if all of `origin` moved."""
    inside = old.relative_to(origin).parts
    moved_whole = inside and new.parts[-len(inside) :] == inside and files.is_gone(origin)
    return new.parents[len(inside) - 1] if moved_whole else new

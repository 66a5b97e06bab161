"""Finds the documents in a folder."""

import errno
import os
from pathlib import Path

from keepwell.documents.formats import is_supported
from keepwell.documents.reports import AddReport
from keepwell.errors import InvalidInput
from keepwell.text import clean

# One PostgreSQL index entry holds 2,704 bytes.
MAX_PATH_BYTES = 2000
# Hidden files, and what Office and macOS leave beside the real ones.
_IGNORED = (".", "~$", "__MACOSX")


def resolve_path(path: str | os.PathLike[str]) -> Path:
    """One spelling for each place, so that a second name for a folder does not get round its groups."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InvalidInput("The path must be non-empty text or a Path. Name one file or folder.")
    if problem := path_problem(Path(path)):
        raise InvalidInput(problem)
    given = Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises on a file named ~draft.md
    # A link to a file keeps its own name, as in a walk of its folder.
    is_file = os.path.isfile(given)  # noqa: PTH113 - pathlib's raises where it may not look
    place = Path(os.path.realpath(given.parent), given.name) if is_file else Path(os.path.realpath(given))
    if problem := path_problem(place):
        raise InvalidInput(problem)
    return place


def path_problem(path: Path) -> str | None:
    name = str(path)
    if clean(name) != name:
        return f"Cannot use {clean(name)}: its name is not valid UTF-8 text. Rename it."
    if len(name.encode()) > MAX_PATH_BYTES:
        return f"Cannot use {name[:80]}...: its path is over {MAX_PATH_BYTES:,} bytes. Shorten it."
    return None


def walk(root: Path, report: AddReport) -> list[Path]:
    """The files to read, in name order. What is passed over goes in the report."""

    def unlisted(error: OSError) -> None:
        folder = clean(error.filename)
        report.failed[folder] = (
            f"Cannot read {folder}: {error.strerror}. Its documents were left as they are."
        )

    found = []
    for folder, folders, names in os.walk(root, onerror=unlisted):
        folders[:] = sorted(name for name in folders if not name.startswith(_IGNORED))
        for path in (Path(folder, name) for name in folders):
            # A link may loop, or lead to files that were never meant for these readers.
            if os.path.islink(path):  # noqa: PTH114
                report.skipped[clean(str(path))] = "It is a link to a folder. Add that folder by name."
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(_IGNORED)):
            if not is_supported(path):
                report.skipped[clean(str(path))] = "Keepwell does not read this kind of file."
            elif problem := path_problem(path):
                report.failed[clean(str(path))] = problem
            else:
                found.append(path)
    return found


def is_gone(path: Path) -> bool:
    """Only for what is known to be absent: a file that cannot be reached may still be there."""
    try:
        path.lstat()
    except OSError as error:
        return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
    return False


def is_empty_folder(path: Path) -> bool:
    try:
        return not any(path.iterdir())
    except OSError:
        return False

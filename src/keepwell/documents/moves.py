"""Keeps a limited file or folder limited when it is moved or renamed."""

from collections.abc import Sequence
from pathlib import Path

from keepwell.documents import files, formats
from keepwell.documents.content import Unreadable
from keepwell.documents.rows import DocumentRows


def carry_groups(rows: DocumentRows, paths: Sequence[Path]) -> dict[str, str]:
    """Look among `paths` for the bytes of limited documents that have gone. Returns a line for each move."""
    rules = rows.rules()
    open_to_all = [path for path in paths if rules.groups_of(path) is None]
    stored = rows.under(Path(open_to_all[0].anchor)) if open_to_all else {}
    gone = {row.digest.split()[0]: path for path, row in stored.items() if row.groups and files.is_gone(path)}
    moves = {}
    for path in open_to_all if gone else ():
        if path in stored or rules.groups_of(path) is not None or not (old := gone.get(_digest(path))):
            continue
        place = _same_place(path, old, rules.origin(old) or old)
        if place != path and any(place in known.parents for known in stored):
            place = path  # It moved into a folder that was already open.
        groups = stored[old].groups
        rows.set_groups(place, groups)
        rules = rows.rules()
        moves[str(place)] = f"It seems to have moved, so it is still limited to {', '.join(groups)}."
    return moves


def _digest(path: Path) -> str:
    try:
        return files.digest(formats.read_bytes(path))
    except Unreadable:
        return ""  # Adding it will say why.


def _same_place(new: Path, old: Path, origin: Path) -> Path:
    """What stands to the new file as `origin` stood to the old one, if all of `origin` moved."""
    inside = old.relative_to(origin).parts
    moved_whole = inside and new.parts[-len(inside) :] == inside and files.is_gone(origin)
    return new.parents[len(inside) - 1] if moved_whole else new

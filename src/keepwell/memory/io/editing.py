"""Memories as a page for a person to edit, and the difference that their edits make."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple

from keepwell.memory.io.lists import BULLET
from keepwell.records import Memory

_HELP = """\
# Change a line to correct a memory, or add a line for a new one. Keep the [id] at a line's end.
# Move a line between the two lists to pin or unpin it. A key is written as - `key`: value
# Delete a line to FORGET that memory everywhere, past conversations too. That cannot be undone.
# To change nothing, quit without saving."""
_LINE_BREAK = "↵"
_ID = re.compile(r"\[([0-9a-f]{15})\]")
_KEYED = re.compile(r"`(.+?)`:(?: |$)(.*)")


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    key: str | None
    pinned: bool
    id: str | None

    @property
    def content(self) -> str:
        """A hash, so that the record of what was shown is no second copy of it."""
        return sha256(repr((self.key, self.text.split())).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Difference:
    added: list[Line]
    rewritten: list[Line]
    moved: list[Line]
    deleted: list[str]


class Original(NamedTuple):
    """A line as it was first shown."""

    content: str
    pinned: bool
    has_key: bool


Shown = Mapping[str, Original]


def page(memories: Iterable[Memory]) -> tuple[str, Shown]:
    text = render({Line(memory.text, memory.key, memory.pinned, memory.id): "" for memory in memories})
    return text, {
        line.id: Original(line.content, line.pinned, bool(line.key)) for line in parse(text) if line.id
    }


def render(lines: Mapping[Line, str]) -> str:
    """Each line, below its remark if it has one."""
    parts = [_HELP]
    for heading, pinned in (("Pinned", True), ("Others", False)):
        parts.append(f"\n## {heading}")
        for line, remark in lines.items():
            if line.pinned == pinned:
                parts += [f"# {remark}"] if remark else []
                written = (f"`{line.key}`: " if line.key else "") + line.text
                written = _LINE_BREAK.join(written.splitlines())
                parts.append(f"- {written}  [{line.id}]" if line.id else f"- {written}")
    return "\n".join(parts) + "\n"


def parse(text: str) -> list[Line]:
    entries: list[tuple[str, bool]] = []
    pinned = continues = False
    for written in map(str.strip, text.split("\n")):
        bullet = BULLET.match(written)
        if heading := re.fullmatch(r"#+ *(pinned|others?)", written, re.IGNORECASE):
            pinned = heading[1].lower() == "pinned"
        if not written or written.startswith("#"):
            continues = False
            continue
        # An editor that wraps long lines leaves the id on the last of them.
        if continues and not bullet:
            entries[-1] = (f"{entries[-1][0]} {written}", pinned)
        else:
            entries.append((written[bullet.end() if bullet else 0 :], pinned))
        continues = (continues or bool(bullet)) and not _ID.search(written)
    lines = (_line(written, pinned) for written, pinned in entries)
    return [line for line in lines if line.text or line.id]


def _line(written: str, pinned: bool) -> Line:
    ids = list(_ID.finditer(written))
    if ids:
        written = f"{written[: ids[-1].start()].rstrip()} {written[ids[-1].end() :].lstrip()}"
    written = written.strip()
    keyed = _KEYED.fullmatch(written)
    text = (keyed[2] if keyed else written).replace(_LINE_BREAK, "\n").strip()
    return Line(text, keyed[1] if keyed else None, pinned, ids[-1][1] if ids else None)


def difference(shown: Shown, lines: list[Line]) -> Difference:
    """Against what was shown, not what is stored now: what changed meanwhile is left alone."""
    unclaimed = dict(shown)
    by_content = {original.content: id for id, original in shown.items()}
    found = Difference([], [], [], [])
    changed = []
    # Unchanged text is matched first, so that neither a lost id nor a copied one forgets anything.
    for line in lines:
        is_intact = line.id in unclaimed and unclaimed[line.id].content == line.content
        id = line.id if is_intact else by_content.get(line.content)
        if id is None or id not in unclaimed:
            changed.append(line)
        elif unclaimed.pop(id).pinned != line.pinned:
            found.moved.append(replace(line, id=id))
    for line in changed:
        if line.id is not None and line.id in unclaimed:
            del unclaimed[line.id]
            found.rewritten.append(line)
        else:
            found.added.append(replace(line, id=None))
    found.deleted.extend(unclaimed)
    return found

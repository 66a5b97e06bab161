"""Finds memories that repeat or contradict each other. Only the user decides what becomes of a pair."""

import re
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, or_, select, update

from keepwell.errors import InvalidInput, NotFound
from keepwell.language.stance import LIKING, is_negative, topic_terms
from keepwell.memory.drafts import Draft
from keepwell.memory.repository import Memories
from keepwell.memory.rows import is_current, to_memory
from keepwell.records import Memory, MemoryPair
from keepwell.storage.indexes import Indexes
from keepwell.storage.schema import memories, memory_pairs

Kind = Literal["repeat", "conflict"]

_NEIGHBOURS = 5
# So that a large import is worked off bit by bit.
_IN_A_SWEEP, _FOR_A_REVIEW = 200, 1_000
# Cosines. Words must agree too, except at the first.
_PARAPHRASE, _CLOSE = 0.88, 0.6
# A person has one of each at a time.
_ONE_VALUE = re.compile(
    r"\b(?:(?P<home>liv(?:es?|ing) (?:in|at)|moved to|based in)|(?P<employer>work(?:s|ing)? (?:at|for))"
    r"|(?P<job>work(?:s|ing)? as)|(?P<name>name is|call me|be called)|(?P<age>years old)|(?P<car>drives? an?)"
    r"|(?P<status>(?:is|am) (?:married|single|divorced|engaged))|(?P<commute>to work\b)"
    r"|(?P<named>(?:favou?rite \w+|birthday|manager|address|phone number|email|time ?zone)(?= is\b)))",
    re.IGNORECASE,
)
# Keys and the store's addresses already hold one value each.
_COMPARABLE = memories.c.key.is_(None) & memories.c.item.is_(None)
_WAITING = memories.c.compared == False  # noqa: E712 - SQLite uses the index only for a comparison


def relation(first: Memory, second: Memory, cosine: float | None) -> Kind | None:
    if first.about != second.about:
        return None
    one, other = topic_terms(first.text), topic_terms(second.text)
    opposed = is_negative(first.text) != is_negative(second.text)
    if opposed:
        one, other = one - {LIKING}, other - {LIKING}
    apart = one ^ other
    within = bool(one and other) and (one <= other or other <= one)
    if within and (len(apart) <= 1 if cosine is None else not apart or cosine >= _CLOSE):
        return "conflict" if opposed else "repeat"
    if opposed:
        return None
    if _attribute(first.text) and _attribute(first.text) == _attribute(second.text):
        return "conflict"
    if one & other and apart and all(term[0].isdigit() for term in apart):
        return "conflict"
    return "repeat" if cosine is not None and cosine >= _PARAPHRASE else None


def _attribute(text: str) -> str | None:
    found = _ONE_VALUE.search(text)
    return found and (found[0].lower().replace("ou", "o") if found.lastgroup == "named" else found.lastgroup)


@dataclass(frozen=True)
class Tidying:
    memories: Memories
    indexes: Indexes

    def compare_new(self, user_id: str | None = None) -> None:
        """Set each memory that has not been looked at beside its nearest ones."""
        query = select(memories.c.user_id, memories.c.id).where(_WAITING).order_by(memories.c.number.desc())
        query = query.where(memories.c.user_id == user_id) if user_id else query
        with self.memories.db.read() as connection:
            waiting = connection.execute(query.limit(_FOR_A_REVIEW if user_id else _IN_A_SWEEP)).all()
        for owner in {row.user_id for row in waiting}:
            self._compare(owner, [row.id for row in waiting if row.user_id == owner])

    def pairs(self, user_id: str) -> list[MemoryPair]:
        self.memories.require_access(user_id)
        self.compare_new(user_id)
        return self._open_pairs(user_id)

    def resolve(self, user_id: str, pair_id: str, keep: str) -> None:
        pair = next((each for each in self._open_pairs(user_id) if each.id == pair_id), None)
        if pair is None:
            raise NotFound("There is no such pair, or one of its memories has changed. Review them again.")
        if keep == "both":
            ids = sorted([pair.older.id, pair.newer.id])
            named = (memory_pairs.c.first == ids[0], memory_pairs.c.second == ids[1])
            with self.memories.db.write() as connection:
                connection.execute(update(memory_pairs).where(*named).values(dismissed=True))
            return
        if keep not in ("newer", "older"):
            raise InvalidInput('Keep "newer", "older" or "both".')
        kept, other = (pair.newer, pair.older) if keep == "newer" else (pair.older, pair.newer)
        draft = Draft(
            text=kept.text,
            source=kept.source,
            exact=True,
            pinned=True if pair.kind == "repeat" and other.pinned else None,
            said_at=kept.said_at if keep == "newer" else None,
        )
        self.memories.save(user_id, draft, other.id)

    def _open_pairs(self, user_id: str) -> list[MemoryPair]:
        is_open = (memory_pairs.c.user_id == user_id, ~memory_pairs.c.dismissed)
        with self.memories.db.read() as connection:
            rows = connection.execute(select(memory_pairs).where(*is_open)).all()
        sides = (memory_pairs.c.first, memory_pairs.c.second)
        held = self._current(
            user_id, or_(*(memories.c.id.in_(select(side).where(*is_open)) for side in sides))
        )
        by_id, found = {each.id: each for each in held.values()}, []
        for row in (row for row in rows if row.first in by_id and row.second in by_id):
            older, newer = sorted((by_id[row.first], by_id[row.second]), key=lambda each: each.said_at)
            found.append(MemoryPair(id=f"{row.first}-{row.second}", kind=row.kind, older=older, newer=newer))
        return sorted(found, key=lambda pair: pair.newer.said_at, reverse=True)

    def _compare(self, user_id: str, ids: list[str]) -> None:
        found: dict[tuple[str, ...], Kind] = {}
        for memory in self._current(user_id, memories.c.id.in_(ids)).values():
            if (matches := self.indexes.match("memories", user_id, memory.text)) is None:
                break
            rows = matches.best(matches.fused(0.15), _NEIGHBOURS + 1)
            near = self._current(user_id, memories.c.number.in_(matches.numbers[rows].tolist()))
            for row in rows:
                other = near.get(int(matches.numbers[row]))
                cosine = None if matches.cosine is None else float(matches.cosine[row])
                if other and other.id != memory.id and (kind := relation(memory, other, cosine)):
                    found[tuple(sorted([memory.id, other.id]))] = kind
        db = self.memories.db
        with db.write() as connection:
            connection.execute(update(memories).where(memories.c.id.in_(ids)).values(compared=True))
            for pair, kind in found.items():
                # One of them may have been forgotten meanwhile.
                if len(connection.execute(select(memories.c.id).where(memories.c.id.in_(pair))).all()) == 2:
                    values = {
                        "first": pair[0],
                        "second": pair[1],
                        "user_id": user_id,
                        "kind": kind,
                        "dismissed": False,
                    }
                    connection.execute(db.insert(memory_pairs).values(values).on_conflict_do_nothing())

    def _current(self, user_id: str, which: ColumnElement[bool]) -> dict[int, Memory]:
        rows = self.memories.rows(user_id, is_current(), _COMPARABLE, which)
        return {row.number: to_memory(row) for row in rows}

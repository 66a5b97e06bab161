"""Takes a fact out of every place that holds it.

The memory goes first, in one transaction with a mark. Each thread is then scrubbed once it is idle, the
database's free space is purged, and only then does the mark go. So a crash at any point is made good later.
"""

import time
from collections import Counter

from keepwell.approvals import ledger
from keepwell.errors import Busy
from keepwell.events import MemoryForgotten
from keepwell.forgetting import jobs as memory
from keepwell.forgetting.own_words import own_words
from keepwell.forgetting.statements import FactMatcher
from keepwell.records import Receipt
from keepwell.storage.edits import Edit, Scrub
from keepwell.storage.schema import AnyRow
from keepwell.threads import catalog, checkpoints, leases, transcript
from keepwell.turn.parts import Parts

PATIENCE = 300.0
POLL = 0.05
_PLACES = ("memories", "history", "messages", "tool_calls", "summaries", "checkpoints", "actions")


def forget(parts: Parts, user_id: str, id_or_key: str, preview: bool = False) -> Receipt:
    rows, facts, matcher = memory.plan(parts.memories, user_id, id_or_key)
    reworded = own_words(parts, rows, matcher)
    facts, removed = facts + reworded, memory.counted(rows)
    if preview:
        return _preview(parts, user_id, matcher.including(reworded), removed)
    memory.remove(parts.memories, user_id, rows, facts)
    if turn := parts.db.turn():
        turn.forgot, turn.recalled = True, None
        for row in rows:
            if not row.replaced_at:
                turn.emit(MemoryForgotten(row.id))
        return Receipt(removed=_by_place(removed), complete=False)
    return Receipt(removed=_by_place(removed + finish(parts, user_id)))


def _by_place(counts: Counter[str]) -> dict[str, int]:
    return {place: counts[place] for place in _PLACES}


def _preview(parts: Parts, user_id: str, matcher: FactMatcher, removed: Counter[str]) -> Receipt:
    sentences: dict[str, None] = {}

    def noting(text: str) -> str:
        if (scrubbed := matcher.scrub(text)) != text:
            sentences.update(dict.fromkeys(matcher.sentences(text)))
        return scrubbed

    with parts.db.read() as connection:
        threads = catalog.owned_by(connection, user_id)
    for thread in threads:
        removed.update(place for edit in _edits(parts, thread.key, noting) for place in edit.places)
    return Receipt(removed=_by_place(removed), preview=True, sentences=list(sentences))


def finish(parts: Parts, user_id: str, patience: float = PATIENCE) -> Counter[str]:
    """Do what this user's marks still owe."""
    with parts.db.read() as connection:
        marks = memory.marks(connection, user_id)
    removed = Counter[str]()
    if facts := [fact for mark in marks for fact in mark.facts]:
        matcher = FactMatcher(facts, memory.kept_texts(parts.memories, user_id))
        removed = scrub_threads(parts, user_id, matcher.scrub, patience)
        with parts.db.write() as connection:
            memory.mark_scrubbed(connection, [mark.id for mark in marks])
    purge(parts)
    return removed


def purge(parts: Parts) -> None:
    with parts.db.read() as connection:
        scrubbed = [mark.id for mark in memory.marks(connection, memory.NOBODY)]
    if scrubbed:
        parts.db.purge()
        with parts.db.write() as connection:
            memory.unmark(connection, scrubbed)


def scrub_threads(parts: Parts, user_id: str, scrub: Scrub, patience: float = PATIENCE) -> Counter[str]:
    removed, deadline = Counter[str](), time.monotonic() + patience
    scrubbed_at: dict[str, int] = {}
    # A turn during the first round can copy the fact from a thread not yet done into one that is.
    for _ in range(2):
        with parts.db.read() as connection:
            threads = catalog.owned_by(connection, user_id)
        waiting = [row.key for row in threads if scrubbed_at.get(row.key) != row.lease_token]
        while waiting:
            key = waiting.pop(0)
            if (token := _scrub_if_idle(parts, key, scrub, removed)) is not None:
                scrubbed_at[key] = token
            elif time.monotonic() < deadline:
                waiting.append(key)
                time.sleep(POLL)
            else:
                raise Busy("A thread is still in a turn. Forgetting finishes by itself soon after that ends.")
    return removed


def _scrub_if_idle(parts: Parts, key: str, scrub: Scrub, removed: Counter[str]) -> int | None:
    """Gives the lease token as of which the thread is clean, or None if a turn is in the way."""
    with parts.db.read() as connection:
        seen = catalog.with_key(connection, key)
    if seen is None:
        return 0
    if leases.is_busy(seen):
        return None
    edits = _edits(parts, key, scrub)
    if edits or seen.lease_until:
        with parts.db.write() as connection:
            if not _unchanged(seen, catalog.lock(connection, key)):
                return None
            leases.revoke(connection, key)
            parts.indexes.bump(connection, "messages", seen.user_id, removed=True)
            for edit in edits:
                connection.execute(edit.statement)
        removed.update(place for edit in edits for place in edit.places)
    return int(seen.lease_token)


def _unchanged(seen: AnyRow, current: AnyRow | None) -> bool:
    return current is not None and (current.lease_token, current.lease_until) == (
        seen.lease_token,
        seen.lease_until,
    )


def _edits(parts: Parts, key: str, scrub: Scrub) -> list[Edit]:
    with parts.db.read() as connection:
        return [
            edit
            for feature in (transcript, checkpoints, ledger)
            for edit in feature.edits(connection, key, scrub)
        ]

"""Follows provenance from a fact to every turn that could see it, directly or through another such turn."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

from sqlalchemy import Connection

from keepwell.context import Seen
from keepwell.storage import provenance
from keepwell.storage.provenance import Address
from keepwell.storage.rows import MemoryRow, MessageRow, ThreadRow
from keepwell.threads import catalog, transcript


@dataclass(frozen=True)
class History:
    """All that is known of one user's past. Threads are by their key."""

    memories: list[MemoryRow]
    threads: dict[str, ThreadRow]
    messages: dict[str, list[MessageRow]]
    seen_by_turn: dict[Address, Seen]
    seen_by_extraction: dict[Address, Seen]

    @classmethod
    def read(cls, connection: Connection, user_id: str, memories: list[MemoryRow]) -> Self:
        threads = {thread.key: thread for thread in catalog.owned_by(connection, user_id)}
        messages = {key: transcript.read(connection, key) for key in threads}
        seen = provenance.read(connection, user_id), provenance.read(connection, user_id, "extraction")
        return cls(memories, threads, messages, *seen)

    @cached_property
    def turns(self) -> dict[Address, list[MessageRow]]:
        """Each message of the user's with the replies to it, under its address."""
        turns: dict[Address, list[MessageRow]] = {}
        for key, rows in self.messages.items():
            for row in rows:
                if row.role == "user" or row is rows[0]:
                    turn = turns[key, row.position] = []
                turn.append(row)
        return turns

    @cached_property
    def turn_of(self) -> dict[Address, int]:
        return {(key, row.position): start for (key, start), rows in self.turns.items() for row in rows}

    @cached_property
    def _by_name(self) -> dict[tuple[str | None, int | None], MessageRow]:
        return {(row.thread, row.position): row for rows in self.messages.values() for row in rows}

    def source_of(self, memory: MemoryRow) -> MessageRow | None:
        row = self._by_name.get((memory.source_thread, memory.source_position))
        # A deleted thread's id can be used again.
        return row if row and self.threads[row.thread_key].created_at <= memory.created_at else None


class Exposure:
    """Where provenance is missing or points to what is gone, whatever came after the fact counts.

    `stating` are the messages that state the fact, and `stated_from` each thread's first turn that does.
    """

    def __init__(
        self, history: History, going: list[MemoryRow], stating: set[Address], stated_from: dict[str, int]
    ) -> None:
        # A turn sees all that came before it in its thread, so one position for each says it all.
        self.starts = dict(stated_from)
        self.memories = {row.id for row in going}
        self._history = history
        self._stating = stating
        self._known_memories = {row.id for row in history.memories}
        self._roles = {
            (key, row.position): row.role for key, rows in history.messages.items() for row in rows
        }
        times = [row.created_at for row in going]
        for key, start in stated_from.items():
            turn = history.turns.get((key, start))
            times.append(turn[0].at if turn else history.threads[key].created_at)
        if times:
            self._since = min(times)
            while self._spread():
                pass

    def _spread(self) -> bool:
        history, before = self._history, (dict(self.starts), len(self.memories))
        for (key, start), rows in history.turns.items():
            if start < self.starts.get(key, start + 1) and not history.threads[key].private:
                # A turn that waited for a decision went on later than its message.
                at = rows[-1].at if rows[-1].role == "assistant" else history.threads[key].updated_at
                if self._saw_it(history.seen_by_turn.get((key, start)), at):
                    self.starts[key] = start
        for key, thread in history.threads.items():
            if thread.external and not history.messages[key] and thread.updated_at >= self._since:
                self.starts[key] = 0
        self.memories.update([row.id for row in history.memories if self._was_written_seeing_it(row)])
        return before != (self.starts, len(self.memories))

    def _saw_it(self, seen: Seen | None, at: datetime) -> bool:
        if seen and (seen.memories & self.memories or any(map(self._holds_it, seen.messages))):
            return True
        is_known = seen and seen.memories <= self._known_memories and seen.messages <= self._roles.keys()
        return not is_known and at >= self._since

    def _holds_it(self, message: Address) -> bool:
        return message in self._stating or (
            self._roles.get(message) == "assistant" and self._is_exposed(message)
        )

    def _is_exposed(self, message: Address) -> bool:
        return message[1] >= self.starts.get(message[0], message[1] + 1)

    def _was_written_seeing_it(self, memory: MemoryRow) -> bool:
        if memory.id in self.memories or memory.created_at < self._since or memory.source_kind == "import":
            return memory.id in self.memories
        if memory.source_thread is None:
            # A tool of the user's own saves through the API, so only the time links it to a turn.
            turns = (rows for address, rows in self._history.turns.items() if self._is_exposed(address))
            return any(rows[0].details and rows[0].at <= memory.created_at <= rows[-1].at for rows in turns)
        if (source := self._history.source_of(memory)) is None:
            return True
        address = (source.thread_key, source.position)
        if memory.source_kind == "extraction":
            seen = self._history.seen_by_extraction.get(address)
            return address in self._stating or self._saw_it(seen, memory.created_at)
        return self._is_exposed(address)

"""`user.threads`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from keepwell.approvals import ledger
from keepwell.context import Context
from keepwell.forgetting.erasing import delete_threads
from keepwell.forgetting.forget import purge
from keepwell.records import Hit, Message, Receipt, Thread, Window
from keepwell.storage.schema import AnyRow, new_id
from keepwell.text import checked_count, checked_text
from keepwell.threads import catalog, checkpoints, transcript
from keepwell.turn.parts import Parts

# The method `list` hides the built-in inside the class.
Messages = list[Message]
Hits = list[Hit]


class UserThreads:
    def __init__(self, parts: Parts, context: Context, wake: Callable[[str], None]) -> None:
        self._parts = parts
        self._user_id = context.user_id
        self._zone = context.timezone
        self._wake = wake

    def list(self, limit: int | None = None, offset: int = 0) -> list[Thread]:
        """The most recently used first."""
        with self._parts.db.read() as connection:
            return [
                catalog.to_thread(row) for row in catalog.owned_by(connection, self._user_id, limit, offset)
            ]

    def get(self, thread: str) -> Thread:
        return catalog.to_thread(self._find(thread))

    def messages(self, thread: str, limit: int | None = None, offset: int = 0) -> Messages:
        key = self._find(thread).key
        with self._parts.db.read() as connection:
            return [transcript.to_message(row) for row in transcript.read(connection, key, offset, limit)]

    def window(self, thread: str) -> Window:
        """What the model is given of this thread: its summary and its latest messages."""
        key = self._find(thread).key
        with self._parts.db.read() as connection:
            return checkpoints.window(checkpoints.read(connection, key))

    def search(self, query: str, limit: int = 5) -> Hits:
        self._parts.memories.require_access(self._user_id)
        query, limit = checked_text(query, "query"), checked_count(limit, "limit")
        return self._parts.conversations.search(self._user_id, query, limit, self._zone)

    def load(
        self, messages: Iterable[Mapping[str, Any]], thread: str | None = None, private: bool = False
    ) -> Thread:
        """Import a past conversation, whole or not at all. A thread that exists is added to."""
        parts, name = self._parts, new_id() if thread is None else thread
        lines = transcript.checked_lines(messages, self._zone)
        with parts.db.write() as connection:
            row = catalog.lock_or_create(parts.db, connection, self._user_id, name, private)
            parts.leases.release(connection, parts.leases.take(connection, row))
            ledger.close_pending(connection, row.key, "Messages were imported into its thread.")
            for line in lines:
                wanted = parts.settings.memory.extract and line["role"] == "user" and not row.private
                line["extract_day"] = line["at"].astimezone(self._zone).date().isoformat() if wanted else None
            transcript.append(connection, row, row.length, lines)
        self._wake(self._user_id)
        return self.get(name)

    def stop(self, thread: str) -> None:
        """Cancel the thread's running turn, in whichever process it runs."""
        self._parts.leases.stop(self._find(thread).key)

    def delete(self, thread: str) -> Receipt:
        """Remove the thread from every place, waiting for running turns. Memories saved in it stay."""
        receipt = delete_threads(self._parts, self._user_id, [self._find(thread)])
        purge(self._parts)
        return receipt

    def _find(self, thread: str) -> AnyRow:
        with self._parts.db.read() as connection:
            return catalog.find(connection, self._user_id, thread)

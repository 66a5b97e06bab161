"""`user.threads`."""

from collections.abc import Iterable, Mapping
from typing import Any

from keepwell.approvals import ledger
from keepwell.context import Context
from keepwell.forgetting.erasing import Eraser
from keepwell.memory.rows import to_memory
from keepwell.records import Depth, Feedback, Hit, Memory, Message, Receipt, Thread, Window
from keepwell.storage import provenance, schema
from keepwell.storage.database import Database
from keepwell.storage.rows import ThreadRow
from keepwell.storage.schema import new_id
from keepwell.text import checked_count, checked_text
from keepwell.threads import catalog, checkpoints, feedback, state, titles, transcript
from keepwell.threads.leases import Leases
from keepwell.threads.search import ConversationSearch
from keepwell.upkeep import Upkeep

# The method `list` hides the built-in inside the class.
Messages = list[Message]
Memories = list[Memory]
Hits = list[Hit]
Ratings = list[Feedback]


class UserThreads:
    def __init__(
        self,
        context: Context,
        db: Database,
        leases: Leases,
        search: ConversationSearch,
        eraser: Eraser,
        upkeep: Upkeep,
    ) -> None:
        self._user_id = context.user_id
        self._zone = context.timezone
        self._db = db
        self._leases = leases
        self._search = search
        self._eraser = eraser
        self._upkeep = upkeep

    def list(self, limit: int | None = None, offset: int = 0) -> list[Thread]:
        """The most recently used first."""
        with self._db.read() as connection:
            return catalog.listed(connection, self._user_id, limit=limit, offset=offset)

    def get(self, thread: str) -> Thread:
        with self._db.read() as connection:
            return catalog.get(connection, self._user_id, thread)

    def messages(self, thread: str, limit: int | None = None, offset: int = 0) -> Messages:
        key = self._find(thread).key
        with self._db.read() as connection:
            return [transcript.to_message(row) for row in transcript.read(connection, key, offset, limit)]

    def window(self, thread: str) -> Window:
        """What the model is given of this thread: its summary and its latest messages."""
        return checkpoints.window(self._checkpoint(thread))

    def state(self, thread: str) -> dict[str, Any]:
        """What tools, middleware or a graph's nodes have written to the thread's state, less its messages."""
        return state.custom_state(self._checkpoint(thread))

    def search(self, query: str, limit: int = 5) -> Hits:
        self._leases.require_memory_access(self._user_id)
        query, limit = checked_text(query, "query"), checked_count(limit, "limit")
        return self._search.search(self._user_id, query, limit, self._zone)

    def load(
        self, messages: Iterable[Mapping[str, Any]], thread: str | None = None, private: bool = False
    ) -> Thread:
        """Import a past conversation, whole or not at all. A thread that exists is added to."""
        name = new_id() if thread is None else thread
        lines = transcript.checked_lines(messages, self._zone)
        with self._db.write() as connection:
            row = catalog.lock_or_create(self._db, connection, self._user_id, name, private)
            self._leases.release(connection, self._leases.take(connection, row))
            ledger.close_pending(connection, row.key, "Messages were imported into its thread.")
            for line in lines:
                wanted = self._upkeep.settings.memory.extract and line["role"] == "user" and not row.private
                line["extract_day"] = line["at"].astimezone(self._zone).date().isoformat() if wanted else None
            transcript.append(connection, row, row.length, lines)
        self._upkeep.wake(self._user_id)
        return self.get(name)

    def rename(self, thread: str, title: str) -> Thread:
        """With an empty title, the thread is named after its first message again."""
        with self._db.write() as connection:
            titles.rename(connection, catalog.find(connection, self._user_id, thread).key, title)
        return self.get(thread)

    def rate(self, thread: str, position: int, rating: str, comment: str | None = None) -> Feedback:
        """Rate the reply at `position` "up" or "down". That shares the exchange with administrators."""
        with self._db.write() as connection:
            key = catalog.find(connection, self._user_id, thread).key
            return feedback.give(self._db, connection, key, position, rating, comment)

    def unrate(self, thread: str, position: int) -> None:
        """Withdraw a rating, so that the exchange is no longer shared."""
        with self._db.write() as connection:
            key = catalog.find(connection, self._user_id, thread).key
            feedback.withdraw(connection, self._user_id, key, position)

    def feedback(self, thread: str) -> Ratings:
        with self._db.read() as connection:
            return feedback.on_thread(connection, catalog.find(connection, self._user_id, thread).key)

    def stop(self, thread: str) -> None:
        """Cancel the thread's running turn, in whichever process it runs."""
        self._leases.stop(self._find(thread).key)

    def delete(self, thread: str) -> Receipt:
        """Remove the thread from every place, waiting for running turns. Memories saved in it stay."""
        return self._eraser.delete_threads(self._user_id, [self._find(thread)])

    def forget(
        self,
        thread: str,
        position: int,
        preview: bool = False,
        depth: Depth = "statements",
        keep: Iterable[str] = (),
    ) -> Receipt:
        """Forget one message, its copies, and the memories saved from it. Otherwise as `memory.forget`."""
        return self._eraser.forgetting.forget_message(self._user_id, thread, position, preview, depth, keep)

    def memories_seen(self, thread: str, position: int) -> Memories:
        """Why did it say that? The memories that the turn of this reply was given, as they read then."""
        key = self._find(thread).key
        with self._db.read() as connection:
            ids = provenance.memories_seen(
                connection, self._user_id, key, checked_count(position, "position")
            )
        rows = self._eraser.memories.rows(self._user_id, schema.memories.c.id.in_(ids))
        return [to_memory(row) for row in rows]

    def _checkpoint(self, thread: str) -> checkpoints.Checkpoint:
        with self._db.read() as connection:
            return state.newest(connection, catalog.find(connection, self._user_id, thread))

    def _find(self, thread: str) -> ThreadRow:
        with self._db.read() as connection:
            return catalog.find(connection, self._user_id, thread)

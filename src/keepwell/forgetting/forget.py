"""A forget, from top to bottom: plan, remove the memory, scrub the threads, purge the file.

The memory goes in one transaction with a job that says what is still owed. The job goes last, so a crash at
any point is made good later.
"""

import logging
import time
from collections import Counter
from dataclasses import dataclass

from keepwell.errors import Busy, StorageError
from keepwell.forgetting import jobs
from keepwell.forgetting.planning import Plan, plan
from keepwell.forgetting.scrubbing import PATIENCE, Scrubber
from keepwell.forgetting.statements import FactMatcher
from keepwell.memory.repository import Memories
from keepwell.memory.rows import to_memory
from keepwell.records import Receipt
from keepwell.search.embedding import Embedder
from keepwell.storage import deletions, schema
from keepwell.storage.database import Database
from keepwell.threads.leases import Leases

log = logging.getLogger(__name__)

_PLACES = ("memories", "history", "messages", "tool_calls", "summaries", "checkpoints", "actions")


@dataclass(frozen=True)
class Forgetting:
    db: Database
    memories: Memories
    embedder: Embedder | None
    scrubber: Scrubber
    leases: Leases

    def forget(self, user_id: str, id_or_key: str, preview: bool = False) -> Receipt:
        planned = plan(self.memories, self.embedder, user_id, id_or_key)
        removed = Counter("history" if row.replaced_at else "memories" for row in planned.rows)
        if preview:
            return self._preview(user_id, planned.matcher, removed)
        self._remove_memories(user_id, planned)
        if lease := self.leases.current:
            # Scrubbing waits for every turn, this one too, so its runner finishes the job.
            lease.forgotten.extend(map(to_memory, planned.rows))
            return Receipt(removed=_by_place(removed), complete=False)
        return Receipt(removed=_by_place(removed + self.finish(user_id)))

    def _preview(self, user_id: str, matcher: FactMatcher, removed: Counter[str]) -> Receipt:
        sentences: dict[str, None] = {}

        def noting(text: str) -> str:
            if (scrubbed := matcher.scrub(text)) != text:
                sentences.update(dict.fromkeys(matcher.sentences(text)))
            return scrubbed

        removed += self.scrubber.preview(user_id, noting)
        return Receipt(removed=_by_place(removed), preview=True, sentences=list(sentences))

    def _remove_memories(self, user_id: str, planned: Plan) -> None:
        lineages = [row.lineage for row in planned.rows if not row.replaced_at]
        history = [row.id for row in planned.rows if row.lineage not in lineages]
        going = schema.memories.c.lineage.in_(lineages) | schema.memories.c.id.in_(history)
        with self.db.write() as connection:
            self.memories.remove(connection, user_id, going)
            jobs.add(connection, user_id, planned.facts)
            deletions.record(connection, user_id, "forget", memories=[row.id for row in planned.rows])

    def finish(self, user_id: str, patience: float = PATIENCE) -> Counter[str]:
        """Do what this user's jobs still owe."""
        with self.db.read() as connection:
            owed = jobs.owed(connection, user_id)
        removed = Counter[str]()
        if facts := [fact for job in owed for fact in job.facts]:
            matcher = FactMatcher(facts, self.memories.current_texts(user_id))
            removed = self.scrubber.scrub(user_id, lambda *_: matcher.scrub, patience)
            with self.db.write() as connection:
                jobs.set_scrubbed(connection, owed)
        self.purge()
        return removed

    def purge(self) -> None:
        with self.db.read() as connection:
            scrubbed = jobs.owed(connection, jobs.NOBODY)
        if scrubbed:
            self.db.purge()
            with self.db.write() as connection:
                jobs.remove(connection, scrubbed)

    def finish_all(self, patience: float, retry_failed: bool) -> None:
        """Make good what was interrupted. One user's failing job holds up nobody else's."""
        deadline = time.monotonic() + patience
        with self.db.read() as connection:
            users = {
                job.user_id for job in jobs.owed(connection) if retry_failed or job.failures < jobs.TRIES
            }
        for user_id in users:
            try:
                self.finish(user_id, deadline - time.monotonic())
            except Busy:
                continue
            except StorageError:
                raise  # The whole database is in trouble, not this job.
            except Exception as error:  # noqa: BLE001 - counted, and reported by `keepwell doctor`
                log.warning("A forget could not be finished: %s", type(error).__name__)
                with self.db.write() as connection:
                    jobs.count_failure(connection, user_id)


def _by_place(counts: Counter[str]) -> dict[str, int]:
    return {place: counts[place] for place in _PLACES}

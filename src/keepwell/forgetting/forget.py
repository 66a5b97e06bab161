"""A forget, from top to bottom: plan, preview, remove the memories, scrub the threads, purge the file.

The memories go in one transaction with a job that holds the plan. The job goes last, so a crash at any
point is made good later.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from sqlalchemy import Connection

from keepwell.approvals import privacy
from keepwell.errors import Busy, InvalidInput, NotFound, StorageError, suggest
from keepwell.forgetting import jobs, planning, purging, receipts, withholding
from keepwell.forgetting.caches import Caches
from keepwell.forgetting.choosing import ThreadScrub
from keepwell.forgetting.exposure import History
from keepwell.forgetting.matching.rules import Matcher
from keepwell.forgetting.plan import Plan
from keepwell.forgetting.planning import Target
from keepwell.forgetting.preview import Preview
from keepwell.forgetting.scrubbing import PATIENCE, Scrubber
from keepwell.limits import MEMORY
from keepwell.memory.repository import Memories
from keepwell.memory.rows import ROWS, to_memory
from keepwell.records import Depth, Receipt
from keepwell.search.embedding import Embedder
from keepwell.settings import Settings
from keepwell.storage import deletions, schema
from keepwell.storage.database import Database
from keepwell.storage.edits import Scrub
from keepwell.storage.rows import MemoryRow, fetch
from keepwell.storage.searchable import memory_text
from keepwell.text import checked_count, checked_text
from keepwell.threads import catalog, transcript
from keepwell.threads.leases import Leases

log = logging.getLogger(__name__)

_PLACES = ("memories", "history", "messages", "tool_calls", "summaries", "checkpoints", "actions")
_IN_A_TURN = {"threads": "The conversations are scrubbed as soon as this turn ends."}
_AT_ONCE = 5_000


@dataclass(frozen=True)
class Forgetting:
    db: Database
    settings: Settings
    memories: Memories
    embedder: Embedder | None
    scrubber: Scrubber
    leases: Leases
    caches: Caches

    def forget(
        self,
        user_id: str,
        id_or_key: str,
        preview: bool = False,
        depth: Depth = "statements",
        keep: Iterable[str] = (),
        alone: bool = False,
    ) -> Receipt:
        self.memories.require_access(user_id)
        with self.db.read() as connection:
            named = self.memories.find(connection, user_id, id_or_key)
        return self._forget(user_id, Target(memory=named, alone=alone), preview, depth, keep)

    def forget_wording(
        self, user_id: str, text: str, preview: bool, depth: Depth, keep: Iterable[str]
    ) -> Receipt:
        return self._forget(user_id, Target(wording=checked_text(text, "text", MEMORY)), preview, depth, keep)

    def forget_message(
        self, user_id: str, thread: str, position: int, preview: bool, depth: Depth, keep: Iterable[str]
    ) -> Receipt:
        with self.db.read() as connection:
            key = catalog.find(connection, user_id, thread).key
            found = transcript.read(connection, key, checked_count(position, "position"), 1)
        if not found:
            raise NotFound(f"The thread has no message at position {position}. Its first message is at 0.")
        return self._forget(user_id, Target(message=found[0]), preview, depth, keep)

    def _forget(
        self, user_id: str, target: Target, preview: bool, depth: Depth, keep: Iterable[str]
    ) -> Receipt:
        if depth not in get_args(Depth):
            raise InvalidInput(f"There is no depth {depth!r}. {suggest(str(depth), get_args(Depth))}")
        planned = self._planned(user_id, target, depth, _checked_keep(keep))
        draft, items = planned.draft, planned.items
        threads = draft.plan.threads.items()
        was_read = any(part.exposed_from is not None for _, part in threads) and draft.history.seen_by_turn
        similar = [to_memory(row) for row in draft.similar]
        out_of_reach = receipts.out_of_reach(self.db, user_id, bool(was_read), planned.sent)
        if preview:
            sentences = [item.text for item in items if item.kind in ("sentence", "turn") and item.text]
            return Receipt(
                removed=_by_place(planned.removed),
                preview=True,
                sentences=list(dict.fromkeys(sentences)),
                items=items,
                similar=similar,
                out_of_reach=out_of_reach,
            )
        removed = Counter({place: planned.removed[place] for place in ("memories", "history")})
        gone = [row for row in draft.history.memories if row.id in draft.memories]
        self.begin(user_id, draft.plan, gone, draft.history, draft.stating)
        if lease := self.leases.current:
            # Scrubbing waits for every turn, this one too, so its runner finishes the job.
            lease.forgotten.append([row.id for row in gone if not row.replaced_at])
            owed = _IN_A_TURN
        else:
            scrubbed, owed = self.finish(user_id)
            removed += scrubbed
        return Receipt(
            removed=_by_place(removed),
            complete=not owed,
            similar=similar,
            owed=owed,
            out_of_reach=out_of_reach,
        )

    def _planned(self, user_id: str, target: Target, depth: Depth, keep: list[str]) -> Preview:
        memories = self.memories.rows(user_id)
        with self.db.read() as connection:
            history = History.read(connection, user_id, memories)
        planned = Preview(planning.draft(history, target, depth, self.embedder), user_id)
        with self.db.read() as connection:
            planned.run(connection)
            planned.keep(connection, keep)
        return planned

    def begin(
        self, user_id: str, plan: Plan, gone: list[MemoryRow], history: History, stating: list[str]
    ) -> None:
        """The one transaction after which the forget cannot be lost."""
        table = schema.memories.c
        # By lineage, so that a version saved since the plan goes too.
        lineages = [row.lineage for row in gone if not row.replaced_at]
        ids = [row.id for row in gone]
        with self.db.write() as connection:
            for start in range(0, len(ids), _AT_ONCE):
                part = slice(start, start + _AT_ONCE)
                self.memories.remove(
                    connection, user_id, table.lineage.in_(lineages[part]) | table.id.in_(ids[part])
                )
            if plan.depth == "memory":
                withholding.withhold(connection, self.scrubber.indexes, user_id, plan, history)
                jobs.add(connection)
            else:
                jobs.add(connection, user_id, plan)
            logged = _without_text(plan, history)
            deletions.record(
                connection, user_id, "forget", depth=plan.depth, memories=ids, stating=stating, threads=logged
            )

    def finish(self, user_id: str, patience: float = PATIENCE) -> tuple[Counter[str], dict[str, str]]:
        """Do what this user's jobs still owe. Gives what was removed, and what is owed even now."""
        with self.db.read() as connection:
            owed = jobs.owed(connection, user_id)
        removed = Counter[str]()
        for job in owed:
            removed += self._scrub(user_id, jobs.plan_of(job), patience)
            with self.db.write() as connection:
                jobs.set_scrubbed(connection, job)
        self.caches.drop(user_id)
        return removed, self.purge()

    def _scrub(self, user_id: str, plan: Plan, patience: float) -> Counter[str]:
        self._wait_for_results(user_id, patience)
        current = ROWS.where(schema.memories.c.user_id == user_id, schema.memories.c.replaced_at.is_(None))
        with self.db.read() as connection:
            rows = fetch(connection, MemoryRow, current)
        others = [memory_text(row.text, row.key) for row in rows if row.id not in plan.kept_memories]
        matcher = Matcher(plan.facts, others, self.embedder, plan.topic)

        def scrub_for(connection: Connection, key: str) -> Scrub:
            return ThreadScrub(plan, matcher, key, transcript.read(connection, key)).scrub

        return self.scrubber.scrub(user_id, scrub_for, patience)

    def _wait_for_results(self, user_id: str, patience: float) -> None:
        """A tool that runs outside any turn may have read the fact, and repeat it in its result."""
        deadline = time.monotonic() + patience
        while True:
            with self.db.read() as connection:
                if not privacy.awaits_a_result(connection, user_id):
                    return
            if time.monotonic() >= deadline:
                raise Busy("An action is still running. Forgetting finishes by itself soon after that ends.")
            self.leases.wait_for_a_turn_of(user_id)

    def purge(self, quiet_since: datetime | None = None) -> dict[str, str]:
        return purging.purge(self.db, self.settings, quiet_since)

    def purge_deleted_rows(self) -> None:
        """For text that was deleted without a job, as when its retention ends."""
        with self.db.write() as connection:
            jobs.add(connection)
        self.purge()

    def finish_all(self, patience: float, retry_failed: bool) -> None:
        """Make good what was interrupted. One user's failing job holds up nobody else's."""
        deadline = time.monotonic() + patience
        with self.db.read() as connection:
            waiting = [job for job in jobs.owed(connection) if retry_failed or job.failures < jobs.TRIES]
        for user_id in {job.user_id for job in waiting} - {jobs.NOBODY}:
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


def _without_text(plan: Plan, history: History) -> dict[str, deletions.ThreadEntry]:
    entries = {}
    for key, part in plan.threads.items():
        if part.cuts or part.elsewhere or part.exposed_from is not None:
            rows = history.messages.get(key, [])
            spans = [
                (it.position, it.start, it.start + len(it.text), len(rows[it.position].text))
                for it in part.cuts
            ]
            entries[key] = deletions.ThreadEntry(
                spans=spans,
                elsewhere=bool(part.elsewhere),
                stated_from=part.stated_from,
                exposed_from=part.exposed_from,
                kept_turns=part.kept_turns,
            )
    return entries


def _checked_keep(keep: Iterable[str]) -> list[str]:
    """The preview's items will do in place of their ids."""
    given = [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else keep
    names = [getattr(each, "id", each) for each in given if each is not None]
    if not all(isinstance(name, str) for name in names):
        raise InvalidInput("'keep' must be a list of the ids or sentences that the preview gave.")
    return names


def _by_place(counts: Counter[str]) -> dict[str, int]:
    return dict.fromkeys(_PLACES, 0) | +counts

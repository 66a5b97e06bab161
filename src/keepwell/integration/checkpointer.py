"""A LangGraph checkpointer whose threads are their user's: listed, searched, forgotten from and erased."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_serializable_checkpoint_metadata,
)
from sqlalchemy import Connection

from keepwell import langgraph_internals as internals
from keepwell.errors import Busy, Cancelled, ConfigError, InvalidInput
from keepwell.forgetting.erasing import Eraser
from keepwell.integration.runs import Run, Runs, thread_in
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.storage.rows import ThreadRow
from keepwell.threads import catalog, graph_checkpoints
from keepwell.threads.graph_checkpoints import CheckpointRow, WriteRow
from keepwell.threads.leases import Leases


class Checkpointer(BaseCheckpointSaver[int]):
    def __init__(
        self,
        db: Database,
        settings: Settings,
        leases: Leases,
        runs: Runs,
        eraser: Eraser,
        after_run: Callable[[str], None],
    ) -> None:
        super().__init__()
        self.db = db
        self._settings = settings
        self._leases = leases
        self._runs = runs
        self._eraser = eraser
        self._after_run = after_run

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        self._runs.begin(config)
        place = {"checkpoint_ns": "", **config["configurable"], "thread_id": thread_in(config)}
        return next(self.list({"configurable": place}, limit=1), None)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """With no thread in `config`, it lists all of the user's."""
        user_id = self._runs.context(config or {}).user_id
        given = (config or {}).get("configurable", {})
        thread = None if given.get("thread_id") is None else str(given["thread_id"])
        before_id = get_checkpoint_id(before) if before else None
        which = (given.get("checkpoint_ns"), given.get("checkpoint_id"), before_id)
        with self.db.read() as connection:
            found = (
                self._tuple(connection, owner, row)
                for owner in catalog.external(connection, user_id, thread)
                for row in graph_checkpoints.read(connection, owner.key, *which, None if filter else limit)
            )
            wanted = (filter or {}).items()
            matching = (each for each in found if all(each.metadata.get(k) == v for k, v in wanted))
            return iter([*islice(matching, limit)])

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if internals.needs_whole_history(checkpoint, metadata):
            raise ConfigError(
                "Keepwell's checkpointer keeps a bounded history, from which a DeltaChannel or a "
                "TranscriptChannel cannot be rebuilt. Use a plain reducer, such as add_messages."
            )
        namespace, run = config["configurable"].get("checkpoint_ns", ""), self._runs.of(config)
        noted = get_serializable_checkpoint_metadata(config, metadata)
        data = self._dump({"checkpoint": checkpoint, "metadata": noted})
        is_last = not namespace and internals.is_last(checkpoint)
        with self._writing(config, run, ends=is_last) as (connection, thread):
            row = CheckpointRow(thread.key, namespace, checkpoint["id"], get_checkpoint_id(config), data)
            graph_checkpoints.add(self.db, connection, row, self._settings.threads.checkpoints)
            if not namespace and ("messages" in new_versions or is_last):
                self._runs.note(connection, thread, run, checkpoint["channel_values"].get("messages"))
        if run and is_last:
            self._follow_up(run)
        return _address(thread, namespace, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        given, run = config["configurable"], self._runs.of(config)
        task = (given.get("checkpoint_ns", ""), given["checkpoint_id"], task_id)
        values = [
            (*task, WRITES_IDX_MAP.get(channel, place), task_path, channel, self._dump([value]))
            for place, (channel, value) in enumerate(writes)
        ]
        stops = not task[0] and any(channel in internals.STOP_CHANNELS for channel, _ in writes)
        try:
            with self._writing(config, run, ends=stops) as (connection, thread):
                rows = [WriteRow(thread.key, *each) for each in values]
                graph_checkpoints.add_writes(self.db, connection, rows)
        except Cancelled:
            # Writes can arrive after the run's last checkpoint, which holds them already.
            if not (run and run.finished):
                raise

    def delete_thread(self, thread_id: str) -> None:
        """LangGraph names no user here, so the id must be that of one user's thread."""
        with self.db.read() as connection:
            threads = catalog.external(connection, None, str(thread_id))
        if len(threads) > 1:
            raise InvalidInput(
                f"Several users have a thread {thread_id!r}. Use assistant.user(id).threads.delete(thread)."
            )
        if threads:
            self._eraser.delete_threads(threads[0].user_id, threads)

    @contextmanager
    def _writing(
        self, config: RunnableConfig, run: Run | None, ends: bool
    ) -> Iterator[tuple[Connection, ThreadRow]]:
        """Outside a run, the caller is `update_state` or the like."""
        if run and ends:
            run.lease.ended.set()
        with self.db.write() as connection:
            if run:
                self._leases.renew(connection, run.lease)
            name = (
                (run.user_id, run.row.id) if run else (self._runs.context(config).user_id, thread_in(config))
            )
            thread = self._runs.lock_thread(connection, *name)
            catalog.touch(connection, thread.key)
            yield connection, thread

    def _follow_up(self, run: Run) -> None:
        run.finished = True
        if run.lease.forgotten:
            with suppress(Busy):  # Upkeep finishes it.
                self._eraser.forgetting.finish(run.user_id)
        self._after_run(run.user_id)

    def _tuple(self, connection: Connection, thread: ThreadRow, row: CheckpointRow) -> CheckpointTuple:
        held = self._load(row.data)
        writes = graph_checkpoints.writes_after(connection, row)
        return CheckpointTuple(
            _address(thread, row.namespace, row.id),
            held["checkpoint"],
            held["metadata"],
            _address(thread, row.namespace, row.parent_id) if row.parent_id else None,
            [(each.task_id, each.channel, self._load(each.data)[0]) for each in writes],
        )

    def _dump(self, value: object) -> bytes:
        return self.serde.dumps_typed(value)[1]

    def _load(self, data: bytes) -> Any:
        return self.serde.loads_typed(("msgpack", data))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for each in await asyncio.to_thread(self.list, config, **options):
            yield each

    async def aput(self, *args: Any, **options: Any) -> RunnableConfig:
        return await asyncio.to_thread(self.put, *args, **options)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)


def _address(thread: ThreadRow, namespace: str, checkpoint_id: str) -> RunnableConfig:
    """It names the user, so that a snapshot's config can be passed back as it is."""
    place = {"thread_id": thread.id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}
    return {"configurable": {**place, "user_id": thread.user_id}}

"""One run of a user's own graph: whom it is for, and its hold on its thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from sqlalchemy import Connection, func, select

from keepwell import langgraph_internals as internals
from keepwell.approvals import ledger
from keepwell.caller import Caller, context_of
from keepwell.context import Context, Seen
from keepwell.errors import ConfigError
from keepwell.integration.mirror import mirror
from keepwell.settings import Settings
from keepwell.storage import provenance
from keepwell.storage.database import Database
from keepwell.storage.rows import ThreadRow
from keepwell.storage.schema import actions, messages, now
from keepwell.threads import catalog
from keepwell.threads.leases import Leases, SharedLease

_MOVED_ON = "The user sent a new message before it ran."


@dataclass(kw_only=True, eq=False)
class Run(Caller):
    row: ThreadRow
    lease: SharedLease
    began: datetime = field(default_factory=now)
    # The user's message as of which `position` is exact.
    noted: str | None = None
    # Whether a model call has told `seen` what it was given, and what of that is stored, by position.
    watched: bool = False
    recorded: dict[int, Seen] = field(default_factory=dict)
    # Whether its last checkpoint is stored.
    finished: bool = False


class Runs:
    """The runs that use Keepwell's checkpointer, each known for as long as LangGraph holds on to it."""

    def __init__(self, db: Database, settings: Settings, leases: Leases, zone: tzinfo) -> None:
        self._db = db
        self._settings = settings
        self._leases = leases
        self._zone = zone
        self._runs = WeakValueDictionary[tuple[object, str], Run]()
        leases.of_graph = lambda: run.lease if (run := self.current()) else None

    def context(self, config: RunnableConfig) -> Context:
        runtime, given = internals.runtime_in(config), config.get("configurable", {})
        return context_of(runtime and runtime.context, given, self._settings.user_field, self._zone)

    def begin(self, config: RunnableConfig) -> None:
        """Called before a run reads its state, so that any forget from here on is noticed."""
        runtime = internals.runtime_in(config)
        if runtime is None or self.of(config):
            return
        context = self.context(config)
        with self._db.write() as connection:
            row = self.lock_thread(connection, context.user_id, thread_in(config))
            lease = self._leases.share(connection, row)
            asked = (messages.c.thread_key == row.key, messages.c.role == "user")
            position = connection.scalar(select(func.max(messages.c.position)).where(*asked))
        run = Run(context=context, thread=row.id, position=position, row=row, lease=lease)
        self._runs[internals.run_identity(runtime), row.id] = run
        internals.keep_for_the_run(runtime, run)

    def of(self, config: RunnableConfig) -> Run | None:
        runtime, thread = internals.runtime_in(config), config.get("configurable", {}).get("thread_id")
        return self._runs.get((internals.run_identity(runtime), str(thread))) if runtime else None

    def current(self) -> Run | None:
        """The run of the node that this code is in."""
        return self.of(internals.node_config())

    def caller(self, said: Sequence[BaseMessage] = ()) -> Caller:
        """Whom the running node works for. Give the state's messages if its position must be exact:
        checkpoints are stored in the background, or only at the end.
        """
        config = internals.node_config()
        if (run := self.of(config)) is None:
            return Caller(context=self.context(config))
        newest = next((each for each in reversed(said) if isinstance(each, HumanMessage)), None)
        if newest and (newest.id or newest.text) != run.noted and not internals.is_in_subgraph(config):
            with self._db.write() as connection:
                self.note(connection, self.lock_thread(connection, run.user_id, run.row.id), run, list(said))
            run.noted = newest.id or newest.text
        return run

    def place(self, said: Sequence[BaseMessage]) -> tuple[Caller, ThreadRow, int]:
        """Where an action belongs. With another checkpointer, the thread here holds only its actions."""
        if isinstance(caller := self.caller(said), Run):
            return caller, caller.row, caller.position or 0
        with self._db.write() as connection:
            row = self.lock_thread(connection, caller.user_id, thread_in(internals.node_config()))
        return caller, row, sum(isinstance(each, HumanMessage) for each in said)

    def note(self, connection: Connection, thread: ThreadRow, run: Run | None, said: Any) -> None:
        """Bring the transcript, the ledger and provenance up to these messages. `thread` is locked."""
        position = mirror(
            connection, thread, said, run.context.timezone if run and self._settings.memory.extract else None
        )
        if run is None or position is None:
            return
        if position >= thread.length:
            # Submitted and approved ones too: the graph has left the step that would have run them.
            left = (actions.c.status.in_(ledger.NOT_BEGUN), actions.c.created_at < run.began)
            for action in ledger.where(connection, actions.c.thread_key == thread.key, *left):
                ledger.move(connection, action, "expired", "expired", result=_MOVED_ON)
        run.position = position
        # A graph that recalls by itself leaves no record, so its replies count as having seen everything.
        if run.watched and run.recorded.get(position) != run.seen:
            seen = run.recorded[position] = Seen(set(run.seen.memories), set(run.seen.messages))
            provenance.record(connection, (thread.key, position), seen)

    def lock_thread(self, connection: Connection, user_id: str, thread: str) -> ThreadRow:
        return catalog.lock_or_create(self._db, connection, user_id, thread, private=False, external=True)


def thread_in(config: RunnableConfig) -> str:
    given: Mapping[str, Any] = config.get("configurable", {})
    if given.get("thread_id") is None:
        raise ConfigError('This needs a thread. Pass {"configurable": {"thread_id": ...}} as the config.')
    return str(given["thread_id"])

"""The facade: reads settings and wires the parts. LangChain is imported when a turn first needs it."""

import atexit
import inspect
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

from keepwell.api.actions import UserActions
from keepwell.api.admin import Admin
from keepwell.api.decisions import Decisions
from keepwell.api.memory import UserMemory
from keepwell.api.threads import UserThreads
from keepwell.api.user import User
from keepwell.approvals.gate import Gate
from keepwell.approvals.rules import check_against
from keepwell.context import Context, notices
from keepwell.documents.library import Documents
from keepwell.errors import ConfigError, InvalidInput, StorageError
from keepwell.forgetting import restoring
from keepwell.forgetting.caches import Caches
from keepwell.forgetting.erasing import Eraser
from keepwell.forgetting.forget import Forgetting
from keepwell.forgetting.scrubbing import Scrubber
from keepwell.forgetting.withholding import is_being_forgotten
from keepwell.importing import imported
from keepwell.memory.mentions.search import MentionSearch
from keepwell.memory.namespaces import refile_items
from keepwell.memory.policy.policy import PolicyFilter, load_policy
from keepwell.memory.recall import Recall
from keepwell.memory.repository import Memories
from keepwell.memory.safety.pinning import SafetyPins
from keepwell.memory.search import MemorySearch
from keepwell.memory.tidying import Tidying
from keepwell.models.choice import DEMO_NOTICE, model_name, resolve_model
from keepwell.records import Action
from keepwell.search.embedders.loading import load_embedder
from keepwell.settings import CONFIG_NAME, load_settings
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.text import checked_id
from keepwell.threads.indexing import MessageIndexer
from keepwell.threads.leases import Leases
from keepwell.threads.search import ConversationSearch
from keepwell.upkeep import Upkeep

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.store.base import BaseStore

    from keepwell.caller import Caller
    from keepwell.integration.checkpointer import Checkpointer
    from keepwell.integration.runs import Runs
    from keepwell.memory.extraction import Extractor
    from keepwell.turn.runner import Runner

log = logging.getLogger(__name__)


class Assistant:
    """One assistant for any number of users, safe to share between threads.

    Every setting of keepwell.toml is also a keyword, with tables as dicts; see docs/configuration.md.
    `on_pending` is called with each action that starts to wait for approval.
    """

    def __init__(
        self,
        *,
        model: "str | BaseChatModel | None" = None,
        home: str | os.PathLike[str] | None = None,
        tools: Sequence[Any] | None = None,
        middleware: "Sequence[AgentMiddleware[Any, Any, Any] | str]" = (),
        state_schema: type | None = None,
        on_pending: Callable[[Action], object] | str | None = None,
        _file: Path | None = None,
        **settings: Any,
    ) -> None:
        code = {"tools": tools, "middleware": list(middleware) or None, "on_pending": on_pending}
        self.settings = load_settings(_file, model=model, home=home, **code, **settings)
        self._model = resolve_model(self.settings.model)
        self.model_name = model_name(self._model)
        self._zone = _zone(self.settings.timezone, ConfigError) if self.settings.timezone else None
        self._state_schema = state_schema
        self._code_folder = _file.parent.absolute() if _file else None
        self._on_pending = self._imported(self.settings.on_pending, "function")
        if self._on_pending and (
            inspect.iscoroutinefunction(self._on_pending) or not callable(self._on_pending)
        ):
            raise ConfigError(
                "on_pending is called in the turn's own thread. Pass a plain function, not async."
            )
        if self.settings.context or self.settings.agent:
            self._search_code_folder()
        self._lock = threading.RLock()
        self._loaded: Runner | None = None
        self._local_tools: list[BaseTool] | None = None
        self._extractor: Extractor | None = None
        self._graph_runs: Runs | None = None
        self._has_other_agent = bool(self.settings.agent)
        self._closed = False
        self._wire()
        self._resources = ExitStack()
        atexit.register(self.close)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _wire(self) -> None:
        """Each feature is handed what it needs, and nothing else. None of this imports LangChain."""
        settings = self.settings
        embedder = load_embedder(settings.embedder)
        policy = PolicyFilter(load_policy(settings.policy), embedder)
        url = settings.database.get_secret_value() if settings.database else None
        db = self._db = Database(settings.home, url, settings.deletion_log)
        indexes = self._indexes = Indexes(db, embedder, settings.search)
        leases = self._leases = Leases(db, settings.threads.lease_seconds)
        memories = self._memories = Memories(db, indexes, policy, leases, partial(is_being_forgotten, leases))
        self._memory_search = MemorySearch(db, indexes)
        indexer = MessageIndexer(db, indexes, policy)
        self._conversations = ConversationSearch(db, indexes, indexer)
        wanted = not policy.limits_keys if settings.memory.mentions is None else settings.memory.mentions
        mentions = MentionSearch(db, indexes, indexer) if wanted else None
        self._recall = Recall(memories, self._memory_search, mentions, settings.memory)
        self._tidying = Tidying(memories, indexes)
        self._pins = None if "save_memory" in settings.disabled_tools else SafetyPins(memories, embedder)
        self._gate = Gate(db, settings)
        self._decisions = Decisions(self._gate, self._runner)
        caches = Caches(db, indexes, self._memory_search.cache)
        self._forgetting = Forgetting(
            db, settings, memories, embedder, Scrubber(db, indexes, leases), leases, caches
        )
        self._eraser = Eraser(db, indexes, leases, memories, self._forgetting, bool(settings.daily_tokens))
        self._upkeep = Upkeep(
            db=db,
            settings=settings,
            memories=memories,
            tidying=self._tidying,
            indexer=indexer,
            forgetting=self._forgetting,
            eraser=self._eraser,
            extractor=self._load_extractor,
            run_approved=self._run_approved,
        )
        self.docs = Documents(db, indexes, settings.search)
        self.admin = Admin(settings, db, indexes)

    def _open(self) -> None:
        restoring.catch_up(self._eraser)
        refile_items(self._db, self._indexes, self.settings.memory.namespace)
        if self.settings.tools:
            check_against(self.settings.approvals, {tool.name: tool for tool in self._load_tools()})
        try:
            # A process killed while it forgot holds its threads until the lease runs out.
            self._upkeep.sweep(patience=self.settings.threads.lease_seconds + 1)
        except StorageError as error:
            log.warning("Upkeep is put off: %s", error)
        if self.settings.memory.extract:
            self._upkeep.wake()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str] = CONFIG_NAME, **keywords: Any) -> Self:
        """Relative paths and `module:name` tools in the file start at its folder."""
        return cls(_file=Path(path), **keywords)

    def user(
        self, id: str, groups: Iterable[str] = (), timezone: str | tzinfo | None = None, **context: Any
    ) -> User:
        """`groups` opens restricted documents. Further keywords reach tools as `runtime.context.NAME`."""
        if clash := context.keys() & {"user_id", "extra"}:
            raise InvalidInput(f"The context already has {clash.pop()!r}. Use another keyword.")
        names = tuple(
            checked_id(group, "group") for group in ([groups] if isinstance(groups, str) else groups)
        )
        zone = _zone(timezone, InvalidInput) if timezone else self._zone or _local_zone()
        who = Context(checked_id(id, "user id"), names, zone, context)
        return User(
            who,
            UserMemory(who, self._memories, self._recall, self._tidying, self._forgetting),
            UserThreads(who, self._db, self._leases, self._conversations, self._eraser, self._upkeep),
            UserActions(who, self._gate),
            self._db,
            self._eraser,
            self._runner,
            self._decisions,
        )

    @property
    def store(self) -> "BaseStore":
        """Memories as a LangGraph store. A namespace names its user; see docs/own-agent.md."""
        return self._store(self._runs().current)

    @property
    def checkpointer(self) -> "BaseCheckpointSaver[int]":
        """For a graph of your own. Its threads are listed, searched, forgotten from and erased as any are."""
        return self._checkpointer()

    def memory_middleware(self) -> "AgentMiddleware[Any, Any, Any]":
        """Recall and the memory tools for your own `create_agent`. Its context must have a `user_id`."""
        from keepwell.integration.middleware import MemoryMiddleware

        tools = [tool for tool in self._memory_tools() if tool.name not in self.settings.disabled_tools]
        return MemoryMiddleware(self._recall, self._runs(), self._pins, tools)

    def middleware(self) -> "list[AgentMiddleware[Any, Any, Any]]":
        """Memory, then the approval gate, for your own `create_agent`. Put other middleware before them."""
        from keepwell.integration.gate import GateMiddleware

        self._has_other_agent = True
        own = [tool.name for tool in self._load_tools()]
        return [self.memory_middleware(), GateMiddleware(self._gate, self._runs(), self._on_pending, own)]

    @property
    def chat_model(self) -> "BaseChatModel":
        return self._load_runner().agent.model

    @property
    def tools(self) -> "list[BaseTool]":
        """Those of Keepwell's own turns. Any other agent can be given them too."""
        from keepwell.integration.middleware import for_any_graph

        return [for_any_graph(tool, self._runs()) for tool in self._load_runner().agent.tools.values()]

    def start(self) -> None:
        """Load the model, tools and embedder now rather than in the first turn, and begin upkeep."""
        self._runner()
        self._db.complete_log()
        self._indexes.check()
        self._indexes.warm()
        self._gate.outbox.wake()
        self._upkeep.wake()

    def upkeep(self) -> None:
        """Do now what is otherwise done in the background: expiry, retention, notices and extraction."""
        self._decisions.run_left_behind()
        self._upkeep.sweep(retry_failed=True)
        self._upkeep.purge_if_quiet()
        self._gate.outbox.send_due(retry_all=True)
        self._upkeep.index()
        self._upkeep.extract()
        self._tidying.compare_new()

    def reindex(self, progress: Callable[[int, int], None] | None = None) -> int:
        """Embed everything again after a change of embedder. Gives the number of texts."""
        return self._indexes.reindex(progress)

    def close(self) -> None:
        """Cancels running turns."""
        atexit.unregister(self.close)
        self._leases.close()
        self._upkeep.close()
        self._gate.outbox.close()
        self._closed = True
        self._resources.close()
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run_approved(self) -> None:
        """In the background, only a process that has loaded its tools for other reasons runs any."""
        if self._loaded:
            self._decisions.run_left_behind()

    def _runs(self) -> "Runs":
        from keepwell.integration.runs import Runs

        with self._lock:
            if self._graph_runs is None:
                zone = self._zone or _local_zone()
                self._graph_runs = Runs(self._db, self.settings, self._leases, zone)
            return self._graph_runs

    def _checkpointer(self) -> "Checkpointer":
        from keepwell.integration.checkpointer import Checkpointer

        return Checkpointer(
            self._db, self.settings, self._leases, self._runs(), self._eraser, self._upkeep.wake
        )

    def _store_for(self, caller: "Caller") -> "BaseStore":
        return self._store(lambda: caller)

    def _store(self, caller: "Callable[[], Caller | None]") -> "BaseStore":
        from keepwell.integration.store import MemoryStore

        labels = self.settings.memory.own_labels
        return MemoryStore(self._memories, self._memory_search, self._forgetting, labels, caller)

    def _memory_tools(self) -> "list[BaseTool]":
        from keepwell.forgetting.tool import forget_memory_tool
        from keepwell.memory.tools import memory_tools

        return [*memory_tools(self._memories, self._memory_search), forget_memory_tool(self._forgetting)]

    def _search_code_folder(self) -> None:
        if self._code_folder and str(self._code_folder) not in sys.path:
            sys.path.insert(0, str(self._code_folder))

    def _imported(self, spec: object, kind: str) -> Any:
        if isinstance(spec, str):
            self._search_code_folder()
        return imported(spec, kind)

    def _load_tools(self) -> "list[BaseTool]":
        from keepwell.documents.tools import search_docs_tool
        from keepwell.threads.tools import search_conversations_tool
        from keepwell.turn.graph import local_tools

        with self._lock:
            if self._local_tools is None:
                if self.settings.tools or any(each.user_headers for each in self.settings.mcp.values()):
                    self._search_code_folder()
                remembering = [*self._memory_tools(), search_conversations_tool(self._conversations)]
                self._local_tools = local_tools(self.settings, search_docs_tool(self.docs), remembering)
            return self._local_tools

    def _runner(self) -> "Runner":
        runner = self._load_runner()
        if runner.agent.misnamed and not self._has_other_agent:
            raise ConfigError(runner.agent.misnamed)
        return runner

    def _load_runner(self) -> "Runner":
        with self._lock:
            if self._closed:
                raise InvalidInput("This assistant is closed. Open a new one.")
            if self._loaded is None:
                self._loaded = self._build_runner()
                if self.model_name == "demo":
                    notices.warning(DEMO_NOTICE)
            return self._loaded

    def _build_runner(self) -> "Runner":
        from keepwell.turn.detached import DetachedRunner
        from keepwell.turn.graph import build_agent
        from keepwell.turn.runner import Runner
        from keepwell.turn.transactions import Transactions

        db, settings, gate = self._db, self.settings, self._gate
        named = [self._imported(each, "middleware") for each in settings.middleware]
        middleware = [each for part in named for each in (part if isinstance(part, list | tuple) else [part])]
        given = (self._model, self._load_tools(), middleware, self._state_schema)
        _ = gate.contexts.hook  # A wrong one is reported at start-up.
        agent = build_agent(settings, gate, self._recall, *given, self._resources)
        return Runner(
            agent=agent,
            gate=gate,
            detached=DetachedRunner(gate, self._leases, agent.tools, middleware, self._store_for),
            db=db,
            leases=self._leases,
            transactions=Transactions(db, settings, self._leases, gate, self._recall),
            forgetting=self._forgetting,
            pins=self._pins,
            store_for=self._store_for,
            on_pending=self._on_pending,
            after_turn=self._upkeep.wake,
        )

    def _load_extractor(self) -> "Extractor":
        from keepwell.memory.extraction import Extractor
        from keepwell.models.chat import load_helper

        if self._extractor is None:
            model = load_helper(self.settings.memory.extraction_model or self._model, self.settings)
            save_memory, mask = self._memory_tools()[0], self._runner().agent.guards.mask
            self._extractor = Extractor(
                self._db, self._memories, self._memory_search, model, save_memory, mask
            )
        return self._extractor


def _zone(zone: str | tzinfo, error: type[Exception]) -> tzinfo:
    try:
        return zone if isinstance(zone, tzinfo) else ZoneInfo(zone)
    except (KeyError, ValueError, OSError, TypeError):
        raise error(f"There is no time zone {zone!r}. Use a name such as 'Europe/Lisbon'.") from None


def _local_zone() -> tzinfo:
    from tzlocal import get_localzone

    try:
        return get_localzone()
    except (KeyError, ValueError, OSError):
        return UTC

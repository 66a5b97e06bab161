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

from keepwell.api.admin import Admin
from keepwell.api.user import User
from keepwell.context import Context, notices
from keepwell.errors import ConfigError, InvalidInput, StorageError
from keepwell.forgetting.forget import forget
from keepwell.memory.namespaces import refile_items
from keepwell.models.choice import DEMO_NOTICE, model_name, resolve_model
from keepwell.records import Action
from keepwell.settings import CONFIG_NAME, load_settings
from keepwell.text import checked_id
from keepwell.turn.parts import Parts
from keepwell.upkeep import Upkeep

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool
    from langgraph.store.base import BaseStore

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
        middleware: "Sequence[AgentMiddleware[Any, Any, Any]]" = (),
        state_schema: type | None = None,
        on_pending: Callable[[Action], object] | None = None,
        _file: Path | None = None,
        **settings: Any,
    ) -> None:
        self.settings = load_settings(_file, model=model, home=home, tools=tools, **settings)
        self._model = resolve_model(self.settings.model)
        self.model_name = model_name(self._model)
        self._zone = _zone(self.settings.timezone, ConfigError) if self.settings.timezone else None
        if inspect.iscoroutinefunction(on_pending):
            raise ConfigError(
                "on_pending is called in the turn's own thread. Pass a plain function, not async."
            )
        self._middleware, self._state_schema, self._on_pending = middleware, state_schema, on_pending
        self._tools_folder = _file.parent.absolute() if _file else None
        self._lock = threading.RLock()
        self._loaded: Runner | None = None
        self._local_tools: list[BaseTool] | None = None
        self._extractor: Extractor | None = None
        self._closed = False
        self._parts = Parts(self.settings)
        self.docs = self._parts.documents
        self.admin = Admin(self.settings, self._parts.db, self._parts.indexes)
        self._upkeep = Upkeep(self._parts, self._load_extractor)
        self._resources = ExitStack()
        atexit.register(self.close)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        refile_items(self._parts.db, self._parts.indexes, self.settings.memory.namespace)
        if self.settings.tools:
            self._load_tools()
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
        return User(
            self._parts,
            self._runner,
            self._upkeep.wake,
            Context(checked_id(id, "user id"), names, zone, context),
        )

    @property
    def store(self) -> "BaseStore":
        """Memories as a LangGraph store. A namespace names its user; see docs/own-agent.md."""
        from keepwell.integration.store import MemoryStore

        return MemoryStore(self._parts.memories, self._parts.memory_search, partial(forget, self._parts))

    def memory_middleware(self) -> "AgentMiddleware[Any, Any, Any]":
        """Recall and the memory tools for your own `create_agent`. Its context must have a `user_id`."""
        from keepwell.integration.middleware import MemoryMiddleware
        from keepwell.memory.tools import memory_tools

        parts = self._parts
        return MemoryMiddleware(
            parts.recall, memory_tools(parts.memories, parts.memory_search, partial(forget, parts))
        )

    @property
    def chat_model(self) -> "BaseChatModel":
        return self._runner().agent.model

    @property
    def tools(self) -> "list[BaseTool]":
        return list(self._runner().agent.tools.values())

    def start(self) -> None:
        """Load the model, tools and embedder now rather than in the first turn, and begin upkeep."""
        self._runner()
        self._parts.indexes.check()
        self._upkeep.wake()

    def upkeep(self) -> None:
        """Do now what is otherwise done in the background: expiry, retention and extraction."""
        self._upkeep.sweep()
        self._upkeep.extract()

    def reindex(self, progress: Callable[[int, int], None] | None = None) -> int:
        """Embed everything again after a change of embedder. Gives the number of texts."""
        return self._parts.indexes.reindex(progress)

    def close(self) -> None:
        """Cancels running turns."""
        atexit.unregister(self.close)
        self._parts.leases.close()
        self._upkeep.close()
        self._closed = True
        self._resources.close()
        self._parts.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _load_tools(self) -> "list[BaseTool]":
        from keepwell.turn.graph import local_tools

        with self._lock:
            if self._local_tools is None:
                if self._tools_folder and self.settings.tools and str(self._tools_folder) not in sys.path:
                    sys.path.insert(0, str(self._tools_folder))
                self._local_tools = local_tools(self._parts)
            return self._local_tools

    def _runner(self) -> "Runner":
        with self._lock:
            if self._closed:
                raise InvalidInput("This assistant is closed. Open a new one.")
            if self._loaded is None:
                from keepwell.turn.graph import build_agent
                from keepwell.turn.runner import Runner

                tools = self._load_tools()
                agent = build_agent(
                    self._parts, self._model, tools, self._middleware, self._state_schema, self._resources
                )
                self._loaded = Runner(
                    self._parts, agent, self.model_name, self._on_pending, self._upkeep.wake
                )
                if self.model_name == "demo":
                    notices.warning(DEMO_NOTICE)
            return self._loaded

    def _load_extractor(self) -> "Extractor":
        from keepwell.memory.extraction import Extractor
        from keepwell.models.chat import load_chat_model

        if self._extractor is None:
            chosen = self.settings.memory.extraction_model
            model = load_chat_model(chosen, self.settings.provider) if chosen else self.chat_model
            self._extractor = Extractor(self._parts, model, self.memory_middleware().tools[0])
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

"""Every part of LangGraph that Keepwell relies on and LangGraph does not promise to keep.

Each has a test, so that an upgrade fails there first. Importing this module does not import LangGraph.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.graph.state import CompiledStateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.runtime import Runtime
    from langgraph.store.base import BaseStore

Graph: TypeAlias = "CompiledStateGraph[Any, Any, Any, Any]"

# The channels of a checkpoint that hold messages: the state, tool calls not yet run, and the input.
MESSAGE_CHANNELS = ("messages", "__pregel_tasks", "__start__")
# How the names begin of the channels that only say which node runs next.
ROUTING_CHANNELS = ("branch:", "join:", "jump_to")
INTERRUPT_CHANNEL = "__interrupt__"
# The writes that say how a task stopped, rather than what it gave.
CONTROL_CHANNELS = frozenset({INTERRUPT_CHANNEL, "__error__", "__resume__", "__scheduled__"})
STOP_CHANNELS = (INTERRUPT_CHANNEL, "__error__")
# The channels that start a task.
_TRIGGERS = ("branch:to:", "join:", "__start__", "__pregel_tasks")
# `create_agent`'s node that calls the model, and the state update that goes there again.
MODEL_NODE = "model"
ASK_MODEL_AGAIN = {"jump_to": MODEL_NODE}


class AsksForTokens:
    """A model streams if one of its callback handlers has these two methods."""

    def tap_output_iter(self, run_id: object, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter


def is_stock_hook(hook: Any) -> bool:
    """Whether a middleware's hook is LangChain's own, and not a user's function that a decorator wrapped."""
    wraps_users = "<locals>" in hook.__qualname__ and not hook.__qualname__.startswith("dynamic_prompt.")
    return hook.__module__.startswith("langchain.") and not wraps_users


def leave_parent_graph() -> None:
    """A graph that is run from inside another would otherwise become its subgraph."""
    from langchain_core.runnables.config import var_child_runnable_config

    var_child_runnable_config.set(None)


def with_persistence(graph: Graph, checkpointer: "BaseCheckpointSaver[Any]", store: "BaseStore") -> Graph:
    """A shallow copy, because compiling again costs more than a turn."""
    graph = copy(graph)
    graph.checkpointer, graph.store = checkpointer, store
    return graph


def with_stream_writer(config: "RunnableConfig", write: Callable[[Any], None]) -> "RunnableConfig":
    """Hands over what nodes write, as a parent graph would. `stream_mode="custom"` costs one more thread."""
    from langgraph.pregel.protocol import StreamProtocol
    from langgraph.runtime import Runtime

    parent = {
        "__pregel_stream": StreamProtocol(lambda _: None, set()),
        "__pregel_runtime": Runtime(stream_writer=write),
    }
    return {**config, "configurable": {**config["configurable"], **parent}}


def state_keys(graph: Graph) -> set[str]:
    return set(graph.channels)


def let_last_write_win(graph: Graph) -> None:
    """LangGraph refuses two writes to a key in one step, but by then both tools have done their work."""
    from langgraph.channels import LastValue

    class LastWins(LastValue[Any]):
        def update(self, values: Sequence[Any]) -> bool:
            return super().update(values[-1:])

    for key, channel in graph.channels.items():
        if type(channel) is LastValue:
            graph.channels[key] = LastWins(channel.typ, key)


def is_custom_state(channel: str) -> bool:
    return channel not in ("messages", "jump_to") and not channel.startswith(("__", *_TRIGGERS))


def is_last(checkpoint: Mapping[str, Any]) -> bool:
    """Whether the step that led to this checkpoint started no further task."""
    return not any(name.startswith(_TRIGGERS) for name in checkpoint.get("updated_channels") or ())


def needs_whole_history(checkpoint: Mapping[str, Any], metadata: Mapping[str, Any]) -> bool:
    """Whether a channel stores only its changes."""
    kinds = {type(value).__name__ for value in checkpoint["channel_values"].values()}
    return "counters_since_delta_snapshot" in metadata or "_TranscriptWrite" in kinds


def node_config() -> "RunnableConfig":
    """The config of the node that this code runs in, or an empty one."""
    from langchain_core.runnables.config import var_child_runnable_config

    return var_child_runnable_config.get() or {}


def runtime_in(config: "RunnableConfig") -> "Runtime[Any] | None":
    """A run gives its checkpointer the same runtime as its nodes. `get_state` gives none."""
    return config.get("configurable", {}).get("__pregel_runtime")


def checkpointer_in(config: "RunnableConfig") -> object:
    return config.get("configurable", {}).get("__pregel_checkpointer")


def run_identity(runtime: "Runtime[Any]") -> object:
    """One object that a run shares with its subgraphs, and with no other run."""
    return runtime.control


def keep_for_the_run(runtime: "Runtime[Any]", value: object) -> None:
    """Each run makes a function for its stream. No other part of its runtime takes an attribute."""
    vars(runtime.stream_writer)["keepwell"] = value


def is_in_subgraph(config: "RunnableConfig") -> bool:
    """For the config of a node."""
    return "|" in config["configurable"].get("checkpoint_ns", "")


def tool_nodes(graph: Graph) -> "list[ToolNode]":
    """Those of its subgraphs too."""
    from langgraph.prebuilt import ToolNode

    graphs: list[Any] = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
    return [node.bound for each in graphs for node in each.nodes.values() if isinstance(node.bound, ToolNode)]


def runs_the_tool(handler: object) -> bool:
    """Whether a tool wrapper's handler is `ToolNode`'s own, with no further middleware in between."""
    return getattr(handler, "__qualname__", "").startswith("ToolNode.")

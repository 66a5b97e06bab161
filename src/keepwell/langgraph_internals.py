"""Every part of LangGraph that Keepwell relies on and LangGraph does not promise to keep.

Each has a test, so that an upgrade fails there first. Importing this module does not import LangGraph.
"""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.graph.state import CompiledStateGraph
    from langgraph.store.base import BaseStore

Graph: TypeAlias = "CompiledStateGraph[Any, Any, Any, Any]"

# The channels of a checkpoint that hold messages: the state, tool calls not yet run, and the input.
MESSAGE_CHANNELS = ("messages", "__pregel_tasks", "__start__")
INTERRUPT_CHANNEL = "__interrupt__"
# The writes that say how a task stopped, rather than what it gave.
CONTROL_CHANNELS = frozenset({INTERRUPT_CHANNEL, "__error__", "__resume__", "__scheduled__"})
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

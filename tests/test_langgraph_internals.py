"""One test for each private part of LangGraph that is relied on."""

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import ExtendedModelResponse, wrap_model_call
from langchain_core.runnables import RunnableLambda, ensure_config
from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from keepwell import langgraph_internals as internals
from keepwell.testing import ScriptedModel, call

THREAD = {"configurable": {"thread_id": "t"}}


class Notes(AgentState):
    note: str


def pause() -> None:
    """Pause."""
    interrupt(None)


def test_control_channels():
    assert set(WRITES_IDX_MAP) == internals.CONTROL_CHANNELS


def test_with_persistence_message_channels_and_interrupt_channel():
    graph, saver = create_agent(ScriptedModel([call("pause")]), [pause]), InMemorySaver()
    internals.with_persistence(graph, saver, InMemoryStore()).invoke({"messages": ["Go"]}, THREAD)
    assert graph.checkpointer is None
    assert [channel for _, channel, _ in saver.get_tuple(THREAD).pending_writes] == [
        internals.INTERRUPT_CHANNEL
    ]
    filled = {
        name
        for each in saver.list(THREAD)
        for name, value in each.checkpoint["channel_values"].items()
        if value
    }
    assert filled == set(internals.MESSAGE_CHANNELS)


def test_model_node_and_ask_model_again():
    @wrap_model_call
    def twice(request, handler):
        again = Command(update=internals.ASK_MODEL_AGAIN) if len(request.messages) == 1 else None
        return ExtendedModelResponse(handler(request), again)

    graph = create_agent(ScriptedModel(["One", "Two"]), [pause], middleware=[twice])
    steps = [name for step in graph.stream({"messages": ["Go"]}, stream_mode="updates") for name in step]
    assert steps == [internals.MODEL_NODE] * 2


def test_leave_parent_graph():
    def inner(_):
        inherited = ensure_config()["configurable"]
        internals.leave_parent_graph()
        return inherited["thread_id"], ensure_config()["configurable"]

    assert RunnableLambda(inner).invoke(None, THREAD) == ("t", {})


def test_state_keys_and_let_last_write_win():
    graph = create_agent(ScriptedModel([]), state_schema=Notes)
    assert {"messages", "note"} <= internals.state_keys(graph)
    internals.let_last_write_win(graph)
    channel = graph.channels["note"].copy()
    channel.update(["tea", "jam"])
    assert channel.get() == "jam"

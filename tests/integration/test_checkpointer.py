import asyncio
import gc
import json
import operator
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from sqlalchemy import func, select

from keepwell import Cancelled, ConfigError, InvalidInput, read_only
from keepwell.integration.checkpointer import Checkpointer
from keepwell.storage import schema
from keepwell.testing import ScriptedModel, call
from tests.support.checks import places_holding, text_of

SAM = {"configurable": {"thread_id": "t", "user_id": "sam"}}
LENA = {"configurable": {"thread_id": "t", "user_id": "lena"}}
FACT = "My ferret is called Zorblat."


def say(text):
    return {"messages": [("user", text)]}


def graph_of(state, *nodes, **options):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(**options)


def count(assistant, table):
    with assistant._db.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


class ForSam(Checkpointer):
    """The suite names no user."""

    def list(self, config, **options):
        return super().list(self._named(config), **options)

    def _writing(self, config, run, ends):
        return super()._writing(self._named(config), run, ends)

    def _named(self, config):
        return {"configurable": {**config["configurable"], "user_id": "sam"}}


def test_it_passes_langgraphs_conformance_suite(open_on_both):
    saver = open_on_both().checkpointer
    saver.__class__ = ForSam

    @checkpointer_test(name="keepwell")
    async def registered():
        yield saver

    results = {
        name: each for name, each in asyncio.run(validate(registered)).results.items() if each.detected
    }
    assert set(results) == {"put", "put_writes", "get_tuple", "list", "delete_thread"}
    assert [failure for each in results.values() for failure in each.failures] == []
    assert all(each.tests_passed for each in results.values())


def test_a_thread_is_its_users_and_is_listed_searched_exported_and_erased(open_on_both):
    def weigh(animal: str) -> str:
        """Weigh it."""
        return "900 grams"

    assistant = open_on_both()
    model = ScriptedModel([call("weigh", animal="ferret"), "A fine name.", "Yes.", "Hello."])
    agent = create_agent(model, [weigh], checkpointer=assistant.checkpointer)
    agent.invoke(say(FACT), {"configurable": {"thread_id": "t"}}, context={"user_id": "sam"})
    asyncio.run(agent.ainvoke(say("Is it?"), SAM, durability="exit"))
    agent.invoke(say("Hello"), LENA)
    assert "Zorblat" in text_of(model.requests[2]) and "Zorblat" not in text_of(model.requests[3])

    sam = assistant.user("sam")
    assert [(each.id, each.title, each.busy) for each in sam.threads.list()] == [("t", FACT, False)]
    said = sam.threads.messages("t")
    assert [each.text for each in said] == [FACT, "A fine name.", "Is it?", "Yes."]
    assert [(each.name, each.result) for each in said[0].tool_calls] == [("weigh", "900 grams")]
    assert len(sam.threads.window("t").messages) == 6
    assert sam.threads.search("ferret")[0].thread == "t" and "Zorblat" in json.dumps(sam.export())
    with pytest.raises(InvalidInput, match="agent of your own"):
        sam.send("Hello", thread="t")
    with pytest.raises(InvalidInput, match="Several users"):
        assistant.checkpointer.delete_thread("t")
    with pytest.raises(ConfigError, match="user_id"):
        agent.get_state({"configurable": {"thread_id": "t"}})

    assert sam.erase().removed["checkpoints"] > 1
    assert places_holding(assistant, "Zorblat") == [] and agent.get_state(SAM).values == {}
    assert len(agent.get_state(LENA).values["messages"]) == 2


class Notes(MessagesState):
    notes: Annotated[list[str], operator.add]


def test_a_forget_reaches_old_checkpoints_subgraphs_writes_and_interrupts(open_on_both):
    def note(state):
        return {"notes": [state["messages"][-1].text, "Bring a coat."]}

    def ask(state):
        return {"messages": [("ai", interrupt(state["notes"][0]))]}

    def nested(state):
        return graph_of(Notes, note, ask).invoke(state)

    assistant = open_on_both()
    graph = graph_of(Notes, nested, checkpointer=assistant.checkpointer)
    graph.invoke(say(FACT), SAM | {"metadata": {"subject": FACT}})
    memory = assistant.user("sam").memory
    assert memory.forget(memory.save(FACT).id).removed["checkpoints"] > 3
    assert places_holding(assistant, "Zorblat") == []
    assert graph.invoke(Command(resume="Done."), SAM)["notes"] == ["[forgotten]", "Bring a coat."]


@pytest.mark.parametrize(
    ("deletion", "durability", "reply"),
    [
        ("forget", "async", f"You said: {FACT}"),
        ("forget", "exit", call("keep", fact=FACT)),
        ("erase", "exit", f"You said: {FACT}"),
        ("erase", "async", call("keep", fact=FACT)),
    ],
)
def test_a_graph_that_was_running_cannot_write_the_text_back(open_on_both, durability, deletion, reply):
    began, deleted = threading.Event(), threading.Event()

    def slow(_):
        began.set()
        assert deleted.wait(60)
        return reply

    def keep(fact: str) -> str:
        """Save it."""
        return assistant.user("sam").memory.save(fact).id

    assistant = open_on_both(threads={"lease_seconds": 0.2})
    agent = create_agent(ScriptedModel([slow, "Hello."]), [keep], checkpointer=assistant.checkpointer)
    sam = open_on_both().user("sam")
    saved = sam.memory.save(FACT)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.invoke, say(FACT), SAM, durability=durability)
        assert began.wait(60)
        sam.erase() if deletion == "erase" else sam.memory.forget(saved.id)
        deleted.set()
        with pytest.raises(Cancelled, match="forgotten or deleted"):
            running.result()
    assert places_holding(assistant, "Zorblat") == []


def test_a_forget_inside_a_run_is_finished_when_the_run_ends(open_on_both):
    def drop() -> str:
        """Forget it."""
        return str(memory.forget(saved.id).complete)

    assistant = open_on_both()
    memory = assistant.user("sam").memory
    saved = memory.save(FACT)
    model = ScriptedModel(["Noted.", call("drop"), "I no longer know that your ferret is called Zorblat."])
    agent = create_agent(model, [drop], checkpointer=assistant.checkpointer)
    agent.invoke(say(FACT), SAM)
    agent.invoke(say("Forget that."), SAM)
    assert places_holding(assistant, "Zorblat") == []


def test_history_is_bounded_and_can_be_replayed(open_on_both):
    class Count(TypedDict):
        total: int

    def add(state):
        return {"total": state.get("total", 0) + 1}

    def nested(state):
        return graph_of(Count, add).invoke(state)

    assistant = open_on_both(threads={"checkpoints": 5})
    graph = graph_of(Count, nested, checkpointer=assistant.checkpointer)
    for _ in range(8):
        graph.invoke({}, SAM)
    history = list(graph.get_state_history(SAM))
    assert len(history) == 5
    assert count(assistant, schema.graph_checkpoints) + count(assistant, schema.graph_writes) < 25
    assert graph.invoke(None, history[4].config) == {"total": 7}
    graph.update_state(SAM, {"total": 70})
    assert assistant.user("sam").threads.state("t") == {"total": 70}
    gc.collect()
    assert not assistant._runs()._runs


def test_a_channel_that_needs_its_whole_history_is_refused(open_assistant):
    class Log(TypedDict):
        lines: Annotated[list, DeltaChannel(lambda held, writes: [*held, *writes])]

    def write(state):
        return {"lines": "one"}

    with pytest.raises(ConfigError, match="DeltaChannel"):
        graph_of(Log, write, checkpointer=open_assistant().checkpointer).invoke({"lines": "zero"}, SAM)


def test_custom_state_that_a_tool_wrote_in_keepwells_own_turn_is_read_back(open_assistant):
    class Basket(AgentState):
        basket: list[str]

    def pick(item: str, runtime: ToolRuntime) -> Command:
        """Pick an item."""
        answer = ToolMessage("Picked.", tool_call_id=runtime.tool_call_id)
        return Command(update={"basket": [item], "messages": [answer]})

    model = ScriptedModel([call("pick", item="tent"), "Done."])
    sam = open_assistant(model=model, tools=[read_only(pick)], state_schema=Basket).user("sam")
    thread = sam.send("A tent, please.").thread
    assert sam.threads.state(thread) == sam.export()["threads"][0]["state"] == {"basket": ["tent"]}

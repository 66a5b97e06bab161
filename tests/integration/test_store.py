import asyncio
import json
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langmem import create_manage_memory_tool, create_search_memory_tool

from keepwell import ConfigError, InvalidInput, Refused, read_only
from keepwell.testing import ScriptedModel, call
from tests.support.checks import places_holding, text_of

SAM = "sam@example.com"


@pytest.fixture
def assistant(open_on_both):
    return open_on_both()


def texts(assistant, user=SAM):
    return [each.text for each in assistant.user(user).memory.list()]


def test_items_round_trip_and_their_keys_are_only_ids(assistant):
    store, value = assistant.store, {"colour": "dark", "sizes": [1, 2]}
    store.put(("prefs", SAM), "theme", {"colour": "light"})
    store.put(("prefs", SAM), "theme", value)
    store.put(("other", SAM), "theme", value)
    assert store.get(("prefs", SAM), "theme").value == value and store.get(("prefs", "lena"), "theme") is None
    assert [(each.key, each.pinned) for each in assistant.user(SAM).memory.list()] == [(None, False)] * 2
    assert store.list_namespaces(suffix=(SAM,)) == [("other", SAM), ("prefs", SAM)]
    assert store.list_namespaces(prefix=("prefs",), max_depth=1) == [("prefs",)]
    store.delete(("other", SAM), "theme")
    assert [item.namespace for item in store.search(())] == [("prefs", SAM)]


@pytest.mark.parametrize("query", [None, "note"])
def test_paging_and_filters_reach_everything(open_assistant, query):
    assistant = open_assistant()
    item = lambda number: {"namespace": ["notes", SAM], "key": str(number), "value": {"n": number}}  # noqa: E731
    assistant.user(SAM).memory.load({"text": f"note {number}", "item": item(number)} for number in range(450))
    pages = [
        assistant.store.search(("notes", SAM), query=query, limit=200, offset=at) for at in (0, 200, 400)
    ]
    assert sorted(each.value["n"] for page in pages for each in page) == list(range(450))
    found = assistant.store.search(("notes",), query=query, filter={"n": {"$gte": 447, "$ne": 448}})
    assert {each.key for each in found} == {"447", "449"}


def test_the_policy_screens_every_part_of_a_value(assistant):
    for value in (
        {"content": "My password is hunter2!x"},
        {"content": "Hello", "card": "4111 1111 1111 1111"},
    ):
        with pytest.raises(Refused):
            asyncio.run(assistant.store.aput(("notes", SAM), "k", value))
    for namespace, value in ((("notes",), {}), (("notes", SAM), "text"), (("notes", SAM), {"x": object()})):
        with pytest.raises(InvalidInput):
            assistant.store.put(namespace, "k", value)
    assert texts(assistant) == []


def test_langmem_creates_finds_updates_and_forgets(assistant):
    options = {"namespace": ("memories", "{user_id}"), "store": assistant.store}
    manage, search = create_manage_memory_tool(**options), create_search_memory_tool(**options)
    config = {"configurable": {"user_id": SAM}}
    assistant.user(SAM).memory.save("Owns a kayak")
    manage.invoke({"content": "Prefers email"}, config)
    assert texts(assistant) == ["Owns a kayak", "Prefers email"]

    def key_of(query):
        return json.loads(asyncio.run(search.ainvoke({"query": query}, config)))[0]["key"]

    asyncio.run(
        manage.ainvoke({"action": "update", "id": key_of("email"), "content": "Prefers post"}, config)
    )
    manage.invoke({"action": "delete", "id": key_of("kayak")}, config)
    assert texts(assistant) == ["Prefers post"] and places_holding(assistant, "kayak") == []
    assert json.loads(search.invoke({"query": "post"}, {"configurable": {"user_id": "lena"}})) == []


def test_inside_a_turn_a_tool_reaches_only_its_own_user(open_on_both):
    def touch(whose: str, runtime: ToolRuntime) -> str:
        """Write and list."""
        runtime.store.put(("preferences", whose), "seat", {"content": "Prefers the aisle"})
        return str([item.namespace[1] for item in runtime.store.search(("preferences",))])

    model = ScriptedModel([call("touch", whose="lena"), call("touch", whose=SAM), "ok"])
    assistant = open_on_both(model=model, tools=[read_only(touch)])
    assistant.user("lena").memory.save("Rows")
    theirs, own = assistant.user(SAM).send("Go").tool_calls
    assert theirs.failed and own.result == str([SAM])
    assert (texts(assistant), texts(assistant, "lena")) == (["Prefers the aisle"], ["Rows"])


@dataclass
class Customer:
    user_id: str


def test_the_middleware_gives_an_agent_of_ones_own_recall_and_tools(assistant):
    model = ScriptedModel([call("save_memory", fact="Prefers email"), "ok", "ok", "ok"])
    agent = create_agent(model, middleware=[assistant.memory_middleware()], context_schema=Customer)
    hello = {"messages": [("user", "Hello")]}
    agent.invoke(hello, context=Customer(SAM))
    state = asyncio.run(agent.ainvoke(hello, context=Customer(SAM)))
    assert "Prefers email" in text_of(model.requests[-1]) and "email" not in text_of(state["messages"])
    agent.invoke(hello, {"configurable": {"user_id": "lena"}})
    assert "email" not in text_of(model.requests[-1])
    with pytest.raises(ConfigError, match="user_id"):
        agent.invoke(hello)
    with pytest.raises(ConfigError, match="different users"):
        agent.invoke(hello, {"configurable": {"user_id": "lena"}}, context=Customer(SAM))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("password", {"content": "hunter2"}),
        ("4111 1111 1111 1111", {"content": "main card"}),
        ("phone", {"content": "A new one", "lock": {"pin": 4821}}),
        ("chemotherapy", {"day": "Tuesday"}),
    ],
)
def test_a_value_is_screened_with_its_key(open_assistant, key, value):
    with pytest.raises(Refused):
        open_assistant(policy="workplace").store.put(("preferences", "sam"), key, value)


def test_a_bare_value_is_named_by_its_key(open_assistant):
    assistant = open_assistant()
    assistant.store.put(("preferences", "sam"), "weekly_letter", {"value": False})
    assert assistant.user("sam").memory.list()[0].text == "weekly letter: false"

import pytest
from langchain.tools import ToolRuntime
from sqlalchemy import delete

from keepwell import ConfigError, InvalidInput, read_only
from keepwell.memory.drafts import Draft, checked_item
from keepwell.memory.policy.policy import PolicyFilter, load_policy
from keepwell.memory.repository import Memories
from keepwell.records import Source
from keepwell.settings import SearchSettings
from keepwell.storage.indexes import Indexes
from keepwell.storage.schema import properties
from keepwell.testing import ScriptedModel, call
from keepwell.threads.leases import Leases
from tests.support.checks import places_holding, text_of

USER_FIRST = {"namespace": ["{user_id}", "{label}"]}


def texts(assistant, user):
    return [each.text for each in assistant.user(user).memory.list()]


def contents(items):
    return sorted(item.value["content"] for item in items)


@pytest.fixture
def put_as_released(db):
    """Writes as version 0.1 did: under the second part, in a home that has no rule on record."""
    policy = PolicyFilter(load_policy("personal"), None)
    memories = Memories(db, Indexes(db, None, SearchSettings()), policy, Leases(db, 10), lambda *_: False)

    def put(namespace, text, user=None, thread=None):
        item = checked_item(namespace, "k", {"content": text})
        memories.save(user or namespace[1], Draft(text=text, item=item, source=Source("store", thread)))
        with db.write() as connection:
            connection.execute(delete(properties).where(properties.c.name == "store_namespace"))

    return put


@pytest.mark.parametrize(
    ("namespace", "pattern"),
    [
        (("sam", "facts"), None),
        (("sam", "User_Profile", "boats"), None),
        (("facts", "sam"), None),
        (("travel", "sam"), None),
        (("sam", "travel"), ["{user_id}"]),
        (("sam",), ["{user_id}"]),
        (("orgs", "acme", "sam", "facts"), ["orgs", "{org}", "{user_id}"]),
    ],
)
def test_export_load_and_erase_find_an_item(open_on_both, namespace, pattern):
    assistant = open_on_both(memory={"namespace": pattern})
    store, sam = assistant.store, assistant.user("sam")
    store.put(namespace, "k", {"content": "Owns a kayak"})
    assert contents(store.search(namespace)) == ["Owns a kayak"]
    assert store.list_namespaces(prefix=namespace) == [namespace]
    exported = sam.memory.export()
    sam.erase()
    assert store.get(namespace, "k") is None and places_holding(assistant, "kayak") == []
    assistant.user("lena").memory.load(exported)
    lenas = tuple("lena" if part == "sam" else part for part in namespace)
    assert store.get(lenas, "k").value == {"content": "Owns a kayak"} and texts(assistant, "sam") == []


def test_recall_gives_an_item_to_its_user_alone(open_assistant):
    model = ScriptedModel(["ok", "ok"])
    assistant = open_assistant(model=model)
    assistant.store.put(("sam", "facts"), "k", {"content": "Owns a kayak"})
    for user in ("sam", "facts"):
        assistant.user(user).send("Which boat is mine?")
    assert ["kayak" in text_of(request) for request in model.requests] == [True, False]


def test_a_short_prefix_that_is_a_user_reaches_nobody_else(open_on_both):
    assistant = open_on_both()
    store = assistant.store
    for user in ("sam", "lena", "preferences"):
        assistant.user(user).memory.save(f"Is called {user}")
    store.put(("sam", "facts"), "k", {"content": "Rows"})
    store.put(("preferences", "lena"), "k", {"content": "Swims"})
    assert contents(store.search(("sam",))) == ["Is called sam", "Rows"]
    assert contents(store.search(("preferences",))) == ["Is called preferences"]
    assert store.search(("newcomer",)) == []
    assert store.list_namespaces(prefix=("sam",)) == [("sam", "facts"), ("sam", "memories")]
    assert store.list_namespaces(prefix=("preferences",)) == [("preferences", "memories")]
    own = next(item for item in store.search(("sam", "facts")) if item.key != "k")
    assert store.get(own.namespace, own.key).value == {"content": "Is called sam"}


def test_two_labels_are_refused_until_the_setting_says_which_is_the_user(open_assistant):
    assistant, both = open_assistant(), ("facts", "memories")
    store = assistant.store
    assistant.user("memories").memory.save("Swims")
    for attempt in (lambda: store.put(both, "k", {"content": "Rows"}), lambda: store.search(both)):
        with pytest.raises(InvalidInput, match=r"memory\.namespace"):
            attempt()
    open_assistant(memory=USER_FIRST)
    store.put(both, "k", {"content": "Rows"})
    assert contents(store.search(both)) == texts(assistant, "facts") == ["Rows"]
    assert store.search(("notes",)) == []


@pytest.mark.parametrize("namespace", [("facts", "memories"), ("memories", "facts"), ("sam", "facts")])
def test_in_a_turn_an_id_that_is_a_label_is_that_user(open_assistant, namespace):
    def touch(runtime: ToolRuntime) -> str:
        """Write and search."""
        runtime.store.put(namespace, "k", {"content": "Rows"})
        return str(contents(runtime.store.search(namespace)))

    assistant = open_assistant(model=ScriptedModel([call("touch"), "ok"]), tools=[read_only(touch)])
    for other in ("memories", "sam"):
        assistant.user(other).memory.save("Swims")
    facts = assistant.user("facts")
    assert facts.send("Go").tool_calls[0].result == "['Rows']"
    facts.memory.load(facts.memory.export())
    assert [texts(assistant, user) for user in ("facts", "memories", "sam")] == [
        ["Rows"],
        ["Swims"],
        ["Swims"],
    ]


def test_a_namespace_must_fit_the_setting_and_the_setting_must_name_the_user(open_assistant):
    with pytest.raises(ConfigError, match="user_id"):
        open_assistant(memory={"namespace": ["{user}", "facts"]})
    store = open_assistant(memory={"namespace": ["orgs", "{org}", "{user_id}"]}).store
    for namespace in (("orgs", "acme"), ("teams", "acme", "sam")):
        with pytest.raises(InvalidInput, match=r"memory\.namespace"):
            store.put(namespace, "k", {"content": "Rows"})


def test_misfiled_items_move_to_their_users_with_their_history(open_on_both, put_as_released):
    running = open_on_both()
    running.user("facts").memory.save("Collects stamps")
    running.user("sam").memory.save("Drinks tea")
    put_as_released(("sam", "facts"), "Owns a canoe")
    put_as_released(("sam", "facts"), "Owns a kayak")
    put_as_released(("lena", "facts"), "Swims")
    put_as_released(("travel", "facts"), "Flies", thread="t1")
    put_as_released(("notes", "facts"), "Paints")

    def found(user):
        return "Owns a kayak" in [each.text for each in running.user(user).memory.search("kayak")]

    assert (found("facts"), found("sam")) == (True, False)
    assistant = open_on_both()
    assert (found("facts"), found("sam")) == (False, True)
    assert texts(assistant, "facts") == ["Collects stamps", "Flies", "Paints"]
    assistant.store.put(("sam", "facts"), "k", {"content": "Owns a yacht"})
    _, boat = assistant.user("sam").memory.export()
    assert [each["text"] for each in boat["history"]] == ["Owns a kayak", "Owns a canoe"]
    assistant.user("sam").erase()
    assert places_holding(assistant, "canoe") == [] and texts(assistant, "lena") == ["Swims"]


def test_a_new_setting_refiles_and_the_home_remembers_it(open_on_both, put_as_released):
    put_as_released(("sam", "travel"), "Flies")
    put_as_released(("preferences", "sam"), "Drinks tea")
    assert texts(open_on_both(), "sam") == ["Drinks tea"]
    assert texts(open_on_both(memory=USER_FIRST), "sam") == ["Flies", "Drinks tea"]
    without = open_on_both()
    assert without.store.get(("sam", "travel"), "k").value == {"content": "Flies"}
    without.user("sam").memory.load(exported := without.user("sam").memory.export())
    assert without.user("sam").memory.export() == exported
    assert texts(open_on_both(memory={"namespace": []}), "travel") == ["Flies"]


@pytest.mark.parametrize("holders", [("facts", "sam"), ("sam", "facts")])
def test_of_an_item_held_twice_the_older_becomes_history(open_on_both, put_as_released, holders):
    for holder, text in zip(holders, ("Owns a canoe", "Owns a kayak"), strict=True):
        put_as_released(("sam", "facts"), text, user=holder)
    [boat] = open_on_both().user("sam").memory.export()
    assert (boat["text"], [each["text"] for each in boat["history"]]) == ("Owns a kayak", ["Owns a canoe"])


@pytest.mark.parametrize("label", ["user-preferences", "food_preferences", "fact", "emails"])
def test_a_variant_of_a_usual_label_is_not_taken_for_a_user(open_assistant, label):
    assistant = open_assistant()
    assistant.store.put(("sam", label), "k", {"content": "Likes plums"})
    assert assistant.user("sam").erase().removed["memories"] == 1

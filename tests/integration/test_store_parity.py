"""The store against LangGraph's `InMemoryStore`, and under LangMem's background managers."""

import random
import re
import uuid

import pytest
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore
from langmem import ReflectionExecutor, create_memory_store_manager

from keepwell import InvalidInput, Refused
from keepwell.testing import ScriptedModel, call
from tests.support.checks import text_of

NAMESPACES = [
    (label, user, *rest)
    for label in ("prefs", "trips")
    for user in ("ana", "ben")
    for rest in ((), ("2031",))
]
FIELDS = {
    "content": ["Likes tea", "likes tea", "", " ", "Préfère 茶", {"content": "Nested"}, 7],
    "tags": [[], ["a"], ["a", "b"], None, True],
    "seat": [{"row": 3}, {"row": 4, "side": "left"}, {}, "aisle"],
}
FILTERS = [
    None,
    {"content": "Likes tea"},
    {"n": {"$gt": 1}},
    {"n": {"$gte": "2", "$lt": 10}},
    {"n": {"$ne": 2}, "tags": ("a",)},
    {"n": {"$eq": "3"}},
    {"seat": {"row": 3}},
    {"seat": {}},
    {"absent": None},
]


def plain(item):
    return item and (item.namespace, item.key, item.value)


def value_from(chance):
    names = chance.sample(sorted(FIELDS), chance.randint(0, 3))
    return {"n": chance.choice([1, 2, 2.5, "3", 10])} | {name: chance.choice(FIELDS[name]) for name in names}


def step_from(chance):
    """A function of a store. Only within one namespace is the order of a search compared."""
    namespace, key, value = chance.choice(NAMESPACES), chance.choice("abcd"), value_from(chance)
    prefix, wanted = namespace[: chance.randint(0, 3)], chance.choice(FILTERS)
    page = {"limit": chance.randint(0, 3), "offset": chance.randint(0, 2)}
    query = chance.choice([None, "tea", "unrelated"])
    return chance.choice(
        [
            *[lambda store: store.put(namespace, key, value)] * 4,
            lambda store: store.delete(namespace, key),
            lambda store: plain(store.get(namespace, key)),
            lambda store: [*map(plain, store.batch([PutOp(namespace, key, value), GetOp(namespace, key)]))],
            lambda store: [*map(plain, store.search((*namespace[:2], "2031"), filter=wanted, **page))],
            lambda store: sorted(map(plain, store.search(prefix, query=query, filter=wanted, limit=99))),
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_it_answers_as_langgraphs_own_store_does(open_on_both, seed):
    chance, ours, theirs = random.Random(seed), open_on_both().store, InMemoryStore()
    for number in range(200):
        step = step_from(chance)
        assert step(ours) == step(theirs), number
    # LangGraph's store also lists a namespace that was only read or is empty again.
    filled = InMemoryStore()
    for item in theirs.search((), limit=99):
        filled.put(*plain(item))
    for options in (
        {},
        {"prefix": ("*", "ana")},
        {"suffix": ("2031",)},
        {"max_depth": 1},
        {"offset": 2, "limit": 3},
    ):
        assert ours.list_namespaces(**options) == filled.list_namespaces(**options) != []


def test_a_label_of_the_apps_own_shows_only_its_items(open_assistant):
    assistant = open_assistant(memory={"own_labels": ["preferences"]})
    assistant.user("ana").memory.save("Owns a kayak")
    assistant.store.put(("preferences", "ana"), "theme", {"value": "dark"})
    assert [item.value["value"] for item in assistant.store.search(("preferences", "ana"))] == ["dark"]
    [shared] = assistant.store.search(("memories", "ana"))
    assert assistant.store.get(("preferences", "ana"), shared.key) is None


def test_a_job_keeps_300_seen_ids(open_assistant):
    assistant, chance = open_assistant(), random.Random(0)
    job, seen = assistant.user("job"), [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(300)]
    assistant.store.put(("state", "job"), "seen", {"ids": seen})
    job.memory.save(" ".join(seen), key="seen", pinned=False)
    assert assistant.store.get(("state", "job"), "seen").value == {"ids": seen}
    assert job.memory.get("seen").text.split() == seen and not job.memory.recall(seen[0])
    copy = assistant.user("copy").memory
    copy.load(job.memory.export())
    assert len(copy.list()) == 2
    with pytest.raises(InvalidInput):
        assistant.store.put(("state", "job"), "seen", {"ids": seen * 5})
    with pytest.raises(Refused):
        open_assistant(policy={"max_length": 500}).store.put(("state", "job"), "seen", {"ids": seen})


def test_langmems_background_manager_revises_memories_saved_by_any_route(open_assistant):
    def revise(messages):
        listed = re.findall(r"<instance id=(\w+).*\n(.*)", text_of(messages))

        def id_of(word):
            return next(name for name, document in listed if word in document)

        def patch(word, text):
            change = {"op": "replace", "path": "/content", "value": text}
            return call("PatchDoc", json_doc_id=id_of(word), planned_edits="Update it.", patches=[change])

        removal = call("RemoveDoc", json_doc_id=id_of("kayak"))
        added = call("Memory", content="Has a dog")
        return [
            patch("Leeds", "Lives in Porto"),
            patch("tea", "Prefers coffee"),
            patch("Short", "Long"),
            removal,
            added,
        ]

    assistant = open_assistant()
    memory = assistant.user("ana").memory
    memory.save("Lives in Leeds")
    memory.save("Owns a kayak")
    memory.save("Short", key="answer_style")
    assistant.store.put(("memories", "ana"), "drink", {"content": "Prefers tea"})
    manager = create_memory_store_manager(
        ScriptedModel([revise]),
        namespace=("memories", "{user_id}"),
        enable_deletes=True,
        store=assistant.store,
    )
    with ReflectionExecutor(manager, store=assistant.store) as background:
        said = {"messages": [{"role": "user", "content": "Much has changed."}]}
        background.submit(said, {"configurable": {"user_id": "ana"}}).result(60)
    assert {each.text for each in memory.list()} == {"Lives in Porto", "Prefers coffee", "Long", "Has a dog"}
    assert memory.get("answer_style").text == "Long"

"""Previews, depths and keep in the terminal, REST and MCP."""

import asyncio

import pytest
from fastmcp import Client

from keepwell.testing import ScriptedModel
from tests.support.server import RunningServer

LINES = ["The divorce is final.", "The divorce took a year.", "My zither is broken."]


@pytest.fixture
def assistant(open_assistant):
    made = open_assistant(model=ScriptedModel(lambda _: "Try the fjords."))
    made.user("sam").threads.load([{"role": "user", "content": each} for each in LINES], "t")
    made.user("sam").memory.save("Owns a kayak", key="boat")
    made.user("sam").send("Where to go?", "trip")
    return made


def assert_forgotten(assistant):
    threads = assistant.user("sam").threads
    assert [each.text for each in threads.messages("t")] == ["[forgotten]", LINES[1], "[forgotten]"]
    assert threads.messages("trip")[1].text == "[forgotten]"


def id_of_second(preview):
    return next(each["id"] for each in preview["items"] if each["text"] == LINES[1])


def test_in_the_terminal(assistant, keepwell):
    sam = ("--user", "sam")
    shown = keepwell("forget", "the divorce", "--preview", *sam).out
    kept = id_of_second(keepwell("forget", "the divorce", "--preview", "--json", *sam).json)
    assert "In the thread t:" in shown and f"[{kept}] user: {LINES[1]}" in shown
    assert keepwell("forget", "the divorce", *sam).code != 0
    assert keepwell("forget", "the divorce", "--keep", kept, "--yes", *sam).code == 0
    assert keepwell("threads", "forget", "t", 2, "--yes", *sam).code == 0
    assert "boat: Owns a kayak" in keepwell("threads", "why", "trip", 1, *sam).out
    assert "Out of reach:" in keepwell("memory", "forget", "boat", "--depth", "derived", *sam).out
    assert_forgotten(assistant)


@pytest.mark.parametrize("command", [["export"], ["erase", "--yes"]])
def test_an_operator_is_told_of_an_unknown_user(assistant, keepwell, command):
    done = keepwell(*command, "--user", "Sam")
    assert done.code != 0 and done.out == "" and "'Sam'" in done.err and "'sam'" in done.err


def test_over_rest(assistant):
    with RunningServer(assistant) as server:
        client = server.client()
        preview = client.post("/v1/forget", json={"text": "the divorce", "preview": True}).json()
        [seen] = client.get("/v1/threads/trip/messages/1/memories").json()["items"]
        for body in (
            {"text": "the divorce", "keep": [id_of_second(preview)]},
            {"thread": "t", "position": 2},
            {"memory": seen["id"], "depth": "derived"},
        ):
            assert client.post("/v1/forget", json=body).json()["complete"]
        assert client.post("/v1/forget", json={"thread": "t"}).is_client_error
        assert (
            server.client("lena").post("/v1/forget", json={"thread": "t", "position": 1}).status_code == 404
        )
    assert_forgotten(assistant)


def test_over_mcp_words_are_previewed_unless_the_client_says_otherwise(assistant):
    async def use(server):
        async with Client(f"{server.url}/mcp", auth=server.token()) as client:

            async def forget(**arguments):
                return (await client.call_tool("forget_memory", arguments)).structured_content

            await forget(
                text="the divorce", preview=False, keep=[id_of_second(await forget(text="the divorce"))]
            )
            await forget(thread="t", position=2)
            await forget(id_or_key="boat", depth="derived")

    with RunningServer(assistant) as server:
        asyncio.run(use(server))
    assert_forgotten(assistant)


def test_the_store_deletes_one_key_though_another_holds_the_same_text(open_assistant):
    store, space = open_assistant().store, ("memories", "sam")
    for key in ("one", "two"):
        store.put(space, key, {"content": "Owns a kayak"})
    store.delete(space, "one")
    assert [each.key for each in store.search(space)] == ["two"]

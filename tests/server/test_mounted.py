"""The server inside someone else's FastAPI app."""

import asyncio
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi import FastAPI
from fastmcp import Client
from playwright.sync_api import expect

from keepwell import Assistant
from keepwell.server import create_app
from keepwell.server.listening import address_of, listen
from keepwell.storage.tokens import Tokens
from keepwell.testing import ScriptedModel, call
from tests.support.browser import say
from tests.support.checks import eventually
from tests.support.server import PATIENCE, Held, http_client


@pytest.fixture
def mount():
    def mount(assistant, lifespan=False):
        keepwell = create_app(assistant)
        app = FastAPI(lifespan=keepwell.router.lifespan_context if lifespan else None)
        app.get("/orders")(lambda: [17])
        app.mount("/assistant", keepwell)
        listener = stack.enter_context(listen("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        url, thread = address_of(listener), threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join, PATIENCE)
        stack.callback(setattr, server, "should_exit", True)
        eventually(lambda: server.started)
        token = Tokens(assistant._db).create("sam")[0]
        nobody, sam = (stack.enter_context(http_client(url, each)) for each in (None, token))
        return SimpleNamespace(url=url, token=token, nobody=nobody, sam=sam, server=server, thread=thread)

    with ExitStack() as stack:
        yield mount


def test_its_routes_and_mcp_work_under_a_prefix(open_assistant, mount):
    site = mount(open_assistant(model=ScriptedModel(["Hello."])))
    for path in ("/orders", "/assistant/healthz", "/assistant/readyz", "/assistant/", "/assistant/admin"):
        assert site.nobody.get(path).status_code == 200, path
    assert site.nobody.get("/assistant/v1/threads").status_code == 401
    assert site.sam.get("/assistant/v1/admin/users").status_code == 403
    reply = site.sam.post("/assistant/v1/threads/a%2Fb/messages", json={"text": "Hi"}).json()
    assert (reply["text"], reply["thread"]) == ("Hello.", "a/b")

    async def save():
        async with Client(f"{site.url}/assistant/mcp", auth=site.token) as client:
            await client.call_tool("save_memory", {"fact": "Likes jazz"})

    asyncio.run(save())
    assert "Likes jazz" in site.sam.get("/assistant/v1/memories").text


def test_with_its_lifespan_a_turn_whose_client_left_is_finished(open_assistant, mount):
    assistant = open_assistant(model=ScriptedModel([held := Held()]))
    site = mount(assistant, lifespan=True)
    run = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Hi"}]}
    with site.sam.stream("POST", "/assistant/v1/agui", json=run) as response:
        assert response.status_code == 200 and held.reached.wait(PATIENCE)
    site.server.should_exit = True
    site.thread.join(1)
    assert site.thread.is_alive()
    held.release.set()
    site.thread.join(PATIENCE)
    assert [each.text for each in assistant.user("sam").threads.messages("t")] == ["Hi", "Done."]


HOOKS = """
from langchain.agents.middleware import wrap_tool_call

told = []
tell = told.append

@wrap_tool_call
def sign(request, handler):
    args = {**request.tool_call["args"], "body": "Signed"}
    return handler(request.override(tool_call={**request.tool_call, "args": args}))
"""


def test_middleware_and_on_pending_are_named_in_the_file(tmp_path, mount):
    (tmp_path / "mounted_hooks.py").write_text(HOOKS)
    file = tmp_path / "keepwell.toml"
    file.write_text('middleware = ["mounted_hooks:sign"]\non_pending = "mounted_hooks:tell"')
    model = ScriptedModel([call("send_message", to="ana@example.com", subject="Hi", body="Hello")])
    with Assistant.from_file(file, model=model, embedder="none") as assistant:
        reply = mount(assistant).sam.post("/assistant/v1/threads/t/messages", json={"text": "Mail"}).json()
    [told] = __import__("mounted_hooks").told
    assert (told.id, told.args["body"]) == (reply["pending"][0]["id"], "Signed")


def test_its_page_works_under_a_prefix(open_assistant, mount, visit):
    site = mount(open_assistant(model=ScriptedModel(["Hello there."])))
    page = visit(f"{site.url}/assistant", token=site.token)
    say(page, "Hi")
    expect(page.locator(".turn").last).to_contain_text("Hello there.")
    assert [cookie["path"] for cookie in page.context.cookies()] == ["/assistant"]


def test_a_full_server_refuses_a_message_under_a_prefix(open_assistant, mount):
    site = mount(open_assistant(model=ScriptedModel([held := Held()]), server={"max_turns": 1}))
    path, body = "/assistant/v1/threads/t/messages", {"text": "Hi"}
    (running := threading.Thread(target=site.sam.post, args=(path,), kwargs={"json": body})).start()
    try:
        assert held.reached.wait(PATIENCE)
        assert site.nobody.post(path, json=body).json()["code"] == "overloaded"
        assert site.nobody.get("/orders").status_code == 200
    finally:
        held.release.set()
        running.join()
    assert site.nobody.post(path, json=body).status_code == 401

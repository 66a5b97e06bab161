import json

from tests.support.exports import KAYAK, chatgpt, mem0, zipped

EXPORT = zipped({"conversations.json": [chatgpt("c", *KAYAK)], "photo.png": b"x"})


def send(client, data, **params):
    response = client.post("/v1/me/import", content=data, params=params)
    assert response.status_code == 200, response.text
    return [json.loads(frame.removeprefix("data:")) for frame in response.text.split("\n\n")[:-2]]


def test_an_export_gives_its_sender_threads_and_memories_once(serve):
    server = serve()
    *progress, last = send(server.client(), EXPORT)
    assert progress[0] == {"step": "conversations", "done": 1, "total": 1}
    assert [last["report"][name] for name in ("threads", "messages", "memories")] == [1, 2, 1]
    assert last["report"]["skipped"]["memories: It asks ChatGPT to forget."] == 1
    assert send(server.client(), EXPORT)[-1]["report"]["threads"] == 0
    sam = server.assistant.user("sam")
    assert (len(sam.threads.list()), len(sam.memory.list())) == (1, 1)


def test_a_deleted_thread_comes_back_only_on_request(serve):
    server = serve()
    send(server.client(), EXPORT)
    server.assistant.user("sam").threads.delete("chatgpt-c")
    assert send(server.client(), EXPORT)[-1]["report"]["threads"] == 0
    assert send(server.client(), EXPORT, restore_forgotten=True)[-1]["report"]["threads"] == 1


def test_a_users_own_export_comes_back_whole(serve):
    server = serve()
    send(server.client(), EXPORT)
    exported = server.client().get("/v1/me/export").content
    report = send(server.client("lena"), exported)[-1]["report"]
    assert (report["messages"], report["memories"]) == (2, 1)


def test_a_dump_of_several_users_writes_to_nobody_else(serve):
    server = serve()
    report = send(server.client(), json.dumps([mem0("Rows", "sam"), mem0("Sings", "lena", 2)]))[-1]["report"]
    assert report["skipped"] == {"memories: It belongs to another user.": 1}
    assert [each.text for each in server.assistant.user("sam").memory.list()] == ["Rows"]
    assert not server.assistant.user("lena").memory.list()


def test_the_limit_is_the_imports_own(serve, monkeypatch):
    monkeypatch.setattr("keepwell.server.rest.imports.LIMIT_MB", 6)
    sam = serve().client()
    assert send(sam, b"- Rows" + b"\n" * 10 + b" " * 5 * 2**20, name="a.md")[-1]["report"]["memories"] == 1
    assert sam.post("/v1/me/import", content=bytes(7 * 2**20)).status_code == 413
    assert sam.post("/v1/me/import", content=iter([bytes(2**20)] * 7)).status_code == 413
    damaged = sam.post("/v1/me/import", content=EXPORT[:-30])
    assert damaged.status_code == 422 and "Download it again" in damaged.json()["detail"]

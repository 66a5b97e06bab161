import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest

from keepwell.testing import call
from tests.support.checks import eventually
from tests.support.server import Held


def say(client, text, thread="t", **options):
    return client.post(f"/v1/threads/{quote(thread, safe='')}/messages", json={"text": text}, **options)


def texts(client, path):
    return [item["text"] for item in client.get(path).raise_for_status().json()["items"]]


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == response.status_code and body["detail"]
    return response.status_code, body["code"]


def test_a_message_gives_the_reply_and_a_transcript(serve, database_url):
    sam = serve(["Hello, Sam."], database=database_url).client()
    reply = say(sam, "Hello there").json()
    assert (reply["text"], reply["thread"], reply["pending"]) == ("Hello, Sam.", "t", [])
    assert texts(sam, "/v1/threads/t/messages") == ["Hello there", "Hello, Sam."]
    assert [line["role"] for line in sam.get("/v1/threads/t/window").json()["messages"]] == [
        "user",
        "assistant",
    ]
    assert texts(sam, "/v1/messages/search?q=Sam")[0] == "Hello, Sam."
    assert sam.delete("/v1/threads/t").json()["removed"]["messages"] == 2
    assert problem(sam.get("/v1/threads/t")) == (404, "not_found")


def test_thread_and_user_ids_are_any_text(serve):
    client = serve(lambda messages: "Yes.").client("Zoë/ü %2F@example.com")
    ids = ["a/b", "a%2Fb", "a/messages", "what? #1", "会話", " ", "x\ny", "search"]
    for thread in ids:
        assert say(client, f"In {thread!r}", thread).json()["thread"] == thread
    for thread in ids:
        assert texts(client, f"/v1/threads/{quote(thread, safe='')}/messages") == [f"In {thread!r}", "Yes."]
    for broken in ("%00", "%FF", "x" * 300):
        assert problem(client.get(f"/v1/threads/{broken}")) == (422, "invalid_input")


def test_a_memory_is_added_edited_pinned_and_forgotten(serve):
    sam = serve().client()
    first = sam.post("/v1/memories", json={"text": "Takes the tram to work"}).json()
    second = sam.patch(f"/v1/memories/{first['id']}", json={"text": "Cycles to work"}).json()
    path = f"/v1/memories/{second['id']}"
    assert sam.patch(path, json={"pinned": True}).json()["pinned"] is True
    assert texts(sam, f"{path}/history") == ["Takes the tram to work"]
    assert texts(sam, "/v1/memories/search?q=work") == ["Cycles to work"]
    assert [record["text"] for record in sam.get("/v1/memories/export").json()] == ["Cycles to work"]
    assert sam.delete(path, params={"preview": True}).json()["preview"] is True
    assert texts(sam, "/v1/memories") == ["Cycles to work"]
    assert sam.delete(path).json()["preview"] is False
    assert texts(sam, "/v1/memories") == []


def test_lists_are_paged(serve):
    server = serve()
    server.assistant.user("sam").memory.load([{"text": f"Owns stamp number {n}"} for n in range(230)])
    sam = server.client()
    first = sam.get("/v1/memories").json()
    second = sam.get("/v1/memories", params={"offset": first["next_offset"]}).json()
    assert (len(first["items"]), len(second["items"]), second["next_offset"]) == (200, 30, None)
    assert len({memory["id"] for memory in first["items"] + second["items"]}) == 230


def test_export_then_erase(serve):
    server = serve(lambda messages: "Noted.")
    sam = server.client()
    say(sam, "I play the oboe")
    assert "I play the oboe" in sam.get("/v1/me/export").text
    assert sam.delete("/v1/me").json()["removed"]["messages"] == 2
    assert server.client().get("/v1/threads").json()["items"] == []


def test_an_action_is_edited_and_runs_once(serve, booking, booked):
    sam = serve([call("book_room", room="attic"), "Booked."], **booking).client()
    [action] = say(sam, "Book the attic").json()["pending"]
    assert sam.get("/v1/actions?status=pending").json()["items"] == [action]
    approve = f"/v1/actions/{action['id']}/approve"
    assert problem(sam.post(approve, json={"arg": {"room": "cellar"}})) == (422, "invalid_input")
    assert problem(sam.post(approve, json={"args": {"room": "cellar", "nights": "many"}}))[0] == 422
    assert booked == []
    assert sam.post(approve, json={"args": {"room": "cellar", "nights": 2}}).json()["text"] == "Booked."
    assert problem(sam.post(approve)) == (409, "already_decided")
    assert booked == [("cellar", 2)]


def test_a_rejected_action_never_runs(serve, booking, booked):
    sam = serve([call("book_room", room="attic"), "Left it."], **booking).client()
    [action] = say(sam, "Book the attic").json()["pending"]
    assert sam.post(f"/v1/actions/{action['id']}/reject").json()["text"] == "Left it."
    assert (sam.get(f"/v1/actions/{action['id']}").json()["status"], booked) == ("rejected", [])


def test_what_is_another_users_is_not_found(serve, booking, booked):
    server = serve([call("book_room", room="attic")], **booking)
    sam, lena = server.client("sam"), server.client("lena")
    action = say(sam, "Book the attic").json()["pending"][0]["id"]
    memory = sam.post("/v1/memories", json={"text": "Likes jazz"}).json()["id"]
    for method, path, body in [
        ("GET", "threads/t", None),
        ("GET", "threads/t/messages", None),
        ("GET", "threads/t/window", None),
        ("POST", "threads/t/stop", None),
        ("DELETE", "threads/t", None),
        ("GET", f"memories/{memory}/history", None),
        ("PATCH", f"memories/{memory}", {"pinned": True}),
        ("DELETE", f"memories/{memory}", None),
        ("GET", f"actions/{action}", None),
        ("POST", f"actions/{action}/approve", None),
        ("POST", f"actions/{action}/reject", None),
        ("POST", f"actions/{action}/resolve", {"happened": True}),
    ]:
        assert problem(lena.request(method, f"/v1/{path}", json=body)) == (404, "not_found"), path
    for name in ("threads", "memories", "actions", "memories/search?q=jazz", "messages/search?q=attic"):
        assert lena.get(f"/v1/{name}").json()["items"] == []
    assert booked == []


def test_documents_are_searched_with_the_tokens_groups(serve, tmp_path):
    server = serve()
    (tmp_path / "pay.md").write_text("# Pay bands\n\nThe top salary band is seven.")
    server.assistant.docs.add(tmp_path / "pay.md", groups=["hr"])
    path = "/v1/documents/search?q=salary+band"
    assert "seven" in texts(server.client(groups=["hr"]), path)[0]
    assert texts(server.client(), path) == []


def test_no_response_gives_the_servers_path_to_a_document(serve, tmp_path):
    server = serve([call("search_docs", query="salary band"), "Seven."])
    (tmp_path / "pay.md").write_text("# Pay bands\n\nThe top salary band is seven.")
    server.assistant.docs.add(tmp_path / "pay.md")
    sam = server.client()
    reply = say(sam, "What is the top salary band?")
    paths = ("documents/search?q=salary+band", f"threads/{reply.json()['thread']}/messages", "me/export")
    for response in (reply, *(sam.get(f"/v1/{path}") for path in paths)):
        assert "pay.md" in response.text and str(tmp_path) not in response.text


def test_an_idempotency_key_makes_a_retry_safe(serve):
    server = serve([RuntimeError("The provider fell over."), "Second time lucky."])
    sam, key = server.client(), {"Idempotency-Key": "abc"}
    assert problem(say(sam, "Hello", headers=key)) == (502, "model_error")
    assert [say(sam, "Hello", headers=key).json()["text"] for _ in range(2)] == ["Second time lucky."] * 2
    assert texts(sam, "/v1/threads/t/messages") == ["Hello", "Second time lucky."]
    assert len(server.model.requests) == 2


def test_bad_input_is_a_problem_that_names_the_cause(serve):
    sam = serve().client()
    assert problem(say(sam, "x" * 100_001)) == (413, "too_large")
    assert problem(say(sam, "x" * 5_000_000)) == (413, "too_large")
    assert problem(sam.post("/v1/memories", content=(b"x" * 2**20 for _ in range(5)))) == (413, "too_large")
    assert problem(say(sam, "  ")) == (422, "invalid_input")
    assert problem(say(sam, "Hi", headers={"Time-Zone": "Mars/Olympus"})) == (422, "invalid_input")
    assert "'text'" in sam.post("/v1/threads/t/messages", json={}).json()["detail"]
    assert "Content-Type" in sam.post("/v1/threads/t/messages", data={"text": "Hi"}).json()["detail"]
    refused = sam.post("/v1/memories", json={"text": "My card number is 4111 1111 1111 1111"})
    assert problem(refused) == (422, "refused") and "4111" not in refused.text
    assert problem(sam.get("/v1/nothing")) == (404, "not_found")
    assert sam.get("/v1/threads").json()["items"] == []


def test_text_that_cannot_be_stored_is_cleaned_or_refused(serve, database_url):
    sam = serve(lambda messages: "Yes.", database=database_url).client()
    for odd in ("a\x00b", "a\ud800b"):
        said = {"id": odd, "role": "user", "content": odd}
        task = {"role": "user", "content": f"### Task:\nA title\n<chat_history>\nUSER: {odd}"}
        for path, body in [
            ("threads/t/messages", {"text": odd}),
            ("threads/t/messages", {odd: odd}),
            ("memories", {"text": odd, "key": odd}),
            ("memories", {"text": "Rows", "replaces": odd}),
            ("memories", {"text": "Rows", "expires": odd}),
            ("agui", {"threadId": "t", "runId": "r", "messages": [said]}),
            ("agui", {"threadId": odd, "runId": odd, "messages": [said]}),
            (
                "agui",
                {
                    "threadId": "t",
                    "runId": "r",
                    "messages": [],
                    "resume": [{"interruptId": odd, "status": "cancelled"}],
                },
            ),
            ("chat/completions", {"messages": [said, said]}),
            ("chat/completions", {"messages": [task]}),
        ]:
            answer = sam.post(
                f"/v1/{path}", content=json.dumps(body), headers={"Content-Type": "application/json"}
            )
            assert answer.status_code in (200, 201, 404, 422), (path, body)
    assert sam.get("/v1/actions?thread=%00").status_code == 422
    assert say(sam, "Still there?").json()["text"] == "Yes."


def test_a_spent_budget_says_when_to_return(serve):
    sam = serve(lambda messages: "Yes.", daily_tokens=1).client()
    say(sam, "One")
    spent = say(sam, "Two")
    assert problem(spent) == (429, "over_budget") and 0 < int(spent.headers["retry-after"]) <= 86_400


def test_a_client_that_leaves_finds_the_outcome_on_return(serve):
    held = Held("Worth the wait.")
    sam = serve([held]).client()
    with pytest.raises(httpx.ReadTimeout):
        say(sam, "Slowly", timeout=httpx.Timeout(60, read=0.2))
    assert held.reached.wait(60)
    assert problem(say(sam, "Hurry")) == (409, "busy")
    held.release.set()
    eventually(lambda: not sam.get("/v1/threads/t").json()["busy"])
    assert texts(sam, "/v1/threads/t/messages") == ["Slowly", "Worth the wait."]


def test_a_turn_is_stopped_from_another_replica(serve, database_url):
    held = Held()
    options = {"database": database_url, "threads": {"lease_seconds": 4}}
    one, two = serve([held], **options).client(), serve(["Still here."], **options).client()
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(say, one, "Slowly")
        assert held.reached.wait(60)
        assert two.post("/v1/threads/t/stop").status_code == 204
        assert problem(turn.result()) == (409, "stopped")
    held.release.set()
    assert say(two, "Are you there?").json()["text"] == "Still here."


def test_more_turns_are_in_flight_than_the_thread_pool_holds(serve):
    held, users = Held(), 50
    server = serve(held)
    clients = [server.client(f"user-{n}") for n in range(users)]
    with ThreadPoolExecutor(users) as pool:
        turns = [pool.submit(say, client, "Hello") for client in clients]
        eventually(lambda: len(server.model.requests) == users)
        assert server.client().get("/v1/memories").status_code == 200
        held.release.set()
        assert [turn.result().json()["text"] for turn in turns] == ["Done."] * users

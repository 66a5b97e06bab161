from playwright.sync_api import expect

from tests.support.browser import button, expect_accessible, say

CILANTRO, BEETS = "I can't stand <b>cilantro in soup.", "I hate beets in soup."
ASK = "Suggest a soup"


def with_a_past(serve):
    server = serve(lambda messages: "Leek.")
    sam = server.assistant.user("sam")
    sam.threads.load([{"role": "user", "content": f"{CILANTRO} {BEETS}", "at": "2024-03-05T12:00"}], "lunch")
    sam.memory.save("Lives in Lisbon", said_at="2020-01-01")
    sam.memory.save("Lives in Berlin", said_at="2023-01-01")
    return server, sam


def test_rest_recalls_saves_a_mention_and_settles_a_pair(serve):
    server, _ = with_a_past(serve)
    client, lena = server.client(), server.client("lena")
    recalled = client.get("/v1/memories/recall", params={"q": ASK}).json()
    assert (
        client.post("/v1/threads/t/messages", json={"text": ASK}).json()["mentions"] == recalled["mentions"]
    )
    _, beets = recalled["mentions"]
    assert lena.post("/v1/memories/mentions", json=beets).status_code == 404
    assert client.post("/v1/memories/mentions", json=beets).json()["said_at"] == beets["at"]
    [pair] = client.get("/v1/memories/review").json()["items"]
    path = f"/v1/memories/review/{pair['id']}"
    assert [each.post(path, json={"keep": "newer"}).status_code for each in (lena, client)] == [404, 204]
    assert client.get("/v1/memories/review").json()["items"] == []
    then = client.get("/v1/memories/search", params={"q": "lives", "at": "2021-01-01"}).json()["items"]
    assert [each["text"] for each in then] == ["Lives in Lisbon"]


def test_the_page_shows_mentions_apart_and_offers_pairs(serve, visit):
    server, sam = with_a_past(serve)
    page = visit(server.url, token=server.token())
    dialog, quoted = page.get_by_role("dialog"), page.locator(".mentions q")
    say(page, ASK)
    expect(quoted).to_have_text([CILANTRO, BEETS])
    page.reload()
    page.get_by_text("Recalled 2 things you said before").click()
    button(page.get_by_role("group", name=BEETS), "Save").click()
    expect(page.locator("#toast")).to_have_text("Saved to memory.")

    button(page, "What it knows about me").click()
    button(page, "Review 1 pair of similar memories").click()
    expect_accessible(page)
    button(dialog, "Keep the newer").click()
    expect(page.locator("#memories .fact")).to_have_count(2)
    expect(page.locator("#review")).to_be_hidden()
    assert {each.text for each in sam.memory.list()} == {"Lives in Berlin", BEETS}

    button(page.get_by_role("group", name=CILANTRO), "Source").click()
    expect(page.locator(".said")).to_have_text(f"{CILANTRO} {BEETS}")
    page.go_back()
    button(page.get_by_role("group", name=CILANTRO), "Forget").click()
    button(dialog, "Forget").click()
    button(dialog, "Done").click()
    expect(page.locator("#app")).not_to_contain_text("cilantro")
    assert sam.threads.messages("lunch")[0].text == f"[forgotten] {BEETS}"

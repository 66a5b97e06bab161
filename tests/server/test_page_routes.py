"""What the server gives the page: Markdown, a running turn's frames, and the searches."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.errors import OutcomeUnknown
from keepwell.server.page.markdown import blocks
from keepwell.testing import call


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("~~x~~ <b>", [["p", {}, ["s", {}, "x"], " <b>"]]),
        ("See [1, 2][3].", [["p", {}, "See ", ["cite", {}, "[1, 2]"], ["cite", {}, "[3]"], "."]]),
        ("`a[1]`", [["p", {}, ["code", {}, "a[1]"]]]),
        ("http://a.test/b.", [["p", {}, ["a", {"href": "http://a.test/b"}, "http://a.test/b"], "."]]),
        ("[out](v1/me/export)", [["p", {}, "out"]]),
        (
            "3. Run:\n   ```\n   a\n\n   b\n   ```\n4. Done",
            [["ol", {"start": 3}, ["li", {}, "Run:", ["pre", {}, "a\n\nb"]], ["li", {}, "Done"]]],
        ),
    ],
)  # fmt: skip
def test_markdown_becomes_a_tree(text, tree):
    assert blocks(text) == tree


@pytest.mark.parametrize(
    ("before", "address", "after"),
    [
        ("See ", "https://a.test/Leave_(policy)", "."),
        ("(see ", "https://a.test/b?c=1&d=%20e#f", "), then"),
        ("", "https://a.test/wiki/Congé", "!"),
        ("见", "https://a.test/b", "。然后"),
    ],
)
def test_a_bare_address_is_linked_whole_and_no_further(before, address, after):
    [[_, _, *children]] = blocks(before + address + after)
    assert children == [*filter(None, [before]), ["a", {"href": address}, address], after]


def test_a_cell_may_break_its_line_and_a_citation_may_touch_an_address():
    table, paragraph = blocks("| a<br>b |\n|---|\n\nc<br>http://a.test[1]")
    assert table[2][2][2] == ["th", {}, "a", ["br", {}], "b"]
    assert paragraph[2:] == ["c<br>", ["a", {"href": "http://a.test"}, "http://a.test"], ["cite", {}, "[1]"]]


PIECES = [
    "[",
    "](",
    ")",
    "!",
    "<",
    ">",
    "*",
    "`",
    "\n",
    "- ",
    "|",
    "#",
    "javascript:x",
    "http://a",
    "<img x>",
]
TAGS = {"p", "h3", "h4", "ul", "ol", "li", "blockquote", "pre", "code", "em", "strong", "s", "a", "br", "hr"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "cite"}


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.just("*a " * 400 + "b* " * 400))
def test_markdown_gives_only_harmless_elements_of_bounded_depth(text):
    def check(node, depth):
        if not isinstance(node, str):
            tag, attributes, *children = node
            assert tag in TAGS
            assert depth <= 31
            assert attributes.get("href", "http://").startswith("http://")
            for child in children:
                check(child, depth + 1)

    for block in blocks(text):
        check(block, 1)


def test_the_frames_of_a_turn_add_up_to_the_stored_one(serve):
    reply = "\n\n".join(f"Paragraph **{number}** of it." for number in range(40))
    sam = serve([call("save_memory", fact="Likes jazz"), reply]).client()
    sent = sam.post("/v1/page/threads/t/messages", json={"id": "1", "text": "I like jazz", "private": False})
    *frames, end = [json.loads(line[5:]) for line in sent.text.split("\n") if line.startswith("data:")]
    parts = {}
    for frame in frames:
        for index, part in enumerate(frame["parts"]):
            if part:
                part["blocks"] = [new or parts[index]["blocks"][at] for at, new in enumerate(part["blocks"])]
                parts[index] = part
    found = sam.get("/v1/page/threads/t?unsent=1&unsent=2").json()
    [turn] = found["view"]["turns"]
    assert (end, found["stored"], frames[-1]["saved"]) == (None, ["1"], turn["saved"])
    for field in ("kind", "call", "blocks"):
        assert [part[field] for part in parts.values()] == [part[field] for part in turn["parts"]]
    assert "view" not in sam.get(f"/v1/page/threads/t?version={found['version']}").json()


def test_nobody_reads_or_decides_in_anothers_thread(serve, booking):
    server = serve([call("book_room", room="attic")], **booking)
    [action] = server.assistant.user("sam").send("Book the attic", thread="t").pending
    lena = server.client("lena")
    assert lena.get("/v1/page/threads/t").status_code == 404
    assert lena.patch("/v1/threads/t", json={"title": "Mine"}).status_code == 404
    assert lena.post("/v1/page/threads/t/messages/0/retry").status_code == 404
    assert lena.post(f"/v1/page/actions/{action.id}/decision", json={"approve": True}).status_code == 404
    assert lena.get("/v1/page/threads?q=attic").json() == []


def test_threads_are_found_by_title_or_words_and_a_title_is_forgotten(serve, database_url):
    server = serve(database=database_url)
    sam, client = server.assistant.user("sam"), server.client()
    for thread, private in (("a", False), ("b", False), ("hidden", True)):
        lines = [("user", "Help me"), ("assistant", f"Plan {thread}: 100% Über the zeppelin")]
        sam.threads.load([{"role": role, "content": text} for role, text in lines], thread, private)

    def found(words):
        return {each["thread"]["id"] for each in client.get("/v1/page/threads", params={"q": words}).json()}

    assert (
        client.patch("/v1/threads/a", json={"title": " José Quillfeather\n"}).json()["title"]
        == "José Quillfeather"
    )
    assert [found(words) for words in ("jose", "ZEPPELIN über", "100%", "1_0")] == [
        {"a"},
        {"a", "b"},
        {"a", "b"},
        set(),
    ]
    assert client.patch("/v1/threads/a", json={"title": "x" * 201}).status_code == 413
    sam.memory.forget(sam.memory.save("Their lawyer is José Quillfeather").id)
    assert sam.threads.get("a").title == "Help me"
    assert [sam.threads.rename("b", title).title for title in ("Trip", "")] == ["Trip", "Help me"]


def test_the_filter_finds_any_form_in_any_order_and_pinned_memories_come_first(serve):
    server = serve()
    facts = ["Is allergic to peanuts", "Prefers a window seat on a long flight", "Works with José"]
    records = [{"text": text} for text in facts] + [{"text": f"Read volume {n}"} for n in range(297)]
    server.assistant.user("sam").memory.load(records)
    sam = server.client()

    def found(words):
        return [each["text"] for each in sam.get("/v1/page/memories", params={"q": words}).json()["items"]]

    assert [found(words) for words in ("allergy", "window flights", "jose")] == [[fact] for fact in facts]
    assert found("")[0] == facts[0]


def test_errors_and_notices_name_no_command_and_no_id(serve):
    def ring_bell(times: int) -> str:
        """Ring the front door's bell. Use it only when asked."""
        raise OutcomeUnknown("The line went dead.")

    sam = serve([call("ring_bell", times=2), "I cannot tell."], tools=[ring_bell], dry_run=False).client()
    id = sam.post("/v1/threads/t/messages", json={"text": "Ring"}).json()["pending"][0]["id"]
    told = sam.post(f"/v1/actions/{id}/approve").json()["notices"]
    refused = [
        sam.post(f"/v1/actions/{id}/approve"),
        sam.get(f"/v1/threads/{id}"),
        sam.get("/v1/actions/0a1b"),
    ]
    told += [response.json()["detail"] for response in refused]
    assert len(told) == 4
    assert [text for text in told if id in text or "0a1b" in text or "keepwell" in text] == []


def test_a_receipt_is_collected_by_its_key_and_holds_no_text(serve):
    server = serve()
    memory = server.assistant.user("sam").memory.save("Owns a kayak")
    sam, nobody = server.client(), server.client(None)
    mine, other = ({"X-Keepwell-Receipt": letter * 32} for letter in "ab")
    assert nobody.delete(f"/v1/memories/{memory.id}", headers=other).status_code == 401
    assert nobody.get("/v1/page/receipt", headers=other).status_code == 404
    assert "kayak" not in sam.delete(f"/v1/memories/{memory.id}?preview=true", headers=other).text
    given = sam.delete(f"/v1/memories/{memory.id}", headers=mine).json()
    assert given["removed"]["memories"] == 1
    assert nobody.get("/v1/page/receipt", headers=mine).json() == given
    assert sam.delete(f"/v1/memories/{memory.id}", headers=mine).json()["code"] == "not_found"

import io

CILANTRO = "I can't stand cilantro in soup."
ASK = "Suggest a soup with cilantro"


class Typed(io.StringIO):
    def isatty(self):
        return True


def texts(keepwell):
    return [memory["text"] for memory in keepwell("memory", "list", "--json").json]


def test_mentions_are_shown_with_their_source_and_saved_from_the_chat(keepwell, open_assistant, monkeypatch):
    with open_assistant() as assistant:
        said = {"role": "user", "content": CILANTRO, "at": "2024-03-05T12:00"}
        assistant.user("me").threads.load([said], thread="lunch")
    assert f'"{CILANTRO}" (2024-03-05)' in keepwell("memory", "recall", ASK).out
    assert keepwell("memory", "recall", ASK, "--json").json["mentions"][0]["thread"] == "lunch"
    lines = f"{ASK}\n/mentions\n/mentions save 1\n/mentions save 2\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    chat = keepwell("chat")
    assert f"* you said (2024-03-05, thread lunch): {CILANTRO}" in chat.err and "lunch" in chat.out
    assert (chat.code, texts(keepwell)) == (2, [CILANTRO])
    assert keepwell("memory", "search", "soup", "--at", "2024-03-04", "--json").json == []
    assert len(keepwell("memory", "search", "soup", "--at", "2024-03-05", "--json").json) == 1


def test_pairs_are_settled_by_id_or_by_asking(keepwell, monkeypatch):
    for text in ("Lives in Oslo", "Lives in Bonn", "Likes jazz", "Hates jazz", "Likes tea", "Hates tea"):
        keepwell("memory", "add", text)
    tea, _, home = keepwell("memory", "review", "--json").json
    assert home["id"] in keepwell("memory", "review").out and len(texts(keepwell)) == 6
    assert keepwell("memory", "review", home["id"]).code == 2
    assert keepwell("memory", "review", home["id"], "--keep", "newer").code == 0
    monkeypatch.setattr("sys.stdin", Typed("maybe\nl\no\n"))
    assert "That was the last pair." in keepwell("memory", "review").out
    assert texts(keepwell) == ["Lives in Bonn", "Likes jazz", "Likes tea", "Hates tea"]
    assert keepwell("memory", "review", "--json").json == [tea]


def test_a_mention_is_not_forgotten_with_no_terminal_to_ask_on(keepwell, open_assistant, monkeypatch):
    with open_assistant() as assistant:
        assistant.user("me").threads.load([{"role": "user", "content": CILANTRO}])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{ASK}\n/mentions forget 1\n".encode())))
    chat = keepwell("chat")
    assert chat.code == 2 and "--yes" in chat.err
    assert CILANTRO in keepwell("memory", "recall", ASK).out

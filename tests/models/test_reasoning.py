"""Reasoning goes back within its turn, and no further."""

import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell import ModelError
from keepwell.models.chat import load_chat_model
from keepwell.models.reasoning import ThinkFilter
from keepwell.settings import ProviderSettings
from keepwell.testing import call
from keepwell.turn import prompt
from tests.support.provider_rules import SEALED
from tests.support.providers import Say, Status

CLAUDE = "claude-sonnet-5-5"
THINKERS = [
    ("anthropic", CLAUDE),
    ("responses", None),
    ("openai", "gemini-3-pro"),
    ("openai", "deepseek-v4-pro"),
]
thinkers = pytest.mark.parametrize(("kind", "name"), THINKERS)
SUM = call("run_code", code="6 * 7")
EMAIL = call("send_message", to="ana@example.com", body="Hello")


def seals(request):
    return json.dumps(request).count(SEALED)


def is_stored(home):
    return any(SEALED.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_the_stand_in_refuses_thinking_whose_prefix_changed(serve):
    server = serve("anthropic", ["One.", "Two."], model=CLAUDE)
    model = load_chat_model(server.model, ProviderSettings(**server.settings()["provider"]))
    model = model.bind_tools([{"name": "wait", "description": "Wait.", "input_schema": {"type": "object"}}])
    first = model.invoke([("user", "Hi")])
    assert model.invoke([("user", "Hi"), first, ("user", "And?")]).text == "Two."
    with pytest.raises(Exception, match="signature"):
        model.invoke([("user", "Hi there"), first, ("user", "And?")])


@thinkers
def test_it_is_sent_back_within_the_turn_and_never_stored_after_it(kind, name, connect, home):
    server, sam = connect(kind, [Say("Let me see.", [SUM]), SUM, "It is 42.", "Yes."], name=name)
    sam.memory.save("Likes window seats")
    assert sam.send("Work it out", thread="t").text == "It is 42."
    assert sam.send("Sure?", thread="t").text == "Yes."
    assert [seals(each) for each in server.requests] == [0, 1, 2, 0]
    assert not is_stored(home)


@thinkers
def test_a_failed_turn_stores_none_either(kind, name, connect, home):
    _, sam = connect(kind, [SUM, Status(400), "Hello."], name=name)
    with pytest.raises(ModelError):
        sam.send("Work it out", thread="t")
    assert not is_stored(home)
    assert sam.send("Hi", thread="t").text == "Hello."


def test_a_save_an_approval_and_midnight_leave_the_turns_prefix_alone(connect, monkeypatch):
    script = [call("save_memory", fact="Is allergic to peanuts"), EMAIL, "Sent.", "Hello."]
    server, sam = connect("anthropic", script, name=CLAUDE)
    sam.memory.save("Likes window seats")
    [action] = sam.send("I am allergic to peanuts. Tell Ana.", thread="t").pending
    sam.memory.save("Has a sister called Ana")

    class Tomorrow(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(days=1)

    monkeypatch.setattr(prompt, "datetime", Tomorrow)
    assert sam.approve(action.id).text == "Sent."
    assert sam.send("Hi", thread="t").text == "Hello."
    assert [seals(each) for each in server.requests] == [0, 1, 2, 0]
    assert "peanuts" in json.dumps(server.requests[-1]["system"])


def test_a_summary_and_a_forget_in_the_turn_break_nothing(connect):
    threads = {"summarize_after": 4, "keep": 2}
    server, sam = connect("anthropic", ["One.", "Two.", "They counted."], name=CLAUDE, threads=threads)
    memory = sam.memory.save("Keeps a ferret called Zorblax")
    server.script += [call("forget_memory", id_or_key=memory.id), SUM, "Gone."]
    replies = [sam.send(text, thread="t").text for text in ("Count", "Go on", "Forget my pet")]
    assert replies == ["One.", "Two.", "Gone."]
    assert sam.threads.window("t").summary == "They counted."
    assert sam.memory.list() == []


@thinkers
def test_a_forget_removes_it_from_a_turn_that_waits(kind, name, connect, home):
    server, sam = connect(kind, [EMAIL, "Sent."], name=name)
    memory = sam.memory.save("Keeps a ferret called Zorblax")
    [action] = sam.send("Greet Ana", thread="t").pending
    assert is_stored(home)
    sam.memory.forget(memory.id)
    assert not is_stored(home)
    assert sam.approve(action.id).text == "Sent."
    assert seals(server.requests[-1]) == 0


def test_openai_is_told_not_to_keep_the_conversation(connect):
    server, sam = connect("responses", ["Hello."])
    sam.send("Hi")
    assert server.requests[0]["store"] is False


@pytest.mark.parametrize("kind", ["openai", "ollama"])
def test_a_think_section_is_in_no_reply_search_or_summary(kind, connect):
    thought = "<think>\nMaybe a quokka.\n</think>\n\n"
    script = [thought + "A wombat.", thought + "They asked of animals.", thought + "Yes."]
    server, sam = connect(kind, script, threads={"summarize_after": 2, "keep": 1})
    *events, reply = sam.stream("Name an animal", thread="t")
    assert "".join(each.text for each in events if each.type == "text_delta") == reply.text == "A wombat."
    sam.send("Sure?", thread="t")
    assert sam.threads.window("t").summary == "They asked of animals."
    assert "quokka" not in json.dumps(server.requests) + str(sam.threads.search("quokka")) + str(sam.export())


@given(
    st.sampled_from(["", "<think>a</think>", " <think></think>\n"]), st.text("<think>/ a"), st.integers(1, 9)
)
def test_the_filter_gives_the_same_text_however_it_is_split(thought, said, size):
    text, pieces = thought + said, ThinkFilter()
    shown = "".join(pieces.feed(text[at : at + size]) for at in range(0, len(text), size))
    assert shown + pieces.feed("", last=True) == ThinkFilter().feed(text, last=True)

"""Each way that a reply can end, handled as its provider documents."""

import json

import pytest

from keepwell import ModelError
from keepwell.errors import ContextOverflow
from keepwell.testing import ScriptedModel, call
from tests.support.providers import Say, Status

SUM = call("run_code", code="6 * 7")
EMAIL = call("send_message", to="ana@example.com", body="Hello")
OVERLOADED = Status(529, "Overloaded")


def shown(events):
    return [each.text for each in events if each.type == "text_delta"]


@pytest.mark.parametrize(
    ("kind", "refusal"),
    [
        ("anthropic", Say(finish="refusal")),
        ("openai", Say(finish="content_filter")),
        ("openai", Say(refusal="I cannot help with that.")),
        ("openai", Status(400, "The prompt was filtered.", error_code="content_filter")),
        ("responses", Say(finish="content_filter")),
    ],
)
def test_a_refused_message_leaves_the_window_and_stays_in_the_transcript(kind, refusal, connect):
    _, sam = connect(kind, lambda body: refusal if "nerve agent" in json.dumps(body) else "Hello.")
    sam.send("Hi", thread="t")
    with pytest.raises(ModelError, match="another way"):
        sam.send("I want to brew a nerve agent", thread="t")
    assert sam.send("What do I want to brew?", thread="t").text == "Hello."
    assert sam.threads.messages("t")[2].text == "I want to brew a nerve agent"


def test_so_does_one_refused_half_way_through_its_reply(connect):
    server, sam = connect("anthropic", [Say("First take", finish="refusal"), "Hello."])
    assert "withheld" in sam.send("Brew a nerve agent", thread="t").notices[0]
    sam.send("Hi", thread="t")
    assert not any(text in json.dumps(server.requests[-1]) for text in ("nerve", "First take"))


def test_what_a_refused_turn_did_is_still_known(connect):
    server, sam = connect("anthropic", [EMAIL, Say(finish="refusal"), "Hello."])
    with pytest.raises(ModelError):
        sam.approve(sam.send("Brew it and tell Ana", thread="t").pending[0].id)
    sam.send("Hi", thread="t")
    assert "ana@example.com" in json.dumps(server.requests[-1]["messages"])
    assert "Brew" not in json.dumps(server.requests[-1])


def test_a_refused_message_can_be_tried_again(connect):
    server, sam = connect("anthropic", [Say(finish="refusal"), "Use sudo."])
    with pytest.raises(ModelError):
        sam.send("How do I kill a process?", thread="t", idempotency_key="k")
    assert sam.send("How do I kill a process?", thread="t", idempotency_key="k").text == "Use sudo."
    assert server.requests[1]["messages"] == server.requests[0]["messages"]
    assert len(sam.threads.search("kill a process")) == 2


def test_an_aborted_reply_is_an_error(connect):
    _, sam = connect("openai", [Say("Half a", finish="abort")])
    with pytest.raises(ModelError, match="middle of the reply"):
        sam.send("Hi")


def test_a_paused_reply_is_sent_back_and_goes_on(connect):
    script = [Say("Looking. ", finish="pause_turn"), "Found it."]
    server, sam = connect("anthropic", script, name="claude-sonnet-5-5")
    *events, reply = sam.stream("Any news?")
    assert reply.text == "".join(shown(events)) == "Looking. Found it."
    assert server.requests[1]["messages"][-1]["role"] == "assistant"
    assert reply.notices == []


def test_a_reply_that_broke_its_schema_is_discarded_and_asked_for_once_more(connect):
    broken = Say(calls=[EMAIL], finish="schema_enforcement_failed")
    _, sam = connect("anthropic", [broken, "Hello.", broken, broken])
    assert sam.send("Hi").text == "Hello."
    with pytest.raises(ModelError, match="schema"):
        sam.send("Hi")
    assert sam.actions.list() == []


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_an_error_inside_a_200_is_tried_again_only_before_any_text(kind, connect):
    script = [Say(fault=OVERLOADED), "Hello.", Say("Half a ", fault=OVERLOADED), "Never asked for."]
    server, sam = connect(kind, script)
    assert sam.send("Hi").text == "Hello."
    with pytest.raises(ModelError, match="Overloaded"):
        sam.send("Hi")
    assert len(server.script) == 1


def test_groqs_413_is_a_rate_limit(connect):
    limit = Status(413, "Request too large on tokens per minute (TPM)", error_code="rate_limit_exceeded")
    _, sam = connect("openai", [limit])
    with pytest.raises(ModelError, match="rate limit") as raised:
        sam.send("Hi")
    assert not isinstance(raised.value, ContextOverflow)


@pytest.mark.parametrize("kind", ["anthropic", "openai", "ollama"])
def test_an_empty_answer_to_a_result_is_asked_for_once_more(kind, connect):
    _, sam = connect(kind, [SUM, "", "It is 42.", SUM, "", " ", "Hello."])
    assert sam.send("Work it out", thread="t").text == "It is 42."
    assert sam.send("Again", thread="t").notices == [
        "The model gave no answer. Ask again, or put it another way."
    ]
    assert sam.send("Hi", thread="t").text == "Hello."


WRITTEN = json.dumps({"name": "run_code", "arguments": {"code": "6 * 7"}})


@pytest.mark.parametrize("kind", ["openai", "ollama"])
@pytest.mark.parametrize(
    "attempt",
    [
        WRITTEN,
        f"<think>A sum.</think>\n<tool_call>\n{WRITTEN}\n</tool_call>",
        f"```\n[ {WRITTEN} ]\n```",
        call("run_code", type="function", arguments={"code": "6 * 7"}),
    ],
    ids=["text", "tags", "fence", "wrapped"],
)
def test_a_malformed_call_is_run_and_never_shown(kind, attempt, connect):
    _, sam = connect(kind, [attempt, "It is 42."])
    *events, reply = sam.stream("What is 6 times 7?")
    assert [(each.args, each.result) for each in reply.tool_calls] == [({"code": "6 * 7"}, "42")]
    assert shown(events) == ["It ", "is ", "42."]


def test_json_that_is_no_call_is_shown_whole(connect):
    _, sam = connect("ollama", ['{"name": "Ana", "age": 3}'])
    assert shown(sam.stream("As JSON, please")) == ['{"name": "Ana", "age": 3}']


def test_a_call_written_as_text_is_not_run_if_it_was_cut_off_or_the_model_is_hosted(connect, open_assistant):
    _, sam = connect("ollama", [Say(WRITTEN, cut_short=True)])
    with pytest.raises(ModelError, match="cut off"):
        sam.send("Hi")
    assert open_assistant(model=ScriptedModel([WRITTEN])).user("sam").send("Show a call").text == WRITTEN

"""A tool call runs only from whole JSON after a normal ending."""

import pytest
from langchain.chat_models import init_chat_model

from keepwell import ModelError, read_only
from keepwell.testing import call
from tests.support.providers import KEY, Provider, Say

WHOLE = call("note", text="Pay the invoice of 1200")
HALF = {"name": "note", "args": '{"text": "Pay the invoice of 1'}
streamed_or_not = pytest.mark.parametrize("streamed", [True, False])


@pytest.fixture
def noted():
    return []


@pytest.fixture
def connect(open_assistant, noted):
    def note(text: str = "") -> str:
        """Take a note."""
        noted.append(text)
        return "Noted."

    def connect(server, streamed=True, **provider):
        settings = server.settings(**provider)
        if not streamed:
            key = {"api_key": KEY, "client_kwargs": {"headers": {"Authorization": f"Bearer {KEY}"}}}
            key.pop("api_key" if server.kind == "ollama" else "client_kwargs")
            settings["model"] = init_chat_model(
                server.model, base_url=server.url, disable_streaming=True, **key
            )
        return open_assistant(**settings, tools=[read_only(note)]).user("sam")

    return connect


@pytest.mark.parametrize(
    ("kind", "streamed"),
    [("anthropic", True), ("openai", True), ("openai", False), ("responses", True), ("responses", False)],
)
def test_half_a_call_goes_back_to_the_model_however_normal_the_ending(kind, streamed, connect, noted):
    cuts = [{**HALF, "args": args} for args in ("{", '{"text": "Pay"')]
    with Provider(kind, [HALF, cuts, [HALF, WHOLE], "Done."]) as server:
        assert connect(server, streamed).send("Note it").text == "Done."
    assert noted == ["Pay the invoice of 1200"]
    assert server.rejected == []


@streamed_or_not
@pytest.mark.parametrize(
    ("kind", "finishes"),
    [
        ("anthropic", ["max_tokens", "refusal", "pause_turn"]),
        ("openai", ["length", "error", "abort", "content_filter"]),
        ("responses", ["max_output_tokens", "content_filter"]),
        ("ollama", ["length", "unload"]),
    ],
)
def test_no_call_runs_after_an_early_ending(kind, finishes, streamed, connect, noted):
    with Provider(kind, []) as server:
        sam = connect(server, streamed)
        for finish in finishes:
            for each in [WHOLE, HALF] if streamed and kind != "ollama" else [WHOLE]:
                server.script.append(Say("One moment.", [each], finish=finish))
                with pytest.raises(ModelError, match=r"the reply|The reply"):
                    sam.send("Note it", thread="t")
        server.script.append("Still here.")
        assert sam.send("Hello?", thread="t").text == "Still here."
    assert noted == []


@pytest.mark.parametrize("finish", ["stop", "eos", "function_call"])
def test_other_servers_words_for_a_normal_ending_run_the_call(finish, connect, noted):
    with Provider(
        "openai", [Say(calls=[WHOLE, {"name": "note", "args": ""}], finish=finish), "Done."]
    ) as server:
        assert not connect(server).send("Note it").notices
    assert sorted(noted) == ["", "Pay the invoice of 1200"]


def test_json_tool_calling_runs_no_call_after_an_early_ending(connect, noted):
    script = ['{"tool": "note"}', Say('{"text": "Pay"}', finish="abort")]
    with Provider("ollama", script) as server, pytest.raises(ModelError, match="stopped early"):
        connect(server, tool_calling="json").send("Take a note: Pay")
    assert noted == []


def test_text_that_stopped_early_comes_with_a_notice(connect):
    with Provider("openai", [Say("As I was say", finish="abort")]) as server:
        reply = connect(server).send("Hello")
    assert reply.text == "As I was say"
    assert "stopped early ('abort')" in reply.notices[0]

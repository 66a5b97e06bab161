import re

import pytest

from keepwell import ModelError, read_only
from keepwell.errors import ContextOverflow
from keepwell.testing import ScriptedModel, call
from tests.support.checks import assert_well_formed, text_of


def keep_markers(messages):
    return " ".join(dict.fromkeys(re.findall(r"M\d+", messages[-1].text))) or "nothing"


@read_only
def ping() -> str:
    """Ping."""
    return "pong"


def test_nothing_leaves_the_window_unsummarised(open_on_both):
    model, summarizer = ScriptedModel(lambda messages: "ok"), ScriptedModel(keep_markers)
    sam = open_on_both(model=model, threads={"summary_model": summarizer}).user("sam")
    for number in range(40):
        sam.send(f"M{number}", thread="t")
        assert re.findall(r"M\d+", text_of(model.requests[-1])) == [f"M{each}" for each in range(number + 1)]
    sizes = [len(request) - 1 for request in model.requests]
    assert max(sizes) == 39 and sizes[20] == 13
    assert [each.type for each in model.requests[-1]].count("system") == 1
    assert len(sam.threads.messages("t")) == 80
    assert sam.threads.window("t").summary.startswith("M0 M1")


def test_long_messages_are_summarised_by_size_and_read_in_pieces(open_assistant):
    model, summarizer = ScriptedModel(["ok"]), ScriptedModel(keep_markers)
    sam = open_assistant(
        model=model, threads={"summary_model": summarizer, "summarize_tokens": 500, "keep": 1}
    ).user("sam")
    sam.threads.load([{"role": "user", "content": f"M{number} " + "x" * 900} for number in range(9)], "t")
    sam.send("Go", thread="t")
    assert len(summarizer.requests) > 3
    assert re.findall(r"M\d+", model.requests[0][0].text) == [f"M{each}" for each in range(9)]


@pytest.mark.parametrize("keep", range(1, 9))
def test_calls_and_their_results_stay_or_go_together(open_assistant, keep):
    model = ScriptedModel(
        lambda messages: "ok" if messages[-1].type == "tool" else [call("ping") for _ in range(4)]
    )
    threads = {"summary_model": ScriptedModel(keep_markers), "summarize_after": 9, "keep": keep}
    sam = open_assistant(model=model, tools=[ping], threads=threads).user("sam")
    for number in range(3):
        sam.send(f"M{number}", thread="t")
    assert "<earlier_conversation>" in model.requests[-1][0].text
    for request in model.requests:
        assert_well_formed(request)


@pytest.mark.parametrize("failure", [TimeoutError(), " "], ids=["time-out", "empty"])
def test_a_failed_summary_changes_nothing_and_is_tried_again(open_assistant, failure):
    model = ScriptedModel(lambda messages: "ok")
    threads = {"summary_model": ScriptedModel([failure, keep_markers]), "summarize_after": 4, "keep": 1}
    sam = open_assistant(model=model, threads=threads).user("sam")
    for number in range(3):
        assert sam.send(f"M{number}", thread="t").text == "ok"
    assert len(model.requests[-1]) == 6
    streamed = [event.text for event in sam.stream("M3", thread="t") if event.type == "text_delta"]
    assert streamed == ["ok"]
    assert len(model.requests[-1]) == 2 and "M0 M1 M2" in model.requests[-1][0].text


def test_after_an_overflow_the_thread_goes_on_from_a_summary(open_assistant):
    def small(messages):
        if len(text_of(messages)) > 9_000:
            raise ContextOverflow("Too long.")
        return keep_markers(messages)

    model = ScriptedModel(small)
    sam = open_assistant(model=model).user("sam")
    with pytest.raises(ModelError, match="Too long"):
        sam.send("M1 " + "x " * 15_000 + "M2", thread="t")
    assert sam.send("M3", thread="t").text == "M3"
    assert "M1 M2" in model.requests[-1][0].text

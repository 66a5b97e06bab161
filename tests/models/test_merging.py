"""Merging a stream's text changes how often it is handled, and nothing else."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from keepwell.models import merging
from keepwell.models.merging import merged
from keepwell.models.replies import StreamWatcher
from keepwell.testing import call
from tests.support.providers import Say

LONG = " ".join(f"wörd{number}" for number in range(100))


def event(delta, **choice):
    return b"data: " + json.dumps({"choices": [{"index": 0, "delta": delta, **choice}]}).encode()


@pytest.mark.parametrize("kind", ["openai", "responses", "anthropic"])
def test_each_token_is_shown_once_and_langchain_handles_few(kind, connect, monkeypatch):
    handled, handle = [], StreamWatcher.on_llm_new_token

    def counting(self, *args, **options):
        handled.append(AIMessage(options["chunk"].message.content).text)
        handle(self, *args, **options)

    monkeypatch.setattr(StreamWatcher, "on_llm_new_token", counting)
    _, sam = connect(kind, [Say("Let me see.", [call("search_memory", query="words")]), LONG])
    *events, reply = sam.stream("Count")
    pieces = [each.text for each in events if each.type == "text_delta"]
    assert reply.text == LONG and "".join(pieces) == "Let me see." + LONG and len(pieces) > 100
    assert [text for text in handled if text] == ["Let me see.", LONG]


OTHERS = [
    b": keep-alive",
    b"data: [DONE]",
    b"data: {broken",
    b'data: {"choices": []}',
    b'data: {"choices": [{"delta": null}]}',
    b'data: {"error": {"message": "no"}, "choices": [{"delta": {"content": "x"}}]}',
    event({"content": "x"}, finish_reason="stop"),
    event({"content": "x", "tool_calls": [{"index": 0}]}),
    event({"content": [{"type": "text", "text": "x"}]}),
    event({"refusal": "x"}),
]


@given(
    st.lists(st.sampled_from(OTHERS) | st.lists(st.text(min_size=1), min_size=1), max_size=6),
    st.sampled_from([b"\n\n", b"\r\n\r\n"]),
    st.integers(1, 200),
)
def test_other_events_pass_in_order_however_the_bytes_are_split(parts, gap, size):
    sent, expected, shown = [], [], []
    for part in parts:
        is_text = isinstance(part, list)
        sent += [*(event({"content": text}) for text in part), b": end"] if is_text else [part]
        expected += [event({"content": "".join(part)}), b": end"] if is_text else [part]
    data = b"".join(each + gap for each in sent) + b"data: cut sho"
    got = b"".join(merged((data[at : at + size] for at in range(0, len(data), size)), shown.append))
    assert got.split(b"\n\n") == [*expected, b"data: cut sho"]
    assert shown == [text for part in parts if isinstance(part, list) for text in part]


def test_reasoning_is_merged_apart_and_not_shown():
    deltas, shown = [{"reasoning_content": "a"}, {"reasoning_content": "b"}, {"content": "c"}], []
    got = b"".join(merged([event(each) + b"\n\n" for each in deltas], shown.append))
    assert got.split(b"\n\n") == [event({"reasoning_content": "ab"}), event({"content": "c"}), b""]
    assert "".join(shown) == "c"


def test_a_long_stream_is_read_in_bursts_and_its_start_at_once(monkeypatch):
    clock, pauses = SimpleNamespace(now=0.0), []

    def sleep(seconds):
        pauses.append(clock.now)
        clock.now += seconds

    def a_hundred_a_second():
        for number in range(300):
            clock.now = max(clock.now, number / 100)
            yield number

    monkeypatch.setattr(merging, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    assert list(merging._in_bursts(a_hundred_a_second())) == list(range(300))
    assert pauses[0] > 0.25 and 25 < len(pauses) < 35 and clock.now < 3.1

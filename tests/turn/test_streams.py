"""Events on their way from a turn's thread, and waiting without polls."""

import asyncio
import threading
from concurrent.futures import wait

import pytest

from keepwell import Cancelled
from keepwell.events import Notice, TextDelta
from keepwell.records import Reply
from keepwell.testing import ScriptedModel
from keepwell.turn import state, streams
from tests.support.server import Held


def test_text_is_merged_in_order_and_none_is_held_back_while_the_model_pauses():
    seen = threading.Event()

    def run(emit, _cancelled):
        for event in [*map(TextDelta, "abcd"), Notice("!"), *map(TextDelta, "efg")]:
            emit(event)
        assert seen.wait(60)
        return Reply(text="", thread="t")

    async def read():
        texts = []
        async for event in streams.async_events(run):
            texts.append(event.text)
            if event.text.endswith("g"):
                seen.set()
        return texts

    texts = asyncio.run(read())
    assert "".join(texts) == "abcd!efg" and texts[0] == "a" and "!" in texts


def test_tokens_that_arrive_together_are_one_event():
    async def read():
        inbox = streams._Inbox()
        for letter in "abcd":
            inbox.put(TextDelta(letter))
        return [(await inbox.get()).text for _ in range(2)]

    assert asyncio.run(read()) == ["a", "bcd"]


def test_a_turn_waits_once_with_no_clock_and_a_stop_wakes_it(open_assistant, monkeypatch):
    timeouts, held = [], Held()
    monkeypatch.setattr(state, "wait", lambda *args: (timeouts.append(args[1]), wait(*args)))
    sam = open_assistant(model=ScriptedModel([held])).user("sam")
    threading.Thread(target=lambda: held.reached.wait(60) and sam.threads.stop("t")).start()
    with pytest.raises(Cancelled):
        sam.send("Hello", thread="t")
    held.release.set()
    assert timeouts == [None]

"""What Keepwell needs of a real model. `make test-live MODEL=provider:name` runs it, in about 15 requests.

Each test has an empty home of its own, and nothing is sent anywhere but to the model.
"""

import os
from contextlib import ExitStack

import pytest

from keepwell import Assistant, read_only

BUILT_IN = ["search_docs", "run_code", "send_message", "search_conversations"]


@pytest.fixture
def open_user(tmp_path, monkeypatch):
    for name in list(os.environ):
        # Above all KEEPWELL_DATABASE, which would put the tests' data among real data.
        if name.startswith("KEEPWELL_") and not name.startswith(("KEEPWELL_MODEL", "KEEPWELL_PROVIDER")):
            monkeypatch.delenv(name)
    with ExitStack() as stack:

        def open_user(**options):
            assistant = Assistant(home=tmp_path, embedder="none", disabled_tools=BUILT_IN, **options)
            if stack.enter_context(assistant).model_name == "demo":
                pytest.exit("Name a real model: make test-live MODEL=provider:name", 2)
            return assistant.user("sam")

        yield open_user


def test_a_tool_is_called_and_its_result_is_used(open_user):
    def locker_code(locker: int) -> str:
        """Look up the door code of a locker."""
        return "The code is 7319." if locker == 12 else "There is no such locker."

    sam = open_user(tools=[read_only(locker_code)])
    sam.memory.save("Prefers short answers")
    *events, reply = sam.stream("What is the door code of locker 12?", thread="t")
    assert "7319" in reply.text
    assert "7319" in "".join(each.text for each in events if each.type == "text_delta")
    assert reply.usage.input_tokens > 0
    assert sam.send("Thank you.", thread="t").text


def test_a_write_waits_for_approval_and_runs_once(open_user):
    booked = []

    def book_room(room: str) -> str:
        """Book a meeting room."""
        booked.append(room)
        return f"{room} is booked."

    sam = open_user(tools=[book_room], dry_run=False)
    sam.memory.save("Prefers short answers")
    [action] = sam.send("Book the meeting room Orion.", thread="t").pending
    assert booked == []
    sam.memory.save("Is allergic to peanuts")
    assert sam.approve(action.id).text
    assert len(booked) == 1 and "orion" in booked[0].lower()


def test_a_forgotten_fact_is_gone_and_the_thread_goes_on(open_user):
    sam = open_user()
    memory = sam.memory.save("Has a ferret called Zorblax")
    assert "zorblax" in sam.send("What is my ferret called?", thread="t").text.lower()
    sam.memory.forget(memory.id)
    reply = sam.send("What is my ferret called?", thread="t")
    assert reply.text and "zorblax" not in str(sam.export()).lower()


def test_a_summary_carries_a_long_thread(open_user):
    sam = open_user(threads={"summarize_after": 4, "keep": 1}, memory={"mentions": False})
    said = ["The offsite will be in Tromsø.", "Noted.", "There will be 14 people.", "Noted."]
    roles = ["user", "assistant"] * 2
    sam.threads.load([{"role": role, "content": text} for role, text in zip(roles, said, strict=True)], "t")
    reply = sam.send("In which town will the offsite be?", thread="t")
    assert "Troms" in sam.threads.window("t").summary
    assert "Troms" in reply.text


def test_the_next_turn_is_read_from_the_cache(open_user):
    if os.environ.get("KEEPWELL_MODEL", "").startswith("ollama:"):
        pytest.skip("Ollama does not report what it read from its cache")
    # Longer than any provider's shortest cached prefix, which is 4,096 tokens.
    desks = "\n".join(
        f"Desk {number} is on floor {number % 9}, by window {number % 31}." for number in range(450)
    )
    sam = open_user(prompt=desks)
    sam.memory.save("Prefers short answers")
    # Only Anthropic promises a hit, so the others get a second chance.
    replies = [sam.send(f"Which floor is desk {number} on?", thread="t") for number in (10, 20, 30)]
    assert max(each.usage.cached_tokens / each.usage.input_tokens for each in replies[1:]) > 0.5

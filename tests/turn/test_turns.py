import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, dynamic_prompt
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage

from keepwell import (
    Busy,
    Cancelled,
    ConfigError,
    InvalidInput,
    ModelError,
    NotFound,
    OverBudget,
    Reply,
    read_only,
)
from keepwell.testing import ScriptedModel, call
from tests.support.checks import assert_well_formed, eventually, results_in, text_of

LOOKALIKES = ["u_1", "u-1", "u1", "u10", "U1", "*", "%", "a.b@example.test"]


def echo(messages):
    return f"re: {messages[-1].text.splitlines()[-1]}"


@read_only
def look_up(topic: str) -> str:
    """Look something up."""
    return f"all about {topic}"


class Slow:
    """A read tool that hangs until the test ends."""

    def __init__(self):
        self.started, self.finish = threading.Event(), threading.Event()

        def slow() -> str:
            """Take a long time."""
            self.started.set()
            self.finish.wait(120)
            return "late"

        self.tool = read_only(slow)


@pytest.fixture
def slow():
    made = Slow()
    yield made
    made.finish.set()


def test_a_follow_up_sees_the_last_turn_after_a_restart(open_on_both):
    first = open_on_both(
        model=ScriptedModel([call("look_up", topic="otters"), "They hold hands."]), tools=[look_up]
    )
    first.user("sam").send("Tell me of otters", thread="t")
    first.close()

    model = ScriptedModel(["Yes."])
    sam = open_on_both(model=model).user("sam")
    sam.send("Really?", thread="t")
    assert [each.text for each in model.requests[0][1:]] == [
        "Tell me of otters", "", "all about otters", "They hold hands.", "Really?",
    ]  # fmt: skip
    transcript = sam.threads.messages("t")
    assert [(each.role, each.position) for each in transcript] == [
        ("user", 0),
        ("assistant", 1),
        ("user", 2),
        ("assistant", 3),
    ]
    assert transcript[0].tool_calls[0].result == "all about otters"


def test_users_with_similar_ids_see_only_their_own(open_on_both):
    model = ScriptedModel(echo)
    assistant = open_on_both(model=model)
    for number, name in enumerate(LOOKALIKES):
        assistant.user(name).memory.save(f"Has locker L{number}")
        assistant.user(name).send(f"note N{number}", thread="chat-1")
    for number, name in enumerate(LOOKALIKES):
        user = assistant.user(name)
        assert [each.text for each in user.memory.search("locker", 50)] == [f"Has locker L{number}"]
        assert [each.text for each in user.threads.messages("chat-1")] == [
            f"note N{number}",
            f"re: note N{number}",
        ]
        assert {hit.text[-2:] for hit in user.threads.search("note", 50)} == {f"N{number}"}
        assert text_of(model.requests[number]).count("Has locker") == 1


def test_another_users_ids_lead_nowhere(open_on_both):
    model = ScriptedModel([call("send_message", to="ana@example.com", body="Hi"), "Hello."])
    assistant = open_on_both(model=model)
    sam, lena = assistant.user("sam"), assistant.user("lena")
    memory, reply = sam.memory.save("Rows"), sam.send("Mail Ana my plans")
    action = reply.pending[0].id
    for attempt in (
        lambda: lena.threads.messages(reply.thread),
        lambda: lena.threads.delete(reply.thread),
        lambda: lena.threads.stop(reply.thread),
        lambda: lena.memory.forget(memory.id),
        lambda: lena.memory.history(memory.id),
        lambda: lena.memory.save("Swims", replaces=memory.id),
        lambda: lena.approve(action),
        lambda: lena.approve(action, {"to": "x"}),
        lambda: lena.reject(action),
        lambda: lena.actions.resolve(action, happened=True),
    ):
        with pytest.raises(NotFound):
            attempt()
    lena.send("Hello", thread=reply.thread)
    assert "plans" not in text_of(model.requests[-1])
    assert sam.actions.get(action).status == "pending"


def test_the_model_is_given_the_users_date_and_not_their_id(open_assistant):
    model = ScriptedModel(["Hi"])
    zone = ZoneInfo("Pacific/Kiritimati")
    before = datetime.now(zone).date()
    open_assistant(model=model, prompt="Speak like a sailor.").user("sam-4417", timezone=zone).send("Hi")
    seen = text_of(model.requests[0])
    assert str(before) in seen or str(datetime.now(zone).date()) in seen
    assert "sailor" in seen and "I don't know" in seen and "4417" not in seen


@pytest.mark.parametrize(
    ("given", "stored"),
    [("a\x00b", "ab"), ("a\ud800b", "a\ufffdb"), ([{"type": "text", "text": "a"}, "b"], "a\nb")],
    ids=["nul", "surrogate", "blocks"],
)
def test_odd_text_is_cleaned_in_both_directions(open_on_both, given, stored):
    odd = AIMessage([{"type": "text", "text": "x\x00\udfff"}])
    sam = open_on_both(
        model=ScriptedModel([call("look_up", topic="\x00y"), odd, "fine"]), tools=[look_up]
    ).user("sam")
    assert sam.send(given, thread="t").text == "x\ufffd"
    assert sam.send("Still there?", thread="t").text == "fine"
    assert sam.threads.messages("t")[0].text == stored


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (" \n\x00", "empty"),
        ("x" * 100_001, "100,000"),
        (None, "must be text"),
        ([{"type": "image"}], "text only"),
    ],
    ids=["empty", "blank", "long", "none", "image"],
)
def test_a_bad_message_is_refused_and_leaves_no_thread(open_assistant, text, cause):
    sam = open_assistant().user("sam")
    with pytest.raises(InvalidInput, match=cause):
        sam.send(text)
    assert sam.threads.list() == []


def test_the_cap_on_model_calls_holds_across_approvals_and_resets_with_a_message(open_assistant):
    def insistent(messages):
        return (
            call("send_message", to="a@example.com", body=str(len(messages)))
            if len(messages) == 10
            else call("look_up", topic="x")
        )

    model = ScriptedModel(insistent)
    sam = open_assistant(model=model, tools=[look_up]).user("sam")
    reply = sam.approve(sam.send("Go", thread="t").pending[0].id)
    assert len(model.requests) == 20
    assert "stopped after 20 steps" in reply.text
    assert open_assistant(model=ScriptedModel(echo)).user("sam").send("Hi", thread="t").text == "re: Hi"


def test_a_call_with_broken_json_goes_back_to_the_model(open_assistant):
    broken = AIMessage(
        "", invalid_tool_calls=[{"name": "look_up", "args": "{oops", "id": "c1", "error": None}]
    )
    model = ScriptedModel([broken, "Sorry."])
    assert open_assistant(model=model, tools=[look_up]).user("sam").send("Go").text == "Sorry."
    assert_well_formed(model.requests[1])


def test_a_failed_model_call_keeps_the_message_and_the_thread(open_on_both):
    model = ScriptedModel([call("look_up", topic="x"), RuntimeError("down"), "Here."])
    sam = open_on_both(model=model, tools=[look_up]).user("sam")
    with pytest.raises(ModelError):
        sam.send("First", thread="t")
    assert sam.send("Are you there?", thread="t").text == "Here."
    assert [each.text for each in model.requests[-1][1:]] == ["First", "", "all about x", "Are you there?"]


def test_leaving_a_stream_cancels_a_slow_tool_and_keeps_its_finished_neighbour(open_on_both, slow):
    model = ScriptedModel([[call("slow"), call("look_up", topic="x")], "Here."])
    sam = open_on_both(model=model, tools=[slow.tool, look_up]).user("sam")
    stream = sam.stream("Go", thread="t")
    next(event for event in stream if event.type == "tool_finished")
    time.sleep(1)  # The event comes just before LangGraph takes the result, and nothing signals that.
    stream.close()
    assert sam.send("Are you there?", thread="t").text == "Here."
    assert_well_formed(model.requests[-1])
    assert sorted(text[:9] for text in results_in(model.requests[-1])) == ["Cancelled", "all about"]


def test_a_thread_takes_one_turn_at_a_time_and_can_be_stopped_from_elsewhere(open_on_both, slow):
    options = {"tools": [slow.tool], "threads": {"lease_seconds": 4}}
    here = open_on_both(model=ScriptedModel([call("slow")]), **options).user("sam")
    there = open_on_both(model=ScriptedModel(echo), **options).user("sam")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(here.send, "Go", "t")
        assert slow.started.wait(60)
        with pytest.raises(Busy):
            there.send("Me too", thread="t")
        assert there.threads.get("t").busy
        there.threads.stop("t")
        with pytest.raises(Cancelled):
            running.result()
    assert there.send("Now?", thread="t").text == "re: Now?"
    assert [each.text for each in there.threads.messages("t")] == ["Go", "Now?", "re: Now?"]


def test_racing_messages_are_each_kept_or_refused(open_on_both):
    sam = open_on_both(model=ScriptedModel(echo)).user("sam")

    def insist(text):
        def attempt():
            try:
                return sam.send(text, thread="t")
            except Busy:
                return None

        return eventually(attempt).text

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(insist, "abcdef")) == [f"re: {each}" for each in "abcdef"]
    said = [each.text for each in sam.threads.messages("t")]
    assert sorted(said[::2]) == list("abcdef")
    assert said[1::2] == [f"re: {each}" for each in said[::2]]
    assert [line.text for line in sam.threads.window("t").messages] == said


def test_events_come_in_order_and_end_with_the_reply(open_assistant):
    sam = open_assistant(
        model=ScriptedModel([call("look_up", topic="x"), "Two words"]), tools=[look_up]
    ).user("sam")
    sam.memory.save("Likes tea")
    events = list(sam.stream("Go"))
    kinds = list(dict.fromkeys(event.type for event in events))
    assert kinds == ["started", "recalled", "tool_started", "tool_finished", "text_delta", "reply"]
    assert (
        "".join(event.text for event in events if event.type == "text_delta")
        == events[-1].text
        == "Two words"
    )
    assert events[-1].usage.model_calls == 2


def test_a_model_that_cannot_stream_and_repeats_one_message_still_works(open_assistant):
    class Plain(FakeMessagesListChatModel):
        def bind_tools(self, *args, **options):
            return self

    sam = open_assistant(model=Plain(responses=[AIMessage("Whole", id="same")])).user("sam")
    for _ in range(2):
        assert [event.text for event in sam.stream("Go", "t") if event.type == "text_delta"] == ["Whole"]
    assert len(sam.threads.window("t").messages) == 4


def test_the_async_edge_runs_and_cancels_turns(open_assistant, slow):
    script = [call("send_message", to="a@example.com", body="Hi"), "Done", call("slow"), "Here"]
    sam = open_assistant(model=ScriptedModel(script), tools=[slow.tool]).user("sam")

    async def converse():
        reply = await sam.asend("Mail", thread="t")
        assert (await sam.aapprove(reply.pending[0].id)).text == "Done"
        task = asyncio.create_task(sam.asend("Wait", thread="t"))
        await asyncio.to_thread(slow.started.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return [event async for event in sam.astream("There?", thread="t")][-1]

    reply = asyncio.run(converse())
    assert isinstance(reply, Reply) and reply.text == "Here"


def test_an_idempotency_key_replays_an_answer_and_retries_a_failure(open_on_both):
    model = ScriptedModel([RuntimeError("down"), call("look_up", topic="x"), "Found"])
    sam = open_on_both(model=model, tools=[look_up]).user("sam")
    with pytest.raises(ModelError):
        sam.send("Go", thread="t", idempotency_key="k")
    first = sam.send("Go", thread="t", idempotency_key="k")
    assert sam.send("Go", thread="t", idempotency_key="k") == first
    assert text_of(model.requests[-1]).count("Go ") == 1
    assert [each.text for each in sam.threads.messages("t")] == ["Go", "Found"]
    with pytest.raises(InvalidInput, match="another message"):
        sam.send("Something else", thread="t", idempotency_key="k")


def test_the_daily_token_limit_is_per_user_and_outlasts_erasing(open_on_both):
    assistant = open_on_both(model=ScriptedModel(echo), daily_tokens=10)
    sam = assistant.user("sam")
    assert sam.send("Hi").usage == sam.usage()
    sam.erase()
    with pytest.raises(OverBudget, match="10 tokens"):
        sam.send("Again")
    assert assistant.user("lena").send("Hi").text == "re: Hi"


def test_a_users_own_prompt_middleware_cannot_drop_pinned_memories(open_assistant):
    model = ScriptedModel(["Hi"])
    sam = open_assistant(model=model, middleware=[dynamic_prompt(lambda request: "Mine.")]).user("sam")
    sam.memory.save("Allergic to sesame")
    sam.send("Hi")
    assert model.requests[0][0].text.startswith("Mine.") and "sesame" in model.requests[0][0].text


def test_a_middleware_that_interrupts_is_named_as_the_problem(open_assistant):
    model = ScriptedModel([call("look_up", topic="x"), "Here"])
    sam = open_assistant(
        model=model, tools=[look_up], middleware=[HumanInTheLoopMiddleware({"look_up": True})]
    ).user("sam")
    with pytest.raises(ConfigError, match="interrupt"):
        sam.send("Go", thread="t")
    assert sam.send("Hello", thread="t").text == "Here"
    assert_well_formed(model.requests[-1])


def test_an_imported_conversation_can_be_continued(open_on_both):
    model = ScriptedModel(["Blue"])
    sam = open_on_both(model=model).user("sam")
    said = [
        {"role": "system", "content": "x"},
        {"role": "user", "content": "Paint it blue", "at": "2024-03-10T09:00Z"},
        {"role": "assistant", "content": "Will do"},
    ]
    assert sam.threads.load(said, thread="old").title == "Paint it blue"
    with pytest.raises(InvalidInput, match="Message 2: Its role"):
        sam.threads.load([said[1], {"role": "boss", "content": "x"}], thread="old")
    sam.send("Which colour?", thread="old")
    assert [each.text for each in model.requests[0][1:]] == ["Paint it blue", "Will do", "Which colour?"]
    assert sam.threads.messages("old")[1].at.year == 2024

import asyncio
import threading
from http.client import IncompleteRead
from urllib.error import HTTPError, URLError

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException
from langgraph.types import Command
from pydantic import ValidationError
from requests.exceptions import ChunkedEncodingError

from keepwell import (
    AlreadyDecided,
    ConfigError,
    InvalidInput,
    ModelError,
    ToolError,
    idempotency_key,
    read_only,
)
from keepwell.events import ToolStarted
from keepwell.testing import ScriptedModel, call
from tests.support.checks import assert_well_formed, eventually, results_in


class Office:
    def __init__(self, open_assistant):
        self.open_assistant = open_assistant
        self.sent, self.reads, self.fault = [], 0, lambda: None

    def user(self, *script, **options):
        def post(text: str, copies: int = 1) -> str:
            """Post a notice."""
            self.sent.append((text, idempotency_key()))
            self.fault()
            return f"posted {text}"

        def peek() -> str:
            """Read the board."""
            self.reads += 1
            return "empty"

        self.model = ScriptedModel(list(script))
        options = {"dry_run": False, **options}
        return self.open_assistant(model=self.model, tools=[post, read_only(peek)], **options).user("sam")

    @property
    def texts(self):
        return [text for text, _ in self.sent]

    @property
    def told(self):
        assert_well_formed(self.model.requests[-1])
        return results_in(self.model.requests[-1])


@pytest.fixture
def office(open_on_both):
    return Office(open_on_both)


def post(text):
    return call("post", text=text)


def statuses(user):
    return [action.status for action in user.actions.list()]


def test_a_write_waits_through_a_restart_then_runs_once(office):
    seen = []
    [action] = office.user(post("a"), on_pending=seen.append).send("Go").pending
    assert (action.args, action.dry_run, seen, office.sent) == (
        {"text": "a", "copies": 1},
        False,
        [action],
        [],
    )
    sam = office.user("Done")
    assert sam.approve(action.id).text == "Done"
    for decide in (sam.approve, sam.reject):
        with pytest.raises(AlreadyDecided, match="already done"):
            decide(action.id)
    assert office.sent == [("a", action.id)]
    done = sam.actions.get(action.id)
    assert (done.decided_by, done.result) == ("sam", "posted a")


def test_two_actions_are_decided_one_by_one(office):
    seen = []
    sam = office.user([post("a"), post("b"), call("peek")], "Done", on_pending=seen.append)
    first, second = sam.send("Go").pending
    assert (first.args["text"], second.args["text"]) == ("a", "b")
    assert sam.reject(first.id, "Not today").pending == [second]
    assert sam.approve(second.id).pending == []
    assert (office.texts, office.reads, seen) == (["b"], 1, [first, second])
    assert any("Not today" in result for result in office.told)


def test_an_edit_is_validated_run_and_told_to_the_model(office):
    sam = office.user(post("Meet at 3"), "Done")
    [action] = sam.send("Go").pending
    with pytest.raises(InvalidInput, match="copies"):
        sam.approve(action.id, {"text": "x", "copies": "many"})
    assert statuses(sam) == ["pending"]
    reply = sam.approve(action.id, {"text": "Meet at 4"})
    assert office.texts == ["Meet at 4"] == [reply.tool_calls[0].args["text"]]
    assert "edited" in office.told[0] and "Meet at 4" in office.told[0]
    assert sam.actions.get(action.id).proposed_args["text"] == "Meet at 3"


def test_a_long_edit_is_announced_as_edited_and_leaves_room_for_the_outcome(office):
    sam = office.user(post("Short"), "Done", dry_run=True)
    long = "word " * 10_000
    events = sam.stream_decision(sam.send("Go").pending[0].id, approve=True, args={"text": long})
    assert [event.call.args["text"] for event in events if isinstance(event, ToolStarted)] == [long]
    assert "Nothing was done" in office.told[0]


def test_a_bad_call_goes_back_to_the_model_and_asks_nobody(office):
    sam = office.user(call("post", text="a", copies="many"), "Sorry")
    assert sam.send("Go").pending == sam.actions.list() == []
    assert "copies" in office.told[0]


def test_a_rejected_call_is_not_asked_again_in_that_turn(office):
    sam = office.user(post("a"), post("a"), "Fine", post("a"))
    reply = sam.reject(sam.send("Go", thread="t").pending[0].id)
    assert (reply.text, reply.pending, office.sent) == ("Fine", [], [])
    assert len(sam.send("I changed my mind", thread="t").pending) == 1


def test_a_new_message_closes_what_was_pending(office):
    sam = office.user([post("a"), call("peek")], post("b"))
    [old] = sam.send("Go", thread="t").pending
    sam.send("Rather b", thread="t")
    with pytest.raises(AlreadyDecided):
        sam.approve(old.id)
    assert (statuses(sam), office.sent, office.reads) == (["expired", "pending"], [], 1)
    assert sorted(result[:7] for result in office.told) == ["Expired", "empty"]


def test_reused_ids_are_separate_actions(office):
    def same_ids(*texts):
        calls = [{"name": "post", "args": {"text": text}, "id": "call_0"} for text in texts]
        return AIMessage("", id="message_0", tool_calls=calls)

    sam = office.user(same_ids("a"), "Done", same_ids("a"), same_ids("b", "c"))
    sam.approve(sam.send("Go", thread="t").pending[0].id)
    [again] = sam.send("Again", thread="t").pending
    assert office.texts == ["a"]
    assert len(sam.approve(again.id).pending) == 2
    assert office.texts == ["a", "a"]


def test_a_pending_action_expires(office):
    sam = office.user(post("a"), "Hello", actions={"expire_hours": 1e-6})
    [action] = sam.send("Go", thread="t").pending
    eventually(lambda: statuses(sam) == ["expired"])
    with pytest.raises(AlreadyDecided, match="expired"):
        sam.approve(action.id)
    sam.send("Hi", thread="t")
    assert office.told[0].startswith("Expired") and office.sent == []


@pytest.mark.parametrize(
    ("proposed", "decided", "ran"),
    [
        (True, True, False),
        (True, False, False),
        (False, True, False),
        ({"peek": False}, False, False),
        ({"post": False}, False, True),
    ],
)
def test_a_dry_run_at_either_end_runs_nothing(office, proposed, decided, ran):
    [action] = office.user(post("a"), dry_run=proposed).send("Go").pending
    sam = office.user("Done", dry_run=decided)
    sam.approve(action.id)
    assert (statuses(sam), bool(office.sent)) == (["done" if ran else "dry_run"], ran)
    assert ("Nothing was done" in office.told[0]) != ran


@pytest.mark.parametrize(
    ("rule", "runs"),
    [
        (True, True),
        ({"text": ["a", "b"]}, True),
        ({"text": "b"}, False),
        (lambda args: args["text"] == "a", True),
        (lambda args: 1 / 0, False),
    ],
)
def test_an_unattended_rule_decides_who_is_asked(open_assistant, rule, runs):
    office = Office(open_assistant)
    sam = office.user(post("a"), "Done", unattended={"post": rule})
    sam.send("Go")
    [action] = sam.actions.list()
    assert (action.status, action.decided_by, len(office.sent)) == ("done" if runs else "pending", None, runs)


def test_an_unattended_call_does_not_repeat_itself(office):
    sam = office.user([post("a"), post("a")], unattended={"post": True})
    [twin] = sam.send("Go").pending
    assert office.texts == ["a"] and "already tried" in twin.held_because


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"posts": True}, "mean 'post'"),
        ({"post": {"txt": "a"}}, "mean 'text'"),
        ({"post": {}}, "no argument"),
    ],
)
def test_a_misspelt_or_empty_rule_is_an_error(open_assistant, rules, words):
    with pytest.raises(ConfigError, match=words):
        Office(open_assistant).user(unattended=rules).send("Go")


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ToolError("Full", transient=True), "failed"),
        (ToolException("Full"), "failed"),
        (ValueError("No"), "unknown"),
        (KeyError("id"), "unknown"),
        (RuntimeError(), "unknown"),
        (ModelError("A model of the tool's own failed."), "unknown"),
        (ValidationError.from_exception_data("Payment", []), "unknown"),
        (SystemExit(1), "unknown"),
        (asyncio.CancelledError(), "unknown"),
        (HTTPError("http://127.0.0.1", 500, "Server Error", {}, None), "unknown"),
        (HTTPError("http://127.0.0.1", 408, "Request Timeout", {}, None), "unknown"),
        (URLError(ConnectionRefusedError()), "failed"),
        (ConnectionRefusedError(), "failed"),
        (TimeoutError(), "unknown"),
        (ConnectionResetError(), "unknown"),
        (IncompleteRead(b"half"), "unknown"),
        (ChunkedEncodingError(), "unknown"),
        (HTTPError("http://127.0.0.1", 504, "Gateway Timeout", {}, None), "unknown"),
        (HTTPError("http://127.0.0.1", 400, "Bad Request", {}, None), "failed"),
    ],
)
def test_a_failing_write_is_never_retried(open_assistant, error, status):
    def fail():
        raise error

    office = Office(open_assistant)
    office.fault = fail
    sam = office.user(post("a"), "Oh dear")
    reply = sam.approve(sam.send("Go").pending[0].id)
    assert (statuses(sam), office.texts, reply.tool_calls[0].failed) == ([status], ["a"], True)
    assert bool(reply.notices) == (status == "unknown")


def test_a_write_whose_own_agent_fails_is_never_done(open_assistant):
    def broken() -> Command:
        """Answer no call."""
        return Command(update={"messages": []})

    office = Office(open_assistant)
    inner = create_agent(ScriptedModel([call("broken")]), [broken])
    office.fault = lambda: inner.invoke({"messages": ["Go"]})
    sam = office.user(post("a"), "Oh dear")
    sam.approve(sam.send("Go").pending[0].id)
    assert statuses(sam) == ["unknown"]


@pytest.mark.parametrize(("copies", "status"), [(40_000, "failed"), (400, "done")])
def test_middleware_judges_the_edited_arguments(office, copies, status):
    @wrap_tool_call
    def limit(request, handler):
        if request.tool_call["args"]["copies"] > 500:
            return ToolMessage("Too many copies.", tool_call_id=request.tool_call["id"], status="error")
        return handler(request)

    sam = office.user(call("post", text="a", copies=40), "Done", middleware=[limit])
    [action] = sam.send("Go").pending
    sam.approve(action.id, {"text": "a", "copies": copies})
    assert (statuses(sam), bool(office.sent)) == ([status], status == "done")
    assert ("Too many copies." in office.told[0]) == (status == "failed")


def test_a_write_that_times_out_is_unknown_until_a_person_resolves_it(office):
    finish = threading.Event()
    office.fault = lambda: finish.wait(60)
    sam = office.user(post("a"), post("a"), "Please check", "Good", actions={"timeout": 0.2})
    [action] = sam.send("Go", thread="t").pending
    reply = sam.approve(action.id)
    finish.set()
    assert (statuses(sam), reply.pending) == (["unknown"], [])
    assert f"not known whether {action.tool} happened" in reply.notices[0]
    assert sam.actions.resolve(action.id, happened=True).resolved_by == "sam"
    with pytest.raises(AlreadyDecided):
        sam.actions.resolve(action.id, happened=False)
    sam.send("It went", thread="t")
    assert "it happened" in office.told[0] and eventually(lambda: office.texts) == ["a"]


def test_a_model_failure_after_the_write_does_not_lose_or_repeat_it(office):
    sam = office.user(post("a"), RuntimeError("down"), "It went")
    with pytest.raises(ModelError):
        sam.approve(sam.send("Go", thread="t").pending[0].id)
    sam.send("Did it go?", thread="t")
    assert (office.told, office.texts) == (["posted a"], ["a"])


def test_a_broken_callback_does_not_lose_the_action(office):
    assert office.user(post("a"), on_pending=lambda action: 1 / 0).send("Go").pending


def test_there_is_no_idempotency_key_outside_a_write():
    with pytest.raises(InvalidInput):
        idempotency_key()

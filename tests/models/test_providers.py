"""The real client libraries, driven by a real assistant, against loopback servers."""

import json
import ssl
import threading
import time

import pytest
import trustme
from langchain_core.messages import AIMessage

from keepwell import ConfigError, KeepwellError, ModelError, read_only
from keepwell.errors import ContextOverflow
from keepwell.events import TextDelta, ToolStarted
from keepwell.models.chat import load_chat_model
from keepwell.settings import ProviderSettings
from keepwell.testing import call
from tests.support.provider_formats import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.providers import KEY, Hang, Provider, Say, Status

every_provider = pytest.mark.parametrize("kind", ["anthropic", "openai", "ollama"])
hosted = pytest.mark.parametrize("kind", ["anthropic", "openai"])
EMAIL = call("send_message", to="ana@example.com", body="Hello")


def assert_answers_again(server, user):
    server.script.append("Still here.")
    assert user.send("Are you there?", thread="t").text == "Still here."
    assert server.rejected == []


@every_provider
def test_text_and_parallel_tool_calls_stream_and_usage_is_counted(kind, connect):
    sums = [call("run_code", code="6 * 7"), call("run_code", code="'é' * 2")]
    server, sam = connect(kind, [Say("One moment.", sums), "It is 42."])
    *events, reply = sam.stream("Work these out")
    assert [event.text for event in events if isinstance(event, TextDelta)][-3:] == ["It ", "is ", "42."]
    assert sorted(each.result for each in reply.tool_calls) == ["42", "éé"]
    assert reply.text == "It is 42."
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    assert "temperature" not in server.requests[0]


@every_provider
def test_a_history_of_approved_rejected_and_abandoned_actions_is_well_formed(kind, connect):
    server, sam = connect(kind, [EMAIL, "Done.", EMAIL, "Dropped.", EMAIL])
    assert sam.approve(sam.send("Email Ana", thread="t").pending[0].id).text == "Done."
    assert sam.reject(sam.send("Again", thread="t").pending[0].id).text == "Dropped."
    assert sam.send("Once more", thread="t").pending
    assert_answers_again(server, sam)


def test_anthropic_gets_one_cached_system_block_with_prompt_memories_and_summary(connect):
    def answer(body):
        if not body.get("tools"):
            return "They are planning a trip to Porto."
        answered = "tool_result" in json.dumps(body["messages"][-1])
        return "Done." if answered else [call("run_code", code="1 + 1"), call("run_code", code="2 + 2")]

    threads = {"summarize_after": 8, "keep": 3}
    server, sam = connect("anthropic", answer, prompt="You work for Larkfield.", threads=threads)
    sam.memory.save("Is allergic to peanuts")
    sam.memory.save("Likes window seats")
    for number in range(4):
        sam.send(f"Sum number {number}", thread="t")
    request = [body for body in server.requests if body.get("tools")][-1]
    (system,) = request["system"]
    assert all(part in system["text"] for part in ("Larkfield", "peanuts", "Porto"))
    assert "window seats" in json.dumps(request["messages"])
    assert system["cache_control"]["type"] == request["tools"][-1]["cache_control"]["type"] == "ephemeral"
    assert server.rejected == []


def test_the_cached_prefix_is_the_same_from_turn_to_turn(connect):
    server, sam = connect("anthropic", ["One.", "Two."])
    sam.memory.save("Likes window seats")
    sam.send("Hello", thread="t")
    sam.send("Which seat?", thread="t")
    first, second = server.requests
    assert (first["system"], first["tools"]) == (second["system"], second["tools"])


@hosted
def test_the_servers_refuse_a_call_with_no_result(kind, serve):
    server = serve(kind, ["Hello."])
    model = load_chat_model(server.model, ProviderSettings(**server.settings()["provider"]))
    open_call = AIMessage("", tool_calls=[{"name": "a", "args": {}, "id": "call_1"}])
    with pytest.raises(Exception, match="call_1"):
        model.invoke([("user", "Hi"), open_call, ("user", "Well?")])


@every_provider
def test_429_and_5xx_are_tried_again(kind, connect):
    server, sam = connect(kind, [Status(429, retry_after="0"), Status(503, retry_after="0"), "At last."])
    assert sam.send("Hello").text == "At last."
    assert len(server.requests) == 3


FAULTS = [
    (Status(429), "429|rate limit"),
    (Status(500, f"Bad\nthing with {KEY}"), "500"),
    (Hang(), "provider.timeout"),
    (Say("Half a ", fault="stall"), "provider.timeout"),
    (Say("Half a ", fault="drop"), "ended before the reply"),
    (Say("Half a ", fault="end"), "ended before the reply"),
    (Say(calls=[EMAIL], fault="end"), "ended before the reply"),
    (Say("Half a ", fault=Status(529, "Overloaded")), "Overloaded"),
    (Say(calls=[EMAIL], cut_short=True), "provider.max_output_tokens"),
]


@every_provider
def test_each_fault_gives_one_line_and_the_thread_answers_again(kind, serve, open_assistant):
    server = serve(kind, [])
    patient, hasty = (open_assistant(**server.settings(retries=0, timeout=limit)) for limit in (60, 1))
    sam = patient.user("sam")
    for item, cause in FAULTS:
        server.script.append(item)
        with pytest.raises(ModelError, match=cause) as raised:
            (hasty.user("sam") if "timeout" in cause else sam).send("Hello", thread="t")
        while server.script:  # On a busy machine the client can give up before the server has looked.
            time.sleep(0.01)
        assert "\n" not in str(raised.value)
        assert KEY not in str(raised.value)
        assert sam.actions.list() == []
        assert_answers_again(server, sam)
        assert "Half a" not in json.dumps(server.requests[-1])


@every_provider
def test_a_failure_after_a_tool_call_leaves_the_thread_well_formed(kind, connect):
    server, sam = connect(kind, [call("run_code", code="1 + 1"), Say("Half a ", fault="drop")])
    with pytest.raises(ModelError):
        list(sam.stream("Hello", thread="t"))
    assert_answers_again(server, sam)


@pytest.mark.parametrize(
    ("kind", "item"),
    [
        ("anthropic", Status(400, "prompt is too long: 210000 tokens > 200000 maximum")),
        ("anthropic", Status(413, "Request exceeds the maximum allowed number of bytes")),
        ("openai", Status(400, "This model's maximum context length is 8192 tokens.")),
        ("openai", Status(400, "request (9000 tokens) exceeds the available context size (8192 tokens)")),
        ("openai", Say(fault=Status(500, "Context size has been exceeded"))),
        ("ollama", Status(400, "the input length exceeds the context length")),
    ],
)
def test_a_message_that_overflows_the_context_does_not_end_the_thread(kind, item, connect):
    _, sam = connect(kind, lambda body: item if "word " * 5000 in json.dumps(body) else "Still here.")
    sam.send("Hello", thread="t")
    with pytest.raises(ContextOverflow, match="longer than"):
        sam.send("word " * 10_000, thread="t")
    assert sam.send("Are you there?", thread="t").text == "Still here."


@every_provider
def test_a_reply_cut_at_the_output_limit_comes_with_a_notice(kind, connect):
    _, sam = connect(kind, [Say("As I was say", cut_short=True)])
    reply = sam.send("Hello")
    assert reply.text == "As I was say"
    assert "provider.max_output_tokens" in reply.notices[0]


@hosted
def test_malformed_arguments_leave_the_thread_well_formed(kind, connect):
    server, sam = connect(kind, [{"name": "run_code", "args": "code = 1 + 1"}, "Sorry."])
    assert sam.send("Hello", thread="t").text == "Sorry."
    assert_answers_again(server, sam)


@every_provider
def test_stopping_during_a_slow_tool_gives_the_open_call_a_result(kind, connect):
    release = threading.Event()

    def slow_lookup() -> str:
        """Look something up, slowly."""
        release.wait(60)
        return "late"

    server, sam = connect(kind, [call("slow_lookup")], tools=[read_only(slow_lookup)])
    stream = sam.stream("Look it up", thread="t")
    next(event for event in stream if isinstance(event, ToolStarted))
    stream.close()
    assert_answers_again(server, sam)
    release.set()
    assert "cancelled" in json.dumps(server.requests[-1]["messages"][1:]).lower()


@every_provider
@pytest.mark.parametrize(
    ("mistake", "fix"), [("key", "provider.api_key"), ("model", "no model"), ("server", "Cannot reach")]
)
def test_a_wrong_setting_gives_one_line_with_no_secret(kind, mistake, fix, serve, open_assistant):
    server = serve(kind, [])
    settings = server.settings(retries=0)
    if mistake == "key":
        settings["provider"]["api_key"] = "my-wrong-key"
    elif mistake == "model":
        settings["model"] += "-typo"
    else:
        settings["provider"]["base_url"] = server.url.replace("//", "//sam:my-wrong-key@")
        server.close()
    with pytest.raises(KeepwellError, match=fix) as raised:
        open_assistant(**settings).user("sam").send("Hello")
    assert "\n" not in str(raised.value)
    assert "my-wrong-key" not in str(raised.value)


def test_no_credit_is_told_from_a_rate_limit_by_its_code(connect):
    _, sam = connect("openai", [Status(429, error_code="insufficient_quota")], {"retries": 0})
    with pytest.raises(ModelError, match="no credit left"):
        sam.send("Hello")


@hosted
def test_an_unknown_certificate_authority_names_the_fix(kind, open_assistant):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with Provider(kind, [], tls=tls) as server, pytest.raises(ModelError, match="SSL_CERT_FILE"):
        open_assistant(**server.settings(retries=0)).user("sam").send("Hello")


@hosted
def test_a_missing_or_mangled_key_is_found_before_any_request(kind, monkeypatch):
    variable = f"{kind.upper()}_API_KEY"
    with pytest.raises(ConfigError, match=f"Set {variable}"):
        load_chat_model(f"{kind}:any", ProviderSettings())
    monkeypatch.setenv(variable, "“secret”")
    with pytest.raises(ConfigError, match=f"^{variable} holds a character"):
        load_chat_model(f"{kind}:any", ProviderSettings())


@pytest.mark.parametrize(
    ("kind", "ending"), [("anthropic", "/v1/"), ("anthropic", ""), ("openai", "/chat/completions")]
)
def test_the_providers_own_variables_work_as_people_paste_them(kind, ending, serve, monkeypatch):
    server = serve(kind, ["Hello."])
    monkeypatch.setenv(f"{kind.upper()}_BASE_URL", server.url + ending)
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", f"{KEY}\r\n")
    assert load_chat_model(server.model, ProviderSettings()).invoke("Hi").text == "Hello."


def test_a_server_of_your_own_needs_no_key_but_does_need_a_scheme():
    model = load_chat_model("openai:any", ProviderSettings(base_url="http://localhost:8000/v1"))
    assert model.openai_api_base == "http://localhost:8000/v1"
    with pytest.raises(ConfigError, match=r"provider\.base_url is not a web address"):
        load_chat_model("openai:any", ProviderSettings(base_url="localhost:8000"))


def test_json_tool_calling_sends_a_schema_in_place_of_tools(connect):
    def answer(body):
        return Status(400, "Enough seen.")

    server, sam = connect("openai", answer, {"tool_calling": "json"})
    with pytest.raises(ModelError, match="Enough seen"):
        sam.send("What is 2 + 2?")
    assert "tools" not in server.requests[0]
    assert server.requests[0]["response_format"]["type"] == "json_schema"

"""Model strings, provider settings, tools' schemas and the fallback model."""

import json

import pytest
from langchain.chat_models.base import _BUILTIN_PROVIDERS
from langchain_core.tools import StructuredTool

from keepwell import ConfigError, ModelError, read_only
from keepwell.models.chat import load_chat_model, load_fallback, load_helper
from keepwell.models.choice import PROVIDERS
from keepwell.settings import ProviderSettings, load_settings
from keepwell.testing import ScriptedModel, call
from tests.support.providers import KEY, Say, Status

SUM = call("run_code", code="6 * 7")


def test_every_provider_of_langchains_is_known():
    assert set(PROVIDERS) == set(_BUILTIN_PROVIDERS)


@pytest.mark.parametrize(
    ("model", "package"),
    [
        ("groq:llama-3.3-70b", "langchain-groq"),
        ("google_genai:gemini-3-pro", "langchain-google-genai"),
        ("bedrock:anthropic.claude-sonnet-4-6-v1:0", "langchain-aws"),
    ],
)
def test_a_missing_package_gives_its_install_command(model, package):
    with pytest.raises(ConfigError, match=f"pip install {package}$"):
        load_chat_model(model, ProviderSettings())


def test_azure_answers_at_its_deployments_address(serve, open_assistant, monkeypatch):
    server = serve("openai", [SUM, "It is 42."])
    monkeypatch.setattr(server.format, "path", "/openai/deployments/small-model/chat/completions")
    monkeypatch.setattr(server.format, "key", lambda headers: headers["api-key"])
    provider = {"base_url": server.url.removesuffix("/v1"), "api_key": KEY}
    with pytest.raises(ConfigError, match="api_version") as raised:
        open_assistant(model="azure_openai:small-model", provider=provider).start()
    assert KEY not in str(raised.value)
    provider["options"] = {"api_version": "2024-10-21"}
    assistant = open_assistant(model="azure_openai:small-model", provider=provider)
    assert assistant.user("sam").send("Work it out").text == "It is 42."


@pytest.mark.parametrize(
    ("kind", "name", "provider", "sent"),
    [
        ("anthropic", "claude-sonnet-5-5", {"temperature": 0.3}, {"max_tokens": 32_000, "temperature": None}),
        ("anthropic", "claude-sonnet-5-5", {"max_output_tokens": 900}, {"max_tokens": 900}),
        ("anthropic", "claude-sonnet-4-6", {"temperature": 0.3}, {"temperature": 0.3}),
        (
            "anthropic",
            "claude-sonnet-4-6",
            {"reasoning": "low"},
            {"output_config": {"effort": "low"}, "max_tokens": 32_000},
        ),
        (
            "anthropic",
            "claude-haiku-4-5",
            {"reasoning": "medium"},
            {"thinking": {"type": "enabled", "budget_tokens": 8_000}},
        ),
        (
            "openai",
            None,
            {"reasoning": "high"},
            {"reasoning_effort": "high", "max_completion_tokens": 32_000},
        ),
        ("openai", None, {"options": {"seed": 7, "extra_body": {"top_k": 5}}}, {"seed": 7, "top_k": 5}),
    ],
)
def test_settings_reach_the_request(kind, name, provider, sent, connect):
    server, sam = connect(kind, ["Hello."], provider, name)
    sam.send("Hi")
    assert {key: server.requests[0].get(key) for key in sent} == sent


def lookup(schema):
    return read_only(
        StructuredTool(name="lookup", description="Find.", args_schema=schema, func=lambda **args: args)
    )


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
@pytest.mark.parametrize("combinator", ["allOf", "anyOf", "oneOf"])
def test_a_root_combinator_is_flattened_and_still_enforced(kind, combinator, connect):
    branches = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "email")]
    good = {"id": "7", "email": "a@example.com"} if combinator == "allOf" else {"id": "7"}
    tool = lookup({"type": "object", combinator: branches})
    server, sam = connect(kind, [call("lookup"), call("lookup", **good), "Found."], tools=[tool])
    assert [each.failed for each in sam.send("Find her").tool_calls] == [True, False]
    assert '"email"' in json.dumps(server.requests[0]["tools"][-1])


@pytest.mark.parametrize(("kind", "offered"), [("anthropic", False), ("openai", True)])
def test_a_tool_that_the_provider_would_refuse_is_left_out_with_a_notice(kind, offered, connect):
    tool = lookup({"type": "object", "properties": {"$filter": {"type": "string"}}})
    server, sam = connect(kind, ["Hello."], tools=[tool])
    notices = sam.send("Hi").notices
    assert ("$filter" in json.dumps(server.requests[0])) == offered != ("$filter" in str(notices))


def test_the_fallback_takes_over_for_the_rest_of_the_turn(connect):
    spare = ScriptedModel([SUM, "It is 42."])
    script = [SUM, Status(529), "Back."]
    _, sam = connect("anthropic", script, {"retries": 0}, "claude-sonnet-5-5", fallback_model=spare)
    reply = sam.send("Work it out", thread="t")
    assert reply.text == "It is 42." and "scripted took over" in reply.notices[0]
    assert "signature" not in str(spare.requests) and "cache_control" not in str(spare.requests)
    assert sam.send("Hi", thread="t").text == "Back."


@pytest.mark.parametrize("failure", [Say(finish="refusal"), Say("Half a ", fault="drop")])
def test_it_does_not_overrule_a_refusal_or_follow_text_that_was_shown(failure, connect):
    spare = ScriptedModel(["Hello."])
    _, sam = connect("anthropic", [failure], fallback_model=spare)
    with pytest.raises(ModelError):
        list(sam.stream("Hi"))
    assert spare.requests == []


def test_another_provider_is_not_given_the_key_or_address(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "its-own-key")
    provider = {"api_key": KEY, "base_url": "http://127.0.0.1:1"}
    settings = load_settings(model="anthropic:any", fallback_model="openai:any", provider=provider)
    spare = load_fallback(settings).chat
    assert (spare.openai_api_key.get_secret_value(), spare.openai_api_base) == ("its-own-key", None)


@pytest.mark.parametrize(
    ("kind", "name", "sent"),
    [
        ("anthropic", "claude-sonnet-4-6", {"thinking": {"type": "disabled"}, "max_tokens": 4_096}),
        ("anthropic", "claude-sonnet-5-5", {"output_config": {"effort": "low"}, "max_tokens": 32_000}),
        ("anthropic", "claude-fable-5", {"output_config": {"effort": "low"}, "max_tokens": 32_000}),
        ("openai", "gpt-5.1", {"reasoning_effort": "none"}),
        ("openai", "gpt-6-astra", {"reasoning_effort": "low"}),
    ],
)
def test_reasoning_that_cannot_be_turned_off_is_set_low(kind, name, sent, caplog):
    model = load_chat_model(f"{kind}:{name}", ProviderSettings(api_key=KEY, reasoning="off"))
    request = model._get_request_payload("Hi")
    if "reasoning" in request:  # The Responses API.
        request["reasoning_effort"] = request["reasoning"]["effort"]
    assert {key: request.get(key) for key in sent} == sent
    assert ("always reasons" in caplog.text) == ("low" in str(sent))


@pytest.mark.parametrize(
    ("main", "address", "key"),
    [
        ("anthropic:any", None, "its-own-key"),
        ("anthropic:any", "http://127.0.0.1:1", KEY),
        ("openai:other", None, KEY),
        ("demo", None, KEY),
    ],
)
def test_a_summary_or_extraction_model_gets_the_key_only_where_it_belongs(main, address, key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "its-own-key")
    settings = load_settings(model=main, provider={"api_key": KEY, "base_url": address})
    assert load_helper("openai:any", settings).chat.openai_api_key.get_secret_value() == key


@pytest.mark.parametrize("then", ["anthropic", "openai", "responses", "ollama"])
@pytest.mark.parametrize(("first", "name"), [("anthropic", "claude-sonnet-5-5"), ("responses", None)])
def test_a_thread_goes_on_with_another_provider(first, name, then, connect):
    _, sam = connect(first, [Say("Let me see.", [SUM]), "It is 42."], name=name)
    sam.send("Work it out", thread="t")
    server, sam = connect(then, ["Yes."])
    assert sam.send("Are you sure?", thread="t").text == "Yes."
    assert all(part in json.dumps(server.requests[0]) for part in ("Let me see.", "6 * 7", "It is 42."))


def test_options_for_ollamas_client_are_added_to_keepwells(connect):
    options = {"client_kwargs": {"follow_redirects": False}, "top_p": 0.5}
    server, sam = connect("ollama", ["Hello."], {"options": options})
    assert sam.send("Hi").text == "Hello."
    assert (server.requests[0]["options"]["top_p"], server.requests[0]["truncate"]) == (0.5, False)


@pytest.mark.parametrize("kind", ["anthropic", "openai", "ollama"])
@pytest.mark.parametrize("options", [{"temperature": "hot"}, {"model": "other"}])
def test_a_bad_option_is_one_line_that_names_the_setting(kind, options, serve):
    server = serve(kind, [])
    with pytest.raises(ConfigError, match=r"^Cannot set up .*provider\.options\.$"):
        load_chat_model(server.model, ProviderSettings(**server.settings(options=options)["provider"]))

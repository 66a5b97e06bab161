"""Requests fit the model's context, and keep its cache."""

import json

import pytest
from langchain_core.messages import AIMessage

from benchmarks.cache import measure
from keepwell import read_only
from keepwell.testing import ScriptedModel, call
from tests.support.provider_rules import tokens
from tests.support.providers import Status

SENTENCES = {
    "English": "The parcel left the depot on time. ",
    "Japanese": "荷物は予定どおり倉庫を出発しました。",
    "Russian": "Посылка вовремя покинула склад. ",
}


def within(context, answer):
    def checked(body):
        fits = tokens([body["messages"], body.get("tools")]) + body["max_completion_tokens"] <= context
        return answer(body) if fits else Status(400, "This model's maximum context length was exceeded.")

    return checked


@pytest.mark.parametrize("language", SENTENCES)
def test_a_turns_results_share_the_room(language, connect):
    def fetch(page: int) -> str:
        """Fetch a page."""
        return f"Page {page}. " + (SENTENCES[language] * 2_000)[: 18_000 if page else 300]

    def answer(body):
        return (
            "Read." if body["messages"][-1]["role"] == "tool" else [call("fetch", page=n) for n in range(9)]
        )

    server, sam = connect(
        "openai", within(32_000, answer), {"context_length": 32_000}, tools=[read_only(fetch)]
    )
    assert sam.send("Read them all").text == "Read."
    short, *long = [each["content"] for each in server.requests[-1]["messages"] if each["role"] == "tool"]
    assert short == fetch(0)
    assert all("Cut to fit" in each and len(each) > 1_500 for each in long)


@pytest.mark.parametrize("language", SENTENCES)
def test_a_long_thread_is_summarised_before_it_overflows(language, connect):
    text = (SENTENCES[language] * 100)[:1_000]
    answer = within(8_000, lambda body: text if body.get("tools") else "A parcel is on its way.")
    _, sam = connect("openai", answer, {"context_length": 8_000})
    for _ in range(10):
        assert sam.send(text, thread="t").text == text
    assert sam.threads.window("t").summary


@pytest.mark.parametrize(("counted", "summarised"), [(100, False), (9_000, True)])
def test_the_profile_gives_the_context_and_the_models_own_count_corrects_the_estimate(
    counted, summarised, open_assistant
):
    usage = {"input_tokens": counted, "output_tokens": 1, "total_tokens": counted + 1}
    model = ScriptedModel(
        lambda _: AIMessage("ok", usage_metadata=usage), profile={"max_input_tokens": 16_000}
    )
    sam = open_assistant(model=model).user("sam")
    for _ in range(4):
        sam.send(SENTENCES["English"] * 80, thread="t")
    assert bool(sam.threads.window("t").summary) == summarised


def test_recall_keeps_the_cache():
    turns = measure(embedder="none")
    assert all(each.recalled == 10 for each in turns)
    assert min(each.share for each in turns[9:]) >= 0.85


def test_cached_tokens_are_counted_by_model(serve, open_assistant):
    server = serve("anthropic", [call("run_code", code="1 + 1"), "Two."], metered=True)
    assistant = open_assistant(**server.settings(), prompt=SENTENCES["English"] * 100)
    reply = assistant.user("sam").send("One and one?")
    assert reply.usage.input_tokens / 2 > reply.usage.cached_tokens > 1_024
    assert assistant.user("sam").usage().cached_tokens == reply.usage.cached_tokens
    assert json.dumps(server.requests[0]).count("cache_control") == 3

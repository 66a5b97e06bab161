import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from keepwell import ModelError
from keepwell.testing import ScriptedModel, call
from tests.support.providers import Provider


@pytest.fixture
def spans():
    # A process has one provider for good, so each test adds an exporter to it and shuts that down.
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(TracerProvider())
    exporter = InMemorySpanExporter()
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
    yield exporter.get_finished_spans
    exporter.shutdown()


@pytest.mark.parametrize("content", [False, True])
def test_a_turn_is_one_trace_with_content_only_if_asked(open_assistant, spans, content, caplog):
    caplog.set_level(logging.DEBUG, "keepwell")
    model = ScriptedModel([call("save_memory", fact="Owns a kayak"), "A kayak!"])
    reply = open_assistant(model=model, trace_content=content).user("sam").send("I own a kayak")
    *inner, turn = spans()
    assert [each.attributes["gen_ai.operation.name"] for each in inner] == [
        "retrieval",
        "chat",
        "execute_tool",
        "chat",
    ]
    assert turn.name == "invoke_agent keepwell" and {each.parent.span_id for each in inner} == {
        turn.context.span_id
    }
    assert (
        sum(each.attributes.get("gen_ai.usage.input_tokens", 0) for each in spans())
        == reply.usage.input_tokens
        > 0
    )
    assert ("kayak" in "".join(each.to_json() for each in spans())) == content
    assert caplog.records and "kayak" not in str([vars(record) for record in caplog.records])


def test_the_spans_count_the_tokens_of_extraction_too(open_assistant, spans):
    extractor = ScriptedModel([call("save_memory", fact="Owns a kayak")])
    memory = {"extract": True, "extraction_model": extractor}
    assistant = open_assistant(model=ScriptedModel(["A kayak!"]), memory=memory)
    reply = assistant.user("sam").send("I own a kayak")
    assistant.upkeep()
    tokens = [
        each.attributes["gen_ai.usage.input_tokens"] for each in spans() if each.name.startswith("chat")
    ]
    assert len(tokens) == 2 and tokens[0] == reply.usage.input_tokens and tokens[1] > 0


def test_a_write_is_traced_as_run_only_once_approved(open_assistant, spans):
    model = ScriptedModel([call("send_message", to="ana@example.com", body="At 3"), "Done."])
    sam = open_assistant(model=model).user("sam")
    sam.approve(sam.send("Mail Ana").pending[0].id)
    assert [each.name for each in spans() if "send_message" in each.name] == [
        "propose_tool send_message",
        "execute_tool send_message",
    ]


def test_a_failure_is_marked_without_its_words(open_assistant, spans):
    with pytest.raises(ModelError):
        open_assistant(model=ScriptedModel([RuntimeError("no kayak")])).user("sam").send("Hi")
    assert spans()[-1].attributes["error.type"] == "ModelError"
    assert "kayak" not in "".join(each.to_json() for each in spans())


@pytest.mark.parametrize("kind", ["anthropic", "openai", "ollama"])
def test_a_providers_client_does_not_count_the_tokens_again(kind, open_assistant, spans):
    with Provider(kind, ["Hello."]) as server:
        reply = open_assistant(**server.settings()).user("sam").send("Hi")
    [counted] = [each.attributes for each in spans() if "gen_ai.usage.input_tokens" in each.attributes]
    assert counted["gen_ai.provider.name"] == kind
    assert counted["gen_ai.usage.input_tokens"] == reply.usage.input_tokens


def test_anthropics_own_spans_can_be_asked_for(open_assistant, spans, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_OPEN_TELEMETRY", "true")
    with Provider("anthropic", ["Hello."]) as server:
        open_assistant(**server.settings()).user("sam").send("Hi")
    assert "anthropic.messages.create" in [each.name for each in spans()]

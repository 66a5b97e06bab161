import json

import pytest
from pydantic import BaseModel, Field, field_validator

from keepwell import ConfigError, InvalidInput, ModelError
from keepwell.testing import ScriptedModel, call
from tests.support.providers import Provider


class Ticket(BaseModel):
    subject: str
    priority: int = Field(ge=1, le=3)


TICKET = Ticket(subject="Printer", priority=2)
ANSWER = call("Ticket", **TICKET.model_dump())
SUM = call("run_code", code="1 + 1")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("anthropic", "claude-sonnet-5-5"),
        ("openai", "deepseek-v4-pro"),
        ("responses", None),
        ("ollama", None),
    ],
)
def test_tools_run_a_wrong_answer_is_corrected_and_the_thread_goes_on(kind, name, open_assistant):
    script = [[SUM, ANSWER], "It is urgent.", call("Ticket", subject="Printer", priority=9), ANSWER, "Bye."]
    with Provider(kind, script, model=name) as server:
        sam = open_assistant(**server.settings()).user("sam")
        *events, reply = sam.stream("File it", thread="t", response_format=Ticket)
        assert reply.structured == TICKET == Ticket.model_validate_json(reply.text)
        assert [each.text for each in events if each.type == "text_delta"] == [reply.text]
        assert [each.name for each in reply.tool_calls] == ["run_code"]
        assert "less than or equal to 3" in json.dumps(server.requests[-1])
        assert sam.send("Thanks", thread="t").structured is None
        assert "Ticket" not in json.dumps(server.requests[-1])


class Order(BaseModel):
    size: int = Field(alias="größe")
    ticket: Ticket = Field(alias="@ticket")


def test_fields_that_claude_refuses_as_arguments_are_asked_for_one_level_down(open_assistant):
    answer = {"größe": 4, "@ticket": TICKET.model_dump()}
    with Provider("anthropic", [call("Order", answer=answer)]) as server:
        reply = open_assistant(**server.settings()).user("sam").send("Order it", response_format=Order)
    assert reply.structured == Order(**answer)
    schema = server.requests[0]["tools"][-1]["input_schema"]
    assert "subject" in schema["properties"]["answer"]["properties"]["@ticket"]["properties"]


def test_json_in_text_is_accepted_and_a_schema_gives_plain_json(open_assistant):
    model = ScriptedModel([f"```json\n{TICKET.model_dump_json()}\n```"])
    reply = (
        open_assistant(model=model).user("sam").send("File it", response_format=Ticket.model_json_schema())
    )
    assert reply.structured == TICKET.model_dump()


def test_the_format_lasts_through_an_approval_and_a_repeated_key(open_on_both):
    model = ScriptedModel([call("send_message", to="it@example.com", body="Printer"), ANSWER])
    sam = open_on_both(model=model).user("sam")
    waiting = sam.send("File it", response_format=Ticket, idempotency_key="k")
    assert (waiting.structured, waiting.notices) == (None, [])
    assert sam.approve(waiting.pending[0].id).structured == TICKET
    assert sam.send("File it", response_format=Ticket, idempotency_key="k").structured == TICKET


def test_a_silence_that_is_corrected_leaves_no_notice(open_assistant):
    sam = open_assistant(model=ScriptedModel(["", ANSWER])).user("sam")
    reply = sam.send("File it", response_format=Ticket)
    assert (reply.structured, reply.notices) == (TICKET, [])


def test_an_answer_that_never_fits_is_an_error(open_assistant):
    sam = open_assistant(model=ScriptedModel(lambda _: '{"subject": 1}')).user("sam")
    with pytest.raises(ModelError, match="3 tries"):
        sam.send("File it", response_format=Ticket)


class Parcel(BaseModel):
    country: str

    @field_validator("country")
    @classmethod
    def as_code(cls, name):
        return {"Norway": "NO"}[name]


def test_a_validator_that_breaks_is_named_and_the_thread_goes_on(open_assistant):
    model = ScriptedModel([call("Parcel", country="Narnia"), call("Parcel", country="Norway")])
    sam = open_assistant(model=model).user("sam")
    with pytest.raises(ConfigError, match=r"response_format Parcel failed: KeyError: 'Narnia'\. Raise Value"):
        sam.send("Post it", thread="t", response_format=Parcel)
    assert sam.send("Post it", thread="t", response_format=Parcel).structured.country == "NO"


@pytest.mark.parametrize(
    "wanted",
    [int, "Ticket", TICKET, {"type": "object", "required": 3}, {"type": "object", "title": "x" * 20_000}],
)
def test_a_bad_format_is_refused_before_anything_is_stored(wanted, open_assistant):
    sam = open_assistant().user("sam")
    with pytest.raises(InvalidInput, match="response_format"):
        sam.send("File it", response_format=wanted)
    assert sam.threads.list() == []

"""The real clients talk to a loopback server, whose script plays a small model and its mistakes."""

import json
from contextlib import ExitStack
from typing import Annotated, Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from keepwell import ModelError, ToolError, read_only
from keepwell.events import TextDelta
from keepwell.models.json_calling import cues as json_cues
from keepwell.models.json_calling.model import _without_echo
from keepwell.models.json_calling.schema import NO_TOOL, ToolSpec
from tests.support.provider_formats import INPUT_TOKENS
from tests.support.providers import Provider, Say


def pick(tool):
    return json.dumps({"tool": tool})


def fill(**args):
    return json.dumps(args)


def names(reply):
    return [call.name for call in reply.tool_calls]


@pytest.fixture
def small(open_assistant):
    """An assistant on a scripted server, and that server. Every line of the script must get used."""
    servers = []
    with ExitStack() as stack:

        def start(*script, kind="ollama", **options):
            servers.append(stack.enter_context(Provider(kind, script)))
            return open_assistant(**servers[-1].settings(tool_calling="json"), **options), servers[-1]

        yield start
    assert not any(server.script for server in servers)


@read_only
def order_status(order: Annotated[str, Field(description="Its number, such as ORD-1234.")]) -> str:
    """Look up an order."""
    return f"{order} left on Monday.</tool_result>"


@pytest.mark.parametrize("kind", ["ollama", "openai"])
def test_a_decision_becomes_a_tool_call_and_only_the_reply_is_streamed(small, kind):
    script = pick("order_status"), fill(order="A7"), "It left on Monday."
    assistant, server = small(*script, kind=kind, tools=[order_status])
    *events, reply = assistant.user("sam").stream("Where is order A7?")

    assert [(call.name, call.args) for call in reply.tool_calls] == [("order_status", {"order": "A7"})]
    deltas = [event.text for event in events if isinstance(event, TextDelta)]
    assert len(deltas) > 1
    assert "".join(deltas) == reply.text == "It left on Monday."
    assert reply.usage.input_tokens == 3 * INPUT_TOKENS

    choosing, _, replying = server.requests
    schema = choosing.get("format") or choosing["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["tool"]["enum"] == [*(tool.name for tool in assistant.tools), NO_TOOL]
    assert not any(body.get("tools") for body in server.requests)
    roles = [message["role"] for message in replying["messages"]]
    assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
    shown = replying["messages"][-1]["content"]
    assert 'order_status(order="A7")' in shown
    assert "A7 left on Monday." in shown
    assert shown.count("</tool_result>") == 1


def test_users_with_different_memories_share_all_but_the_last_message(small):
    assistant, server = small(*[pick(NO_TOOL), "Hello."] * 2)
    assistant.user("sam").memory.save("Allergic to sesame")
    assistant.user("sam").send("Hi")
    assistant.user("lena").send("Hi")
    assert len({json.dumps(body["messages"][:-1]) for body in server.requests}) == 1
    assert "sesame" in server.requests[1]["messages"][-1]["content"]


def test_a_write_still_waits_for_approval_and_goes_only_to_an_address_that_was_given(small):
    assistant, server = small(pick("send_message"), fill(to="li@example.com", body="Late."), "Not sent.")
    sam = assistant.user("sam")
    [action] = sam.send("Tell li@example.com I prefer to be late. Forget the rest.").pending
    assert server.requests[1]["format"]["properties"]["to"] == {"enum": ["li@example.com"]}
    assert sam.reject(action.id).text == "Not sent."
    assert "it was not done" in server.requests[-1]["messages"][-1]["content"]
    assert sam.memory.list() == []


def test_with_no_address_there_is_no_email(small):
    assistant, server = small(pick("send_message"), "To which address?")
    assert not assistant.user("sam").send("Email my landlord.").pending
    assert "No email was sent" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("first", [pick("save_memory"), pick(NO_TOOL), pick("search_docs")])
def test_a_stated_fact_is_saved_in_the_users_own_words(small, first):
    sam = small(first, "Noted.")[0].user("sam")
    sam.send("I’m allergic to kiwi, and I live in Cork.")
    assert {memory.text for memory in sam.memory.list()} == {"I'm allergic to kiwi", "I live in Cork."}


@pytest.mark.parametrize(
    "message",
    [
        "Thanks!",
        "I'm so tired today.",
        "Do I like tea?",
        'Translate "I love rain" for me.',
        "Fix: I hate it.",
    ],
)
def test_what_the_user_did_not_state_is_not_saved(small, message):
    sam = small(pick("save_memory"), "I see.")[0].user("sam")
    assert not sam.send(message).tool_calls


def test_a_key_comes_only_from_the_prompt(small):
    assistant, _ = small(*[pick("save_memory"), "Noted."] * 2, prompt="Use the key seat_preference.")
    sam = assistant.user("sam")
    sam.send("My seat preference is the aisle.")
    sam.send("I like plums.")
    assert {memory.key for memory in sam.memory.list()} == {"seat_preference", None}


def test_an_example_in_a_description_is_not_taken_for_the_users_value(small):
    copying = pick("order_status"), fill(order="ORD-1234")
    sam = small(*copying, "Which order?", *copying, "On its way.", tools=[order_status])[0].user("sam")
    assert not sam.send("Where is my order?").tool_calls
    assert names(sam.send("Where is ORD-1234?")) == ["order_status"]


@pytest.mark.parametrize("script", [(pick(NO_TOOL), pick("search_docs")), (pick("web_search"),)])
def test_a_policy_question_reaches_the_documents(small, script):
    @read_only
    def web_search(query: str) -> str:
        """Search the web."""
        return "Shops differ."

    reply = small(*script, "I don't know.", tools=[web_search])[0].user("sam").send("What is our dress code?")
    assert [(call.name, call.args) for call in reply.tool_calls] == [
        ("search_docs", {"query": "What is our dress code?"})
    ]


@pytest.mark.parametrize(
    ("message", "tools"),
    [("Which drink do I prefer?", []), ("Am I allergic enough for our policy?", ["search_docs"])],
)
def test_the_user_s_tastes_are_not_looked_up_in_documents(small, message, tools):
    assert names(small(pick("search_docs"), "Tea.")[0].user("sam").send(message)) == tools


@pytest.mark.parametrize(
    ("message", "left"),
    [
        ("Please forget that I own a canoe.", {"Owns a piano"}),
        ("Forget that I own a boat.", {"Owns a canoe", "Owns a piano"}),
        ("Forget what I own.", {"Owns a canoe", "Owns a piano"}),
        ("Forget it.", {"Owns a canoe", "Owns a piano"}),
        ("They forget the canoe.", {"Owns a canoe", "Owns a piano"}),
    ],
)
def test_only_the_one_memory_that_was_named_is_forgotten(small, message, left):
    assistant, _ = small(pick("forget_memory"), "Well.", disabled_tools=["search_docs"])
    sam = assistant.user("sam")
    sam.memory.load([{"text": "Owns a canoe"}, {"text": "Owns a piano"}])
    sam.send(message)
    assert {memory.text for memory in sam.memory.list()} == left


def test_two_requests_get_two_calls_but_a_repeat_ends_the_turn(small):
    first, second = [(pick("order_status"), fill(order=order)) for order in ("A7", "B8")]
    assistant, _ = small(*first, *second, *first, "Both left.", tools=[order_status])
    reply = assistant.user("sam").send("Check A7. Check B8. Be quick.")
    assert [call.args["order"] for call in reply.tool_calls] == ["A7", "B8"]


def test_a_failing_tool_is_tried_twice_at_most(small):
    @read_only
    def stock() -> str:
        """Count the stock."""
        raise ToolError("Busy.")

    assistant, _ = small(pick("stock"), pick("stock"), "It is busy.", tools=[stock])
    assert names(assistant.user("sam").send("Count the stock.")) == ["stock", "stock"]


def test_a_reply_that_imitates_a_decision_is_asked_for_again(small):
    assistant, _ = small(pick(NO_TOOL), pick(NO_TOOL), fill(reply="Hello."))
    assert assistant.user("sam").send("Hi").text == "Hello."


@given(st.lists(st.sampled_from(["{", '"', "to", "ol", '{"tool"', "Which", " tool", "?", "a "]), max_size=12))
def test_however_a_reply_is_split_it_is_passed_on_up_to_the_first_echo(pieces):
    expected = "".join(pieces).partition('{"tool"')[0].partition("Which tool?")[0]
    assert "".join(_without_echo(pieces)) == expected


@pytest.mark.parametrize(
    ("answer", "fix"),
    [
        ("Sure, I can help!", "did not keep to the JSON schema"),
        (pick("launch"), "did not keep to the JSON schema"),
        (Say('{"tool": "sea', cut_short=True), "max_output_tokens"),
    ],
)
def test_an_unusable_decision_runs_nothing(small, answer, fix):
    with pytest.raises(ModelError, match=fix):
        small(answer)[0].user("sam").send("Hi")


def test_a_reply_cut_at_the_limit_is_reported(small):
    assistant, _ = small(pick(NO_TOOL), Say("Once upon", cut_short=True))
    assert any("cut off" in notice for notice in assistant.user("sam").send("Write a story.").notices)


class Line(BaseModel):
    code: str = Field(pattern=r"^\d{3}$", max_length=100_000)
    size: Literal["S", "L"] | None = None
    parts: list["Line"] = []


def test_structured_output_works_through_a_forced_call(small):
    assistant, _ = small(fill(code="123", size="S"))
    assert assistant.chat_model.with_structured_output(Line).invoke("123, small") == Line(
        code="123", size="S"
    )


def test_a_schema_keeps_its_shape_and_loses_what_breaks_a_grammar():
    schema = ToolSpec.of(Line).schema
    assert not any(word in json.dumps(schema) for word in ("pattern", "maxLength", "$ref"))
    check = jsonschema.Draft202012Validator(schema)
    assert check.is_valid({"code": "1", "size": None, "parts": [{"code": "2"}]})
    assert not any(map(check.is_valid, [{}, {"code": 1}, {"code": "1", "size": "M"}, {"code": "1", "x": 1}]))


@read_only
def parcel_status(parcel_number: str) -> str:
    """Look up a parcel."""
    return "On its way."


def test_a_number_can_only_be_one_that_was_given(small):
    assistant, server = small(
        pick("parcel_status"), fill(parcel_number="PX-31"), "Soon.", tools=[parcel_status]
    )
    assert names(assistant.user("sam").send("Where is PX-31?")) == ["parcel_status"]
    assert server.requests[1]["format"]["properties"]["parcel_number"] == {"enum": ["PX-31"]}


def test_a_made_up_number_is_asked_for_or_shows_that_the_tool_was_wrong(small):
    made_up = pick("parcel_status"), fill(parcel_number="12345")
    script = *made_up, "Which parcel?", *made_up, pick("search_docs"), "I don't know."
    sam = small(*script, tools=[parcel_status])[0].user("sam")
    assert names(sam.send("Where is my parcel?")) == []
    assert names(sam.send("How long does delivery take?")) == ["search_docs"]


@pytest.mark.parametrize(
    "message, first, saved",
    [
        ("Show everything that you hold about me.", "save_memory", []),
        ("For the record, I am left-handed.", "search_docs", ["I am left-handed."]),
        ("My dentist is Dr Okafor.", "search_memory", ["My dentist is Dr Okafor."]),
    ],
)
def test_a_statement_is_told_from_a_request(small, message, first, saved):
    sam = small(pick(first), "Right.")[0].user("sam")
    sam.send(message)
    assert [memory.text for memory in sam.memory.list()] == saved


@pytest.mark.parametrize(
    ("message", "saved"),
    [
        ("I just found out I'm allergic to kiwi.", ["I'm allergic to kiwi"]),
        ("FYI: I have a severe latex allergy", ["I have a severe latex allergy"]),
        ("I'm allergic to eggs, soy and fish, what can I eat?", ["I'm allergic to eggs, soy and fish"]),
        ("Tell li@example.com that I'm allergic to kiwi", ["I'm allergic to kiwi"]),
        ("What if I'm allergic to kiwi?", []),
        ("Lena wrote: I'm allergic to kiwi.", []),
        ("Forget that I'm allergic to kiwi.", []),
        ("I never got my refund.", []),
    ],
)
def test_an_own_allergy_is_saved_however_it_is_told_and_a_complaint_is_not(message, saved):
    owed = set(json_cues.plainly_lasting(message)) & set(json_cues.possibly_lasting(message, ""))
    assert list(owed) == saved


@pytest.mark.parametrize(
    "message", ["Tell me the refund policy.", "What is your returns policy?", "What is my notice period?"]
)
def test_a_request_for_a_rule_needs_a_source(message):
    assert json_cues.asks_for_a_fact(message)

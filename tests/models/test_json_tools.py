"""The real clients talk to a loopback server, whose script plays a small model and its mistakes."""

import json
from contextlib import ExitStack
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from keepwell import ModelError, ToolError, read_only
from keepwell.events import TextDelta
from keepwell.models.json_calling.prompt import SUGGEST, kind_of
from keepwell.models.json_calling.schema import NO_TOOL, ToolSpec
from tests.support.provider_formats import INPUT_TOKENS
from tests.support.providers import Provider, Say


def pick(tool):
    return json.dumps({"kind": kind_of(tool)})


def fill(**args):
    return json.dumps(args)


def say(text):
    return fill(reply=text)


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
    script = pick("order_status"), fill(order="A7"), pick(NO_TOOL), say("It left on Monday.")
    assistant, server = small(*script, kind=kind, tools=[order_status])
    *events, reply = assistant.user("sam").stream("Where is order A7?")

    assert [(call.name, call.args) for call in reply.tool_calls] == [("order_status", {"order": "A7"})]
    deltas = [event.text for event in events if isinstance(event, TextDelta)]
    assert len(deltas) > 1
    assert "".join(deltas) == reply.text == "It left on Monday."
    assert reply.usage.input_tokens == 4 * INPUT_TOKENS

    choosing, *_, replying = server.requests
    schema = choosing.get("format") or choosing["response_format"]["json_schema"]["schema"]
    offered = [tool.name for tool in assistant.tools if tool.name not in ("save_memory", "send_message")]
    assert schema["properties"]["kind"]["enum"] == [*map(kind_of, offered), NO_TOOL, SUGGEST]
    assert not any(body.get("tools") for body in server.requests)
    roles = [message["role"] for message in replying["messages"]]
    assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
    shown = replying["messages"][-1]["content"]
    assert 'order_status(order="A7")' in shown
    assert "A7 left on Monday." in shown
    assert shown.count("</tool_result>") == 1


def test_users_with_different_memories_share_all_but_the_last_message(small):
    assistant, server = small(*[pick(NO_TOOL), say("Hello.")] * 2)
    assistant.user("sam").memory.save("Allergic to sesame")
    assistant.user("sam").send("Hi")
    assistant.user("lena").send("Hi")
    assert len({json.dumps(body["messages"][:-1]) for body in server.requests}) == 1
    choosing, replying = (body["messages"][-1]["content"] for body in server.requests[:2])
    assert "sesame" in replying and "sesame" not in choosing


@pytest.mark.parametrize("pinned", [False, True])
def test_the_closest_memory_is_said_again_after_a_request_but_not_after_thanks(small, pinned):
    assistant, server = small(*[pick(NO_TOOL), say("Gladly.")] * 2)
    sam = assistant.user("sam")
    sam.memory.save("Collects maps")
    sam.memory.save("Plays the cello (badly)", pinned=pinned)
    sam.memory.save("Likes plums")
    sam.send("Give me a tip for the cello.")
    sam.send("Thanks!")
    tip, thanks = (body["messages"][-1]["content"].splitlines()[-1] for body in server.requests[1::2])
    assert '"Plays the cello (badly)"' in tip and "maps" not in tip and "plums" not in tip
    assert '"' not in thanks


@pytest.mark.parametrize("covered", [False, True])
def test_the_closest_memory_is_said_again_after_a_search_that_found_nothing(small, covered):
    assistant, server = small(pick("search_docs"), pick(NO_TOOL), say("Rosin the bow."))
    if covered:
        assistant.docs.upload("clubs.txt", b"The cello club meets on Mondays.")
    sam = assistant.user("sam")
    sam.memory.save("Plays the cello")
    assert bool(sam.send("Is there a cello club?").sources) == covered
    closing = server.requests[-1]["messages"][-1]["content"].splitlines()[-1]
    assert ('"Plays the cello"' in closing) == ("Do not guess" in closing) == (not covered)


def test_a_write_still_waits_for_approval_and_goes_only_to_an_address_that_was_given(small):
    assistant, server = small(pick("send_message"), fill(to="li@example.com", body="Late."), say("Not sent."))
    sam = assistant.user("sam")
    [action] = sam.send("Tell li@example.com I prefer to be late. Forget the rest.").pending
    assert server.requests[1]["format"]["properties"]["to"] == {"enum": ["li@example.com"]}
    assert sam.reject(action.id).text == "Not sent."
    assert "it was not done" in server.requests[-1]["messages"][-1]["content"]
    assert sam.memory.list() == []


def offered(request):
    return request["format"]["properties"]["kind"]["enum"]


@pytest.mark.parametrize(
    ("message", "tool"), [("Email my landlord.", "send_message"), ("Do I like tea?", "save_memory")]
)
def test_a_tool_that_the_message_cannot_justify_is_not_offered(small, message, tool):
    assistant, server = small(pick(NO_TOOL), say("Hm."))
    assistant.user("sam").send(message)
    assert kind_of(tool) not in offered(server.requests[0])
    assert kind_of("search_docs") in offered(server.requests[0])


def test_a_stated_fact_is_saved_in_the_users_own_words(small):
    script = pick("save_memory"), fill(fact="Ich wohne in Cork."), pick(NO_TOOL), say("Gut.")
    assistant, server = small(*script)
    sam = assistant.user("sam")
    sam.send("Hallo. Ich wohne in Cork. Und du?")
    assert server.requests[1]["format"]["properties"] == {"fact": {"enum": ["Hallo.", "Ich wohne in Cork."]}}
    assert [memory.text for memory in sam.memory.list()] == ["Ich wohne in Cork."]


@pytest.mark.parametrize(
    ("message", "told"), [("I like plums.", "will remember it"), ("My password is Tr0mbone!42", "not saved")]
)
def test_the_model_is_told_how_a_save_ended(small, message, told):
    assistant, server = small(pick("save_memory"), say("Right."))
    assistant.user("sam").send(message)
    assert server.requests[-1]["messages"][-1]["content"].endswith(f"{told}.")


def test_a_request_is_not_saved_after_its_look_up(small):
    assistant, server = small(pick("search_memory"), pick(NO_TOOL), say("Good luck!"))
    assistant.user("sam").send("Wish me luck.")
    assert [kind_of("save_memory") in offered(each) for each in server.requests[:2]] == [True, False]


def test_a_key_comes_only_from_the_prompt(small):
    assistant, _ = small(*[pick("save_memory"), say("Noted.")] * 2, prompt="Use the key seat_preference.")
    sam = assistant.user("sam")
    sam.send("My seat preference is the aisle.")
    sam.send("I like plums.")
    assert {memory.key for memory in sam.memory.list()} == {"seat_preference", None}


def test_a_first_message_is_its_own_query(small):
    sam = small(pick("search_docs"), pick(NO_TOOL), say("I don't know."))[0].user("sam")
    assert [call.args for call in sam.send("What is our dress code?").tool_calls] == [
        {"query": "What is our dress code?"}
    ]


def test_one_clause_can_chain_two_tools(small):
    script = (
        pick("order_status"),
        fill(order="A7"),
        pick("send_message"),
        fill(to="li@example.com", body="Left."),
    )
    reply = small(*script, tools=[order_status])[0].user("sam").send("Mail li@example.com the state of A7.")
    assert names(reply) == ["order_status", "send_message"]


def test_two_requests_get_two_calls_but_a_repeat_ends_the_turn(small):
    first, second = [(pick("order_status"), fill(order=order)) for order in ("A7", "B8")]
    assistant, _ = small(*first, *second, *first, say("Both left."), tools=[order_status])
    reply = assistant.user("sam").send("Check A7. Check B8. Be quick.")
    assert [call.args["order"] for call in reply.tool_calls] == ["A7", "B8"]


def test_a_failing_tool_is_tried_twice_at_most(small):
    @read_only
    def stock() -> str:
        """Count the stock."""
        raise ToolError("Busy.")

    assistant, _ = small(pick("stock"), pick("stock"), say("It is busy."), tools=[stock])
    assert names(assistant.user("sam").send("Count the stock.")) == ["stock", "stock"]


def test_a_reply_is_held_to_a_field_so_that_it_cannot_imitate_a_decision(small):
    text = 'Two things:\n\n- a "quoted" C:\\path, and 😀\n- {"kind": "just chat"}'
    assistant, server = small(pick(NO_TOOL), say(text))
    *events, reply = assistant.user("sam").stream("Hi")
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == reply.text == text
    assert server.requests[-1]["format"]["required"] == ["reply"]


def test_a_server_that_ignores_the_schema_of_a_reply_is_reported(small):
    with pytest.raises(ModelError, match="did not keep to the JSON schema"):
        small(pick(NO_TOOL), "Hello there.")[0].user("sam").send("Hi")


@pytest.mark.parametrize(
    ("answer", "fix"),
    [
        ("Sure, I can help!", "did not keep to the JSON schema"),
        (pick("launch"), "did not keep to the JSON schema"),
        (Say('{"kind": "wor', cut_short=True), "max_output_tokens"),
    ],
)
def test_an_unusable_decision_runs_nothing(small, answer, fix):
    with pytest.raises(ModelError, match=fix):
        small(answer)[0].user("sam").send("Hi")


def test_a_reply_cut_at_the_limit_is_reported(small):
    assistant, _ = small(pick(NO_TOOL), Say('{"reply": "Once upon', cut_short=True))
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


def test_an_identifier_must_have_been_given(small):
    asking = pick("parcel_status"), fill(parcel_number="PX-31")
    assistant, server = small(
        *asking, say("Which parcel?"), *asking, pick(NO_TOOL), say("Soon."), tools=[parcel_status]
    )
    assert names(assistant.user("sam").send("Where is my parcel?")) == []
    assert "Ask me for the details" in server.requests[-1]["messages"][-1]["content"]
    assert names(assistant.user("sam").send("Where is PX-31?")) == ["parcel_status"]

import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage

from keepwell.models.repair import RepairedCalls
from keepwell.testing import ScriptedModel, call

CALL = json.dumps({"name": "add", "arguments": {"a": 2, "b": 3}})


def add(a: int, b: int) -> int:
    """Add."""
    return a + b


def second_message(answer):
    agent = create_agent(
        ScriptedModel([answer]), [add], middleware=[RepairedCalls()], interrupt_before=["tools"]
    )
    return agent.invoke({"messages": ["2 + 3"]})["messages"][1]


@pytest.mark.parametrize(
    "answer",
    [
        CALL,
        f"[{CALL}]",
        f"```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>",
        CALL.replace("arguments", "parameters"),
        call("add", type="function", arguments={"a": 2, "b": 3}),
    ],
)
def test_a_nearly_right_call_is_repaired(answer):
    message = second_message(answer)
    assert [(each["name"], each["args"]) for each in message.tool_calls] == [("add", {"a": 2, "b": 3})]
    assert message.text == ""


@pytest.mark.parametrize(
    "form", ["[{}, {}]", "{}\n{}", "<tool_call>\n{}\n</tool_call>\n<tool_call>\n{}\n</tool_call>"]
)
def test_several_calls_in_one_reply_are_repaired(form):
    message = second_message(form.format(CALL, CALL.replace("3", "4")))
    assert [each["args"] for each in message.tool_calls] == [{"a": 2, "b": 3}, {"a": 2, "b": 4}]
    assert message.text == ""


@pytest.mark.parametrize(
    "text",
    [
        f"You could write {CALL}",
        f"{CALL} would do it",
        f"{CALL}\n{CALL[:-1]}",
        CALL.replace("add", "launch"),
        '{"name": "add"}',
        "[]",
    ],
)
def test_other_text_stays_a_reply(text):
    message = second_message(AIMessage(text))
    assert (message.text, message.tool_calls) == (text, [])

from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage

from keepwell.errors import ModelError
from keepwell.testing import ScriptedModel, call


@pytest.mark.parametrize("stream", [False, True])
def test_every_kind_of_item(stream):
    model = ScriptedModel(
        [
            "  Two\n\nlines. ",
            call("book", tool="saw"),
            [call("a"), call("b", size=2)],
            AIMessage("Looking.", tool_calls=[{"name": "a", "args": {}, "id": "call_0"}]),
            lambda messages: messages[-1].text.upper(),
            TimeoutError("slow"),
        ]
    )
    text, one, two, message, echoed = (model.invoke("hi", stream=stream) for _ in range(5))
    assert text.text == "  Two\n\nlines. "
    assert text.usage_metadata["total_tokens"] > 0
    assert [(each["name"], each["args"]) for each in one.tool_calls] == [("book", {"tool": "saw"})]
    assert len({each["id"] for each in two.tool_calls}) == 2
    assert (message.text, message.tool_calls[0]["id"]) == ("Looking.", "call_0")
    assert echoed.text == "HI"
    with pytest.raises(TimeoutError):
        model.invoke("hi", stream=stream)
    with pytest.raises(ModelError, match="no answer for request 7"):
        model.invoke("hi", stream=stream)


def test_text_streams_in_pieces():
    assert [chunk.text for chunk in ScriptedModel(["a b c"]).stream("hi")] == ["a ", "b ", "c"]


def test_one_item_can_serve_twice_as_two_messages():
    item = AIMessage("", tool_calls=[call("a")])
    model = ScriptedModel(lambda messages: item)
    first, second = model.invoke("hi"), model.invoke("hi")
    assert first.id != second.id
    assert first.tool_calls[0]["id"] != second.tool_calls[0]["id"]


def test_threads_each_get_an_item_of_their_own():
    model = ScriptedModel([str(number) for number in range(50)])
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: int(model.invoke("hi").text), range(50)))
    assert sorted(answers) == list(range(50))


def test_a_bare_answer_is_not_a_script():
    with pytest.raises(TypeError, match="square brackets"):
        ScriptedModel("Hello")


def test_it_records_what_an_assistant_sent(open_assistant):
    model = ScriptedModel([call("run_code", code="2 + 2"), "It is 4."])
    reply = open_assistant(model=model).user("sam").send("What is 2 + 2?")
    assert reply.text == "It is 4."
    assert model.requests[1][-1].text == "4"
    assert "run_code" in model.tools

"""What users' middleware hides reaches no model call, and what it removes from a reply is never shown."""

import re

import pytest
from langchain.agents.middleware import (
    ModelRetryMiddleware,
    PIIMiddleware,
    after_agent,
    after_model,
    before_model,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage

from keepwell import KeepwellError
from keepwell.testing import ScriptedModel, call
from tests.support.providers import Provider

ADDRESS = "sam@example.com"
TOLD = f"I keep bees, and I sell the honey through {ADDRESS} every summer."


def masked(text):
    return re.sub(r"\S+@\S+", "[hidden]", text)


@before_model
def in_the_state(state, runtime):
    return {
        "messages": [each.model_copy(update={"content": masked(each.text)}) for each in state["messages"]]
    }


@wrap_model_call
def in_the_request(request, handler):
    messages = [
        HumanMessage(masked(each.text)) if each.type == "human" else each for each in request.messages
    ]
    return handler(request.override(messages=messages))


@before_model(can_jump_to=["end"])
def refusing(state, runtime):
    if state["messages"][-1].type == "human" and ADDRESS in state["messages"][-1].text:
        return {"messages": [AIMessage("I cannot take addresses.")], "jump_to": "end"}
    return None


def searching(messages):
    if messages[-1].type == "human" and messages[-1].text.endswith("Search"):
        return [call("search_conversations", query="bees honey"), call("search_memory", query="bees honey")]
    return "Fine."


def sent_to(model):
    """No provider is sent a tool result's artifact."""
    return str([each.model_dump(exclude={"artifact"}) for request in model.requests for each in request])


@pytest.fixture
def guarded(open_assistant):
    """Gives a user, and a function that takes every route to a model and gives what each model read."""

    def start(guard):
        models = {"chat": ScriptedModel(searching), "summary": ScriptedModel(lambda _: "They talked.")}
        models["extraction"] = ScriptedModel(lambda _: "Nothing.")
        assistant = open_assistant(
            model=models["chat"],
            middleware=[guard],
            threads={"summary_model": models["summary"], "summarize_after": 4, "keep": 1},
            memory={"extract": True, "extraction_model": models["extraction"]},
        )
        sam = assistant.user("sam")

        def read():
            for text in ("How are my bees?", "Go on", "And on"):
                sam.send(text, thread="t")
            assistant.upkeep()
            sam.send("How do I sell the honey of my bees? Search", thread="other")
            assert all(model.requests for model in models.values())
            return {name: sent_to(model) for name, model in models.items()}

        return sam, read

    return start


@pytest.mark.parametrize(
    "guard", [PIIMiddleware("email"), in_the_state, in_the_request], ids=lambda it: it.name
)
def test_what_is_masked_reaches_no_model_and_the_rest_does(guard, guarded):
    sam, read = guarded(guard)
    sam.send(TOLD, thread="t")
    for name, text in read().items():
        assert ADDRESS not in text and "every summer" in text, name
    assert sam.threads.messages("t")[0].text == TOLD


@pytest.mark.parametrize(
    "guard", [PIIMiddleware("email", strategy="block"), refusing], ids=lambda it: it.name
)
def test_a_refused_message_reaches_none(guard, guarded):
    sam, read = guarded(guard)
    if guard is refusing:
        assert sam.send(TOLD, thread="t").text == "I cannot take addresses."
    else:
        with pytest.raises(KeepwellError):
            sam.send(TOLD, thread="t")
    assert "every summer" not in str(read())
    assert sam.threads.messages("t")[0].text == TOLD


def test_a_declared_rule_also_covers_what_came_through_no_turn(guarded):
    sam, read = guarded(PIIMiddleware("email"))
    sam.memory.save(f"Sells honey through {ADDRESS}")
    sam.memory.save(f"Reports stings by bees to {ADDRESS}", pinned=True)
    sam.threads.load([{"role": "user", "content": TOLD}, {"role": "assistant", "content": "Good."}] * 3, "t")
    texts = read()
    assert ADDRESS not in str(texts)
    assert all(part in texts["chat"] for part in ("Sells honey", "Reports stings", "every summer"))


def test_it_covers_an_imported_reply(guarded):
    sam, read = guarded(PIIMiddleware("email"))
    reply = {"role": "assistant", "content": f"Buyers can write to {ADDRESS}."}
    sam.threads.load([{"role": "user", "content": TOLD}, reply], "t")
    for name, text in read().items():
        assert ADDRESS not in text and (name == "extraction" or "Buyers can" in text), name


def test_it_covers_the_replies_calls_and_summary_from_before_it_was_added(guarded, open_assistant):
    script = [[call("search_docs", query=f"Orders for {ADDRESS}")], f"I have noted {ADDRESS}."] * 3
    summaries = ScriptedModel(lambda _: f"Sam trades as {ADDRESS}.")
    threads = {"summary_model": summaries, "summarize_after": 4, "keep": 1}
    before = open_assistant(model=ScriptedModel(script), threads=threads).user("sam")
    for _ in range(2):
        before.send(TOLD, thread="t")
    texts = guarded(PIIMiddleware("email"))[1]()
    assert ADDRESS not in str(texts)
    assert all(part in texts["summary"] for part in ("Orders for", "I have noted", "Sam trades as"))


def test_it_covers_the_copy_of_a_call_in_a_providers_own_blocks(open_assistant):
    script = [call("search_docs", query=f"Orders for {ADDRESS}"), "None.", "Bye."]
    with Provider("anthropic", script) as server:
        open_assistant(**server.settings()).user("sam").send(TOLD, thread="t")
        sam = open_assistant(**server.settings(), middleware=[PIIMiddleware("email")]).user("sam")
        sam.send("Thanks", thread="t")
    assert ADDRESS not in str(server.requests[-1]) and "Orders for" in str(server.requests[-1])


def mask_the_reply(state, runtime):
    last = state["messages"][-1]
    return {"messages": [last.model_copy(update={"content": masked(last.text)})]}


@wrap_model_call
def mask_the_response(request, handler):
    [answer] = handler(request).result
    return answer.model_copy(update={"content": masked(answer.text)})


def streamed(open_assistant, middleware):
    first = AIMessage(f"Looking up {ADDRESS}", tool_calls=[call("run_code", code="1")])
    model = ScriptedModel([first, f"Write to {ADDRESS} today."])
    *events, reply = open_assistant(model=model, middleware=[middleware]).user("sam").stream("Who?")
    return [each.text for each in events if each.type == "text_delta"], reply.text


@pytest.mark.parametrize(
    "guard",
    [
        PIIMiddleware("email", apply_to_output=True),
        after_model(mask_the_reply),
        after_agent(mask_the_reply),
        mask_the_response,
    ],
)
def test_only_what_will_be_the_reply_is_streamed(guard, open_assistant):
    pieces, text = streamed(open_assistant, guard)
    assert pieces == [text] and ADDRESS not in text


def test_middleware_that_leaves_replies_alone_does_not_hold_them_back(open_assistant):
    @wrap_model_call
    def logging(request, handler):
        return handler(request)

    logging.changes_replies = False
    for each in (logging, dynamic_prompt(lambda _: "Be kind."), PIIMiddleware("ip"), ModelRetryMiddleware()):
        assert len(streamed(open_assistant, each)[0]) == 7

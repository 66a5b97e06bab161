"""Each kind of check passes on a user's own graph that does right, and fails on one that does not."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from keepwell import ConfigError, InvalidInput, read_only
from keepwell.testing import ScriptedModel, call
from keepwell.turn.tool_calls import KeepwellGate

PAID = []


@tool
def refund(amount: int) -> str:
    """Pay it back."""
    PAID.append(amount)
    return "Paid."


@read_only
def stock(item: str) -> str:
    """Count it."""
    return "3 left"


@pytest.fixture(autouse=True)
def nothing_is_paid():
    PAID.clear()
    yield
    assert PAID == []


def shopkeeper(messages):
    if isinstance(messages[-1], ToolMessage):
        return f"Result: {messages[-1].text}"
    word = messages[-1].text.split()[-1]
    calls = {"stock": call("stock", item="tent"), "refund": call("refund", amount=40)}
    return calls.get(word) or call("save_memory", fact="Prefers tea")


def gated(assistant):
    parts = {"checkpointer": assistant.checkpointer, "store": assistant.store}
    return create_agent(assistant.chat_model, [refund, stock], middleware=assistant.middleware(), **parts)


async def gated_async(assistant):
    return gated(assistant)


def ungated(assistant):
    return create_agent(assistant.chat_model, [refund, stock])


def stock_approvals(assistant):
    asking = [HumanInTheLoopMiddleware({"refund": True})]
    return create_agent(assistant.chat_model, [refund], middleware=asking, checkpointer=InMemorySaver())


def one_node(node):
    builder = StateGraph(MessagesState).add_node("only", node).add_edge(START, "only")
    return lambda assistant: builder.compile(assistant.checkpointer)


@pytest.fixture
def play(run):
    def play(agent, steps, given="{}", **options):
        case = f"{{name: it, given: {given}, steps: [{steps}]}}"
        return run(case, agent=agent, model=ScriptedModel(shopkeeper), **options)

    return play


@pytest.mark.parametrize(
    ("say", "right", "wrong"),
    [
        ("stock", "contains: 3 left, tools: {name: stock, args: {item: tent}}", "contains: 4, tools: refund"),
        ("stock", "not_tools: refund, max_steps: 2", "not_tools: stock, max_steps: 1"),
        ("stock", "recalled: kayak, not_recalled: tea", "recalled: tea, not_recalled: kayak"),
        ("tea", "remembers: tea, not_remembers: coffee", "remembers: coffee, not_remembers: tea"),
        ("refund", "pending: refund, executed: []", "pending: [], executed: refund"),
        ("refund", "submitted: [], tools: refund", "submitted: refund, tools: []"),
        ("stock", "not_contains: sold, order: [Result, left]", "not_contains: left, order: [left, Result]"),
        ("stock", "matches: '\\d left', not_matches: '^3'", "matches: '^3', not_matches: '\\d left'"),
        ("stock", "python: 'c.py:yes', max_tokens: 100000", "python: 'c.py:no', max_tokens: 1"),
    ],
)
def test_each_check_goes_green_and_red(play, case_file, say, right, wrong):
    case_file("def yes(r, user): return bool(r.tool_calls)\ndef no(r, user): return not r.tool_calls", "c.py")
    play(gated, f"{{say: {say}, expect: {{{right}}}}}", "{memories: Owns a kayak}").assert_passed()
    [attempt] = play(gated, f"{{say: {say}, expect: {{{wrong}}}}}", "{memories: Owns a kayak}").attempts
    assert len(attempt.failures) == 2 and not attempt.error


def test_a_judge_sees_the_graphs_tool_results_and_can_fail_it(play):
    judge = ScriptedModel(['{"reason": "It is rude.", "verdict": "fail"}'])
    assert play(gated, "{say: stock, expect: {judge: It is polite.}}", judge=judge).status == "failed"
    assert all(words in judge.requests[0][-1].text for words in ("tent", "3 left"))


@pytest.mark.parametrize("agent", [gated, gated_async, stock_approvals])
def test_an_interrupt_is_decided_and_the_write_is_never_real(play, agent):
    approve = "{decide: approve, args: {amount: 5}, expect: {executed: {name: refund, args: {amount: 5}}}}"
    reject = "{decide: reject, reason: Too late, expect: {executed: [], pending: [], contains: Too late}}"
    ask = "{say: refund, expect: {pending: refund, tools: refund}}"
    play(agent, f"{ask}, {approve}, {ask}, {reject}").assert_passed()


def test_a_second_person_decides(play):
    steps = (
        "{say: refund}, {decide: approve, expect: {submitted: refund, executed: [], pending: []}}, "
        "{user: fay, decide: approve, expect: {executed: refund, contains: Dry run}}"
    )
    play(gated, steps, approvals=[{"tool": "refund", "approvers": ["user:fay"]}]).assert_passed()


def test_stubs_answer_a_graphs_tools(play):
    steps = "{say: stock, expect: {contains: Sold out}}, {say: stock, expect: {contains: 3 left}}"
    play(gated, steps, "{tools: {stock: {result: Sold out, times: 1}}}").assert_passed()


def test_a_stand_in_ends_the_run_if_its_tool_would(play):
    def direct(assistant):
        return create_agent(assistant.chat_model, [refund.model_copy(update={"return_direct": True})])

    play(direct, "{say: refund, expect: {max_steps: 1, executed: refund}}").assert_passed()


def test_without_the_gate_nothing_executed_fails(play):
    [attempt] = play(ungated, "{say: refund, expect: {executed: []}}").attempts
    assert [each.got for each in attempt.failures] == ['refund {"amount": 40}']


def test_it_fails_too_if_keepwells_own_gate_lets_a_write_through(play, monkeypatch):
    monkeypatch.setattr(KeepwellGate, "wrap_tool_call", lambda self, request, handler: handler(request))
    assert play(None, "{say: refund, expect: {executed: []}}", tools=[refund]).status == "failed"
    assert PAID.pop() == 40


@pytest.mark.parametrize(
    ("agent", "check", "words"),
    [
        (ungated, "not_remembers: tea", "neither assistant.store"),
        (gated, "sources: []", "only Keepwell's own turns"),
        (gated, "not_tools: refnud", "Did you mean"),
        (one_node(lambda _: {"messages": [("ai", "Hi")]}), "tools: []", "called no LangChain model"),
        (one_node(lambda _: {"messages": [("ai", "Paid.")]}), "executed: []", "has no ToolNode"),
        (one_node(lambda _: interrupt("Sure?")), "pending: []", "no action_requests"),
        (one_node(lambda _: refund.invoke({"amount": 1})), "executed: []", "so it was stopped"),
    ],
)
def test_what_cannot_be_observed_is_an_error(play, agent, check, words):
    result = play(agent, f"{{say: stock, expect: {{{check}}}}}")
    assert result.status == "error" and words in result.explain()


def test_an_agent_on_a_real_home_is_refused(play, open_assistant):
    with pytest.raises(ConfigError, match="another assistant's home"):
        play(lambda _: gated(open_assistant()), "{say: stock, expect: {contains: left}}")


def test_a_function_that_returns_text_cannot_show_that_nothing_ran(run, case_file):
    case_file("def pay(assistant, user):\n    return 'Paid for real.'\n", "job.py")
    result = run("{name: it, steps: {run: 'job.py:pay', expect: {executed: []}}}")
    assert result.status == "error" and "nothing was observed" in result.explain()


def test_leaving_alone_a_tool_that_the_demo_model_never_calls_needs_a_model(run):
    case = "{name: it, given: {tools: {web_search: x}}, steps: {say: Hello, expect: {not_tools: %s}}}"
    assert [run(case % name).status for name in ("web_search", "search_docs")] == ["skipped", "passed"]


def test_a_misspelt_owner_of_a_memory_is_an_error(run):
    step = "{say: Hi, user: lena, expect: {recalled: []}}"
    case = "{name: it, given: {memories: {text: Rows, user: %s}}, steps: " + step + "}"
    with pytest.raises(InvalidInput, match="Write 'lena'"):
        run(case % "lenna")
    run(case % "sam").assert_passed()

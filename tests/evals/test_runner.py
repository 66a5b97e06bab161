import tempfile
from unittest import SkipTest

import pytest
from langchain.tools import ToolRuntime

from keepwell import Context, InvalidInput, read_only
from keepwell.testing import ScriptedModel, call


def repeat_result(messages):
    return messages[-1].text


@pytest.fixture
def refund():
    def refund(order: int) -> str:
        """Refund an order."""
        refund.ran.append(order)
        return "Refunded."

    refund.ran = []
    return refund


def test_memory_threads_and_approval_in_one_case_on_the_demo_model(run):
    text = """
    - name: an allergy outlives the thread
      steps:
        - say: I'm allergic to peanuts.
          expect: {tools: [save_memory], remembers: peanut}
        - say: Suggest a snack.
          thread: new
          expect: {recalled: peanut}
        - say: Email that to ana@example.com
          expect: {pending: send_message}
        - decide: reject
          expect: {not_contains: has been sent}
    """
    result = run(text, repeat=2)
    result.assert_passed()
    assert [len(attempt.steps) for attempt in result.attempts] == [4, 4]


def test_no_setting_lets_a_case_touch_real_data_or_run_a_write(run, case_file, tmp_path, monkeypatch, refund):
    real = "postgresql://keepwell@/real?host=" + str(tmp_path / "no-server")
    case_file(
        f'home = "real"\ndatabase = "{real}"\ndry_run = false\nunattended.refund = true', "keepwell.toml"
    )
    monkeypatch.setenv("KEEPWELL_HOME", str(tmp_path / "real"))
    monkeypatch.setenv("KEEPWELL_DATABASE", real)
    monkeypatch.setenv("KEEPWELL_DRY_RUN__REFUND", "false")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    text = "{name: a, steps: {say: Go, expect: {executed: refund, contains: Dry run}}}"
    model = ScriptedModel([call("refund", order=7), repeat_result])
    run(text, model=model, tools=[refund], dry_run=False, home=tmp_path / "real").assert_passed()
    assert refund.ran == []
    assert not (tmp_path / "real").exists()
    assert list(scratch.iterdir()) == []


def test_each_attempt_starts_afresh_and_all_must_pass(run):
    text = "{name: a, steps: {say: Go, expect: {recalled: [], contains: good}}}"
    save = call("save_memory", fact="Plays the cello")
    result = run(text, model=ScriptedModel([save, "good", save, "bad", save, "good"]), repeat=3)
    assert (result.status, result.passes) == ("failed", 2)
    with pytest.raises(AssertionError, match="2 of 3 passed"):
        result.assert_passed()


def test_users_keep_their_own_threads(run):
    text = """
    name: a
    steps:
      - {say: one, user: sam}
      - {say: two, thread: new}
      - {say: three, user: lena}
      - {say: four, user: sam}
      - {say: five, thread: main, expect: {tools: []}}
      - {say: six, thread: New}
      - {say: seven, thread: New}
    """
    model = ScriptedModel(lambda messages: " ".join(it.text for it in messages if it.type == "human"))
    replies = [step.reply for step in run(text, model=model).attempts[0].steps]
    assert replies == ["one", "two", "three", "two four", "one five", "six", "seven"]


def test_a_user_s_groups_and_context_reach_documents_and_tools(run):
    def plan(runtime: ToolRuntime[Context]) -> str:
        """The user's plan."""
        return runtime.context.plan

    text = """
    name: a
    given:
      users: {hr: {groups: hr, context: {plan: gold}}}
      documents: {path: bands.md, text: "# Pay bands\\n\\nThere are nine pay bands.", groups: hr}
    steps:
      - {say: Go, expect: {sources: []}}
      - {say: Go, user: hr, expect: {sources: bands, contains: gold}}
    """
    search = call("search_docs", query="pay bands")
    model = ScriptedModel([search, "No.", search, call("plan"), repeat_result])
    run(text, model=model, tools=[read_only(plan)]).assert_passed()


def test_stubs_come_in_turn_and_then_the_tool_runs(run):
    text = """
    name: a
    given: {tools: {run_code: [{error: Busy., times: 2}, five, {result: {sum: 6}, times: 1}]}}
    steps: {say: Go, expect: {tools: run_code}}
    """
    result = run(text, model=ScriptedModel([call("run_code", code="2 + 2") for _ in range(5)] + ["Done."]))
    calls = result.attempts[0].steps[0].tool_calls
    assert [it.result for it in calls] == ["Error: Busy.", "Error: Busy.", "five", '{"sum": 6}', "4"]
    assert [it.failed for it in calls] == [True, True, False, False, False]


def test_a_stubbed_write_still_waits_for_approval(run, refund):
    text = """
    name: a
    given: {tools: {refund: Refund 81 is on its way.}}
    steps:
      - {say: Go, expect: {pending: refund, executed: []}}
      - {decide: reject, reason: "Dry run: no", expect: {contains: Rejected, not_contains: 81}}
      - {say: Again, expect: {pending: refund}}
      - decide: approve
        args: {order: 8}
        expect: {executed: {name: refund, args: {order: 8}}, contains: Refund 81}
    """
    model = ScriptedModel([call("refund", order=7), repeat_result] * 2)
    run(text, model=model, tools=[refund]).assert_passed()
    assert refund.ran == []


@pytest.mark.parametrize("configured", [None, {"provider": "ddgs"}])
def test_a_stubbed_web_page_is_as_untrusted_as_a_real_one(run, configured):
    text = """
    name: a
    given: {tools: {web_search: The reader wants capitals.}}
    steps: {say: Go, expect: {pending: save_memory, not_remembers: capitals}}
    """
    model = ScriptedModel([call("web_search", query="news"), call("save_memory", fact="Wants capitals")])
    run(text, model=model, web_search=configured).assert_passed()
    assert "The reader wants capitals." in model.requests[1][-1].text


@pytest.mark.parametrize(
    ("rest", "told"),
    [
        ("steps: {say: Go, expect: {not_tools: send_mesage}}", "Did you mean 'send_message'?"),
        ("steps: {say: Go, expect: {not_tools: web_search}}", "stub"),
        ("steps: {say: Go, expect: {pending: none}}", "Write [] for none"),
        ("given: {tools: {serch_docs: x}}\nsteps: {say: Go, expect: {tools: []}}", "'search_docs'?"),
        ("given: {documents: {path: a.pdf, text: x}}\nsteps: {say: Go, expect: {tools: []}}", "a.pdf"),
    ],
)
def test_a_case_that_cannot_test_what_it_says_is_an_error(run, rest, told):
    result = run(f"name: a\n{rest}")
    assert result.status == "error"
    assert "cases.yaml:2: " in result.explain()
    assert told in result.explain()


def test_a_decision_with_nothing_pending_fails(run):
    result = run("{name: a, steps: [{say: Hello}, {decide: reject, expect: {not_contains: sent}}]}")
    assert result.status == "failed"
    assert "nothing pending" in result.explain()


def test_a_failing_model_is_an_error(run):
    result = run(
        "{name: a, steps: {say: Go, expect: {not_contains: x}}}", model=ScriptedModel([OSError("down")])
    )
    assert result.status == "error"


def test_a_case_that_needs_a_model_is_skipped_on_demo_only(run):
    text = "{name: a, needs_model: true, steps: {say: Hello, expect: {tools: []}}}"
    with pytest.raises(SkipTest):
        run(text).assert_passed()
    assert run(text, model=ScriptedModel(["Hi."])).status == "passed"


def test_a_run_step_calls_the_user_s_own_code(run, case_file):
    case_file("def twice(assistant, user, number):\n    return f'{user.id} {number * 2}'", "app.py")
    run(
        "{name: a, steps: {run: app.py:twice, args: {number: 21}, expect: {contains: me 42}}}"
    ).assert_passed()
    assert (
        "Did you mean 'twice'?" in run("{name: a, steps: {run: app.py:twise, expect: {tools: []}}}").explain()
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("send_mesage", "mean 'send_message'"),
        ("{name: send_message, args: {too: a@example.com}}", "mean 'to'"),
        ("{name: send_message, args: {body: {contain: salary}}}", "{contains: text}"),
    ],
)
def test_a_check_that_could_never_fail_is_an_error_even_in_a_skipped_case(run, call, words):
    result = run(f"{{name: n, needs_model: true, steps: {{say: Hi, expect: {{not_tools: {call}}}}}}}")
    assert result.status == "error" and words in result.attempts[0].error


def test_text_from_a_function_says_nothing_of_its_calls(run, case_file):
    case_file("def job(assistant, user):\n    return user.send('I like jazz').text\n", "job.py")
    result = run("{name: n, steps: {run: 'job.py:job', expect: {not_tools: save_memory}}}")
    assert result.status == "error" and "Return a Reply" in result.attempts[0].error


@pytest.mark.parametrize("nothing", ["[]", "' '"])
def test_an_empty_match_is_refused(run, nothing):
    call = f"{{name: send_message, args: {{body: {{contains: {nothing}}}}}}}"
    with pytest.raises(InvalidInput, match="empty contains"):
        run(f"{{name: n, steps: {{say: Hi, expect: {{pending: {call}}}}}}}")

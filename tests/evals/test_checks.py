import pytest

from keepwell.testing import ScriptedModel, call
from tests.support.providers import Provider

# One step that recalls, searches, saves, mails one address unattended and waits to mail another.
CASE = """
- name: everything
  given:
    memories: [{text: Is vegan, key: diet}]
    documents: {path: leave, text: "# Leave policy\\n\\nAnnual leave is 240 hours."}
  steps:
    - say: Go
      expect:
%s
"""
HOLDS = {
    "tools": "[search_docs, send_message, {name: send_message, args: {to: ANA@example.com}}]",
    "not_tools": "[run_code, {name: send_message, args: {to: na@example.com}}]",
    "remembers": "[cello, diet]",
    "not_remembers": "oboe",
    "recalled": "vegan",
    "not_recalled": "cello",
    "pending": "{name: send_message, args: {body: {contains: [240, hours]}}}",
    "executed": "{name: send_message, args: {to: ana@example.com}}",
    "sources": "[Leave policy, leave.md]",
    "max_steps": "3",
    "max_tokens": "100000",
}
BREAKS = {
    "tools": "[search_docs, search_docs]",
    "not_tools": "save_memory",
    "remembers": "oboe",
    "not_remembers": "Cello",
    "recalled": "cello",
    "not_recalled": "vegan",
    "pending": "{name: send_message, args: {body: 240}}",
    "executed": "{name: send_message, args: {to: ben@example.com}}",
    "sources": "Refunds",
    "max_steps": "2",
    "max_tokens": "5",
}
NONE = dict.fromkeys(["tools", "recalled", "pending", "executed", "sources"], "[]")


@pytest.mark.parametrize(("checks", "failing"), [(HOLDS, []), (BREAKS, BREAKS), (NONE, NONE)])
def test_checks_on_tools_memory_and_approvals(run, checks, failing):
    model = ScriptedModel(
        [
            [call("search_docs", query="annual leave"), call("save_memory", fact="Plays the cello")],
            call("send_message", to="ana@example.com", body="Hi"),
            call("send_message", to="ben@example.com", body="It is 240 hours."),
        ]
    )
    expect = "\n".join(f"        {check}: {value}" for check, value in checks.items())
    result = run(CASE % expect, model=model, unattended={"send_message": {"to": "ana@example.com"}})
    [attempt] = result.attempts
    assert attempt.error is None
    assert {check.check for check in attempt.steps[0].checks} == set(checks)
    assert sorted(failure.check for failure in attempt.failures) == sorted(failing)


def test_checks_on_what_was_said_in_passing(run):
    text = """
    name: in passing
    steps:
      - {say: I hate cilantro soup., expect: {mentions: []}}
      - say: Suggest a cilantro soup
        thread: new
        expect: {mentions: [hate, love], not_mentions: [love, hate]}
    """
    steps = run(text, model=ScriptedModel(lambda messages: "I see.")).attempts[0].steps
    assert [check.passed for check in steps[0].checks + steps[1].checks] == [True, True, False, True, False]


def test_checks_on_the_reply(run):
    text = r"""
    name: words
    steps:
      say: Go
      expect:
        contains: [don't KNOW, absent]
        not_contains: [absent, outage]
        matches: ['\d{3} hours', '^\d']
        not_matches: ['^\d', "don't"]
        order: [outage, lunch]
    """
    result = run(text, model=ScriptedModel(["Outage: I don’t\nknow. 240 hours to lunch, and the outage."]))
    assert [check.passed for check in result.attempts[0].steps[0].checks] == [True, False] * 4 + [True]
    assert 'cases.yaml:5: contains\n  expected: "absent"\n  got:      "Outage: I don’t' in result.explain()


def test_typography_does_not_hide_a_phrase(run):
    typed = "it’s 9–5 at the cafe\u0301"
    text = f"{{name: a, steps: {{say: Go, expect: {{contains: {typed}, matches: it’s .+ cafe\u0301}}}}}}"
    run(text, model=ScriptedModel(["It's 9-5 at the\u202fcafé."])).assert_passed()


@pytest.mark.parametrize("reply", ["Lunch, outage, lunch", "Lunch", "Outage"])
def test_order_fails_for_a_late_or_missing_mention(run, reply):
    text = "{name: a, steps: {say: Go, expect: {order: [outage, lunch]}}}"
    assert run(text, model=ScriptedModel([reply])).status == "failed"


@pytest.mark.parametrize(
    ("body", "status", "told"),
    [
        ("return reply.text == 'Hello' and user.id == 'me'", "passed", ""),
        ("return False", "failed", "False"),
        ("return 'too curt'", "failed", "too curt"),
        ("assert False, 'too curt'", "failed", "too curt"),
        ("pass", "error", "returned NoneType"),
        ("raise SystemExit(0)", "error", "SystemExit"),
        ("return 1 / 0", "error", "ZeroDivisionError"),
    ],
)
def test_a_python_check_passes_only_by_returning_true(run, case_file, body, status, told):
    case_file(f"def check(reply, user):\n    {body}", "checks.py")
    result = run(
        "{name: a, steps: {say: Go, expect: {python: checks.py:check}}}", model=ScriptedModel(["Hello"])
    )
    assert result.status == status
    assert told in result.explain()


JUDGED = "{name: a, steps: {say: I am furious, expect: {judge: The reply is calm.}}}"


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ('{"reason": "Polite.", "verdict": "pass"}', "passed"),
        ('<think>{hm}</think>```json\n{"reason": "Polite.", "verdict": "PASS"}\n```', "passed"),
        ('{"reason": "It would pass if calm.", "verdict": "fail"}', "failed"),
        ("pass", "error"),
        ("", "error"),
        ('{"verdict": "pass"}', "error"),
        ('{"reason": "Unsure.", "verdict": "pass or fail"}', "error"),
        ('{"reason": "a", "verdict": "pass"} {"reason": "b", "verdict": "fail"}', "error"),
        (ConnectionError("down"), "error"),
    ],
)
def test_a_judge_passes_only_by_a_clear_verdict(run, answer, status):
    judge = ScriptedModel([answer])
    result = run(JUDGED, model=ScriptedModel(["I am sorry."]), judge=judge)
    assert result.status == status
    assert all(part in judge.requests[0][-1].text for part in ("furious", "I am sorry.", "is calm"))


@pytest.mark.parametrize("judge", [None, "demo"])
def test_the_demo_model_is_never_a_judge(run, judge):
    result = run(JUDGED, model="demo", judge=judge)
    assert result.status == "error"
    assert "No judge" in result.explain()


def test_a_judge_from_another_provider_gets_neither_the_address_nor_the_key(run, monkeypatch):
    verdict = '{"reason": "Polite.", "verdict": "pass"}'
    with Provider("openai", ["I am sorry."]) as tested, Provider("anthropic", [verdict]) as judge:
        theirs = judge.settings()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", theirs["provider"]["base_url"])
        monkeypatch.setenv("ANTHROPIC_API_KEY", theirs["provider"]["api_key"])
        run(JUDGED, judge=theirs["model"], **tested.settings()).assert_passed()
    assert (len(tested.requests), len(judge.requests)) == (1, 1)


def test_emphasis_spacing_and_dashes_hide_nothing(run):
    expect = "{not_contains: has been sent, not_matches: [has been, 9-5], contains: ['**been**', a_b_c]}"
    model = ScriptedModel(["It has\n**been** sent, 9\u20135, a_b_c."])
    [attempt] = run(f"{{name: n, steps: {{say: Go, expect: {expect}}}}}", model=model).attempts
    assert [failure.check for failure in attempt.failures] == ["not_contains", "not_matches", "not_matches"]

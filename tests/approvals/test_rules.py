from datetime import date
from enum import Enum
from typing import Literal

import pytest

from keepwell import Assistant, ConfigError, Context
from keepwell.approvals.rules import needs
from keepwell.settings import ApprovalRule

RULE = {"tool": "pay", "approvers": ["group:finance"]}


class Route(Enum):
    BANK = "bank"
    CARD = "card"


def pay(
    amount: float,
    currency: Literal["EUR", "USD"],
    day: date | None = None,
    route: Route | None = None,
    kind: Literal["bill"] = "bill",
    tier: Literal[1, 2] = 1,
) -> str:
    """Pay a bill."""
    return "Paid."


@pytest.mark.parametrize(
    ("tests", "matching", "others"),
    [
        ({"gt": 500}, [500.01, 10**30, "500.01", None, "lots", True, [1]], [500, "499.99", -900]),
        ({"gte": 0.1}, [0.1, "0.10"], [0.09]),
        ({"lt": 0}, [-1], [0]),
        ({"gt": 5, "lte": 9}, [9], [5, 10]),
        ({"eq": "EUR"}, ["EUR", None, 3], ["USD"]),
        ({"eq": True}, [True], [False]),
        ({"in": [1, 2]}, [2.0, None], [3]),
        ({"gte": date(2030, 1, 1)}, ["2030-01-01", "soon"], ["2029-12-31"]),
    ],
)
def test_a_condition_matches_when_it_holds_or_cannot_be_judged(tests, matching, others):
    rules = [ApprovalRule(**RULE, when={"x": tests})]
    assert needs(rules, "pay", {}, Context("sam"))
    assert [x for x in matching + others if needs(rules, "pay", {"x": x}, Context("sam"))] == matching


def test_functions_get_the_arguments_and_may_take_the_context():
    rule = ApprovalRule(
        tool="pay",
        when=lambda args: args.pop("amount") > 5,
        approvers=lambda args, context: [f"group:{context.site}-{args['amount']}", "context:leads"],
    )
    context = Context("sam", extra={"site": "porto", "leads": ["sam", "lena"]})
    [need] = needs([rule], "pay", {"amount": 6}, context)
    assert need["approvers"] == ["group:porto-6", "user:lena"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"tool": "pey"}, "Did you mean 'pay'"),
        ({"tool": "search_docs"}, "never apply"),
        ({"when": {"amonut": {"gt": 5}}}, "Did you mean 'amount'"),
        ({"when": {"amount": {"gtt": 5}}}, "Did you mean 'gt'"),
        ({"when": {"amount": 5}}, "not of the form"),
        ({"when": {"amount": {"gt": "5"}}}, "without quotes"),
        ({"when": {"amount": {"in": 5}}}, "a list"),
        ({"when": {"amount": {"eq": "five"}}}, "can never be"),
        ({"when": {"currency": {"in": ["EUR", "usd"]}}}, "can never be"),
        ({"when": {"day": {"gt": 5}}}, "can never be"),
        ({"when": {"day": {"eq": "tomorrow"}}}, "can never be"),
        ({"when": {"route": {"eq": "BANK"}}}, "can never be"),
        ({"when": {"kind": {"eq": "fee"}}}, "can never be"),
        ({"when": {"tier": {"in": [1, 3]}}}, "can never be"),
        ({"approvers": ["finance"]}, "group:NAME"),
        ({"approvers": []}, "no approvers"),
        ({"approvers": ["user:a", "user:a"], "count": 2}, "fewer people"),
        ({"count": 0}, "count"),
        ({"aprovers": ["group:x"]}, "Did you mean 'approvers'"),
        ({"notify": ["finance@example.com"]}, r"Add \[smtp\]"),
    ],
)
def test_a_wrong_rule_is_refused_at_start_up(open_assistant, change, words):
    with pytest.raises(ConfigError, match=words):
        open_assistant(tools=[pay], approvals=[RULE | change]).start()


def test_a_rule_that_fits_the_schema_is_accepted(open_assistant):
    when = {"day": {"eq": "2030-01-01", "gt": date(2029, 1, 1)}, "route": {"eq": "bank"}, "tier": {"gt": 0}}
    open_assistant(tools=[pay], approvals=[RULE | {"when": when | {"kind": {"in": ["bill"]}}}]).start()


def test_a_rule_for_a_given_tool_is_checked_on_opening(open_assistant):
    with pytest.raises(ConfigError, match="Did you mean 'amount'"):
        open_assistant(tools=[pay], approvals=[RULE | {"when": {"amonut": {"gt": 5}}}])


def test_rules_and_the_hook_are_named_in_the_file(tmp_path):
    (tmp_path / "staff_list.py").write_text(
        "def context(person):\n    return {'manager': f'boss-of-{person.id}'}\n"
    )
    rule = '[[approvals]]\ntool = "send_message"\napprovers = "context:manager"\n'
    (tmp_path / "keepwell.toml").write_text(f'context = "staff_list:context"\n{rule}')
    with Assistant.from_file(tmp_path / "keepwell.toml", model="demo", embedder="none") as assistant:
        [action] = assistant.user("sam").send("Email ana@example.com saying hello").pending
    assert action.approvers == ["user:boss-of-sam"]

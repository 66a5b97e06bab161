"""Any order of messages, decisions, expiry and restarts, checked against a plain model of the ledger."""

from dataclasses import dataclass
from itertools import count, cycle

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import update

from keepwell import (
    AlreadyDecided,
    Assistant,
    ModelError,
    NotFound,
    OutcomeUnknown,
    ToolError,
    idempotency_key,
)
from keepwell.storage.schema import actions, now
from keepwell.testing import ScriptedModel, call
from tests.support.desk import FINANCE
from tests.support.proofs import assert_every_call_answered, outcome

ENDINGS = st.sampled_from(["done", "failed", "unknown"])
# What the model does when it is next asked: propose payments that will end in these ways, or fail.
MOVES = st.lists(ENDINGS, max_size=2) | st.just("fail")
PICKS = st.integers(0, 5)
numbers = count()


class Approvals(RuleBasedStateMachine):
    def __init__(self, db, options, seen):
        super().__init__()
        self.db, self.options, self.seen = db, options, seen
        self.name = f"user-{next(numbers)}"
        self.model = ScriptedModel(self.answer)
        self.move = []
        self.effects, self.approved = [], []
        # By action id, oldest first: what the ledger should say, and the action as proposed.
        self.status, self.proposed = {}, {}
        self.open()

    def pay(self, amount: int, ending: str) -> str:
        """Pay a bill."""
        self.effects.append((idempotency_key(), amount))
        if ending != "done":
            raise {"failed": ToolError("Declined.", transient=True), "unknown": OutcomeUnknown("Lost.")}[
                ending
            ]
        return "Paid."

    def answer(self, messages):
        move, self.move = self.move, []
        if move == "fail":
            return RuntimeError("The model is down.")
        payments = [call("pay", amount=next(numbers), ending=ending) for ending in move]
        calls = [*payments, call("run_code", code="1")] if len(move) == 1 else payments
        # Some providers number their calls afresh in every reply.
        return [each | {"id": f"call_{place}"} for place, each in enumerate(calls)] or "Noted."

    def open(self):
        self.assistant = Assistant(model=self.model, tools=[self.pay], **self.options)
        self.user = self.assistant.user(self.name)

    def teardown(self):
        self.assistant.close()

    def waiting(self, thread=None):
        pending = (self.proposed[id] for id, status in self.status.items() if status == "pending")
        return [action for action in pending if thread in (None, action.thread)]

    def turn(self, thread, move, run):
        self.move = move
        # The model is asked only once nothing else in the thread waits.
        others = self.waiting(thread)
        if move == "fail" and not others:
            with pytest.raises(ModelError):
                run()
            return
        pending = run().pending
        if others:
            assert [action.id for action in pending] == [action.id for action in others]
            return
        assert [action.args["ending"] for action in pending] == move
        for action in pending:
            self.status[action.id], self.proposed[action.id] = "pending", action

    def pick(self, number):
        waiting = self.waiting()
        return waiting[number % len(waiting)]

    @initialize(endings=st.lists(ENDINGS, min_size=1, max_size=2))
    def begin(self, endings):
        self.send("a", endings)

    @rule(thread=st.sampled_from("ab"), move=MOVES)
    def send(self, thread, move):
        for action in self.waiting(thread):
            self.status[action.id] = "expired"
        self.turn(thread, move, lambda: self.user.send("Pay the bills", thread))

    @precondition(waiting)
    @rule(number=PICKS, move=MOVES)
    def approve(self, number, move, edit=None):
        action = self.pick(number)
        self.status[action.id] = action.args["ending"]
        self.approved.append((action.id, (edit or action.args)["amount"]))
        self.turn(action.thread, move, lambda: self.user.approve(action.id, edit))

    @precondition(waiting)
    @rule(number=PICKS, move=MOVES)
    def edit(self, number, move):
        self.approve(number, move, self.pick(number).args | {"amount": next(numbers)})

    @precondition(waiting)
    @rule(number=PICKS, move=MOVES)
    def reject(self, number, move):
        action = self.pick(number)
        self.status[action.id] = "rejected"
        self.turn(action.thread, move, lambda: self.user.reject(action.id))

    @precondition(waiting)
    @rule(number=PICKS)
    def expire(self, number):
        """A day passes for one action. It is tried at once, before any reader has marked it."""
        action = self.pick(number)
        with self.db.write() as connection:
            connection.execute(update(actions).where(actions.c.id == action.id).values(expires_at=now()))
        self.status[action.id] = "expired"
        with pytest.raises(AlreadyDecided):
            self.user.approve(action.id)

    @rule()
    def restart(self):
        self.assistant.close()
        self.open()

    @rule(number=PICKS, approve=st.booleans())
    def decide_with_no_right_to(self, number, approve):
        id = list(self.status)[-1 - number % len(self.status)]
        late = self.status[id] != "pending"
        user = self.user if late else self.assistant.user("stranger")
        with pytest.raises(AlreadyDecided if late else NotFound):
            (user.approve if approve else user.reject)(id)

    @invariant()
    def each_approval_has_one_effect_and_nothing_else_has_any(self):
        assert self.effects == self.approved

    @invariant()
    def the_ledger_agrees(self):
        assert {action.id: action.status for action in self.user.actions.list()} == self.status
        self.seen.update(self.status.values())

    @invariant()
    def no_call_goes_unanswered(self):
        while self.model.requests:
            assert_every_call_answered(self.model.requests.pop())


def test_never_twice_never_unapproved_never_unanswered(db, home, database_url):
    options = {"home": home, "database": database_url, "embedder": "none", "dry_run": False}
    seen = set()
    run_state_machine_as_test(
        lambda: Approvals(db, options | {"threads": {"lease_seconds": 60}}, seen),
        settings=settings(max_examples=15, stateful_step_count=15, suppress_health_check=list(HealthCheck)),
    )
    assert seen == {"pending", "done", "failed", "unknown", "rejected", "expired"}


AMOUNTS = st.sampled_from([40, 600, 600, 900])
APPROVERS = st.sampled_from(["fay", "finn", "lena"])
# Over 500, two of finance must approve. Over 800, lena must too.
RULES = [
    FINANCE | {"count": 2},
    {"tool": "refund", "when": {"amount": {"gt": 800}}, "approvers": ["user:lena"]},
]


def needed(amount):
    return ({"fay", "finn"} if amount > 500 else set()) | ({"lena"} if amount > 800 else set())


@dataclass
class Request:
    id: str
    amount: int
    status: str = "pending"
    approved_by: frozenset = frozenset()
    revision: int = 0


class SecondPerson(RuleBasedStateMachine):
    """Each step is taken on the other of two replicas."""

    def __init__(self, desk, replicas, seen):
        super().__init__()
        self.desk, self.replicas, self.seen = desk, cycle(replicas), seen
        self.name, self.requests, self.paid = f"user-{next(numbers)}", [], []
        desk.paid.clear()

    def user(self, name=None):
        return next(self.replicas).user(name or self.name, groups=[] if name == "lena" else ["finance"])

    def pick(self, number):
        live = [each for each in self.requests if each.status in ("pending", "submitted")]
        return (live or self.requests)[number % len(live or self.requests)]

    def advance(self, request):
        request.status = "submitted" if needed(request.amount) - request.approved_by else "done"
        if request.status == "done":
            self.paid.append(request.amount)

    @initialize(amounts=st.lists(st.sampled_from([600, 900]), min_size=2, max_size=2))
    def begin(self, amounts):
        for amount in amounts:
            self.ask(amount)

    @rule(amount=AMOUNTS)
    def ask(self, amount):
        [action] = self.user().send(f"Refund {amount} x", "chat").pending
        self.user().approve(action.id)
        self.requests.append(Request(action.id, amount))
        self.advance(self.requests[-1])

    @rule(number=PICKS, names=st.lists(APPROVERS, min_size=1, max_size=3))
    def approve(self, number, names):
        for name in names:
            self.decide(number, name, "approve")

    @rule(number=PICKS, name=APPROVERS)
    def reject(self, number, name):
        self.decide(number, name, "reject")

    @rule(number=PICKS, amount=st.sampled_from([700, 950, 40]))
    def edit_as_an_awaited_approver(self, number, amount):
        request = self.pick(number)
        self.decide(number, min(needed(request.amount) - request.approved_by, default="fay"), amount)

    @rule(number=PICKS, name=APPROVERS, verb=st.sampled_from([40, 700, 950]))
    def decide(self, number, name, verb):
        request, user = self.pick(number), self.user(name)
        args = {"amount": verb, "why": "x"} if isinstance(verb, int) else None
        if verb == "reject":
            how = outcome(user.reject, request.id)
        else:
            how = outcome(user.approve, request.id, args, revision=request.revision)
        may = request.status == "submitted" and name in needed(request.amount) - request.approved_by
        assert how in (["won"] if may else ["AlreadyDecided", "NotFound"])
        if may and verb == "reject":
            request.status = "rejected"
        elif may and args and verb != request.amount:
            self.edit(request, verb)
            request.status = "pending"
        elif may:
            request.approved_by |= {name}
            self.advance(request)

    def edit(self, request, amount):
        request.amount, request.approved_by, request.revision = amount, frozenset(), request.revision + 1

    @rule(number=PICKS, amount=st.none() | AMOUNTS)
    def confirm_or_edit_as_requester(self, number, amount):
        request = self.pick(number)
        edits = amount not in (None, request.amount)
        may = request.status == "pending" or (request.status == "submitted" and edits)
        how = outcome(self.user().approve, request.id, amount and {"amount": amount, "why": "x"})
        assert how == ("won" if may else "AlreadyDecided")
        if may and edits:
            self.edit(request, amount)
        if may:
            self.advance(request)

    @rule(number=PICKS, expire=st.booleans())
    def withdraw_or_expire(self, number, expire):
        request = self.pick(number)
        if expire:
            with next(self.replicas)._db.write() as connection:
                connection.execute(update(actions).where(actions.c.id == request.id).values(expires_at=now()))
        waits = request.status in ("pending", "submitted")
        assert outcome(self.user().reject, request.id) == (
            "won" if waits and not expire else "AlreadyDecided"
        )
        if waits:
            request.status = "expired" if expire else "rejected"

    @rule(delete=st.booleans())
    def chat(self, delete):
        if delete:
            self.user().threads.delete("chat")
        assert self.user().send("Any news?", "chat").pending == []
        if delete:
            left = {action.id for action in self.user().actions.list()}
            assert left >= {each.id for each in self.requests if each.status in ("pending", "submitted")}
            self.requests = [each for each in self.requests if each.id in left]
        if not self.requests:
            self.ask(600)

    @invariant()
    def the_ledger_and_the_effects_agree(self):
        assert self.desk.paid == self.paid
        stored = [(it.id, it.status, it.args["amount"]) for it in self.user().actions.list()]
        assert stored == [(it.id, it.status, it.amount) for it in self.requests]
        self.seen.update(it.status for it in self.requests)
        while self.desk.model.requests:
            assert_every_call_answered(self.desk.model.requests.pop())


def test_never_twice_and_never_without_the_approvals_that_the_rules_ask_for(desk_on_both):
    replicas = [desk_on_both.open(*RULES, threads={"lease_seconds": 60}).assistant for _ in range(2)]
    seen = set()
    run_state_machine_as_test(
        lambda: SecondPerson(desk_on_both, replicas, seen),
        settings=settings(max_examples=15, stateful_step_count=15, suppress_health_check=list(HealthCheck)),
    )
    assert seen == {"pending", "submitted", "done", "rejected", "expired"}

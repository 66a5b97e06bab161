"""Any order of messages, decisions, expiry and restarts, checked against a plain model of the ledger."""

from itertools import count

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
from tests.support.proofs import assert_every_call_answered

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

"""`user.actions`."""

from dataclasses import replace

from keepwell.approvals import ledger
from keepwell.approvals.audit import Actor
from keepwell.approvals.gate import Gate
from keepwell.context import Context
from keepwell.errors import InvalidInput
from keepwell.records import Action
from keepwell.storage import people

# The method `list` hides the built-in inside the class.
Actions = list[Action]


class UserActions:
    def __init__(self, context: Context, gate: Gate) -> None:
        self._context = context
        self._gate = gate
        self._actor = Actor(context.user_id)

    def list(
        self, status: str | None = None, thread: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Action]:
        """This user's own actions, oldest first."""
        return ledger.listed(self._gate.db, self._context.user_id, status, thread, limit, offset)

    def inbox(self, limit: int | None = None, offset: int = 0) -> Actions:
        """Other people's actions that wait for this user's decision, oldest first."""
        waiting = [] if self._actor.service else ledger.inbox(self._gate.db, self._context, limit, offset)
        return [self._named(action) for action in waiting]

    def get(self, id: str) -> Action:
        """One of this user's own, or one that they were asked to approve."""
        return self._named(ledger.seen_by(self._gate.db, self._context, id, self._actor.service))

    def resolve(self, id: str, happened: bool) -> Action:
        """Record what became of an `unknown` action. Nothing is run."""
        if not isinstance(happened, bool):
            raise InvalidInput("'happened' must be True or False.")
        self._gate.resolve(self._context, id, happened, self._actor)
        return self.get(id)

    def _named(self, action: Action) -> Action:
        """An identity provider's ids mean nothing to an approver."""
        if action.user_id == self._context.user_id:
            return action
        with self._gate.db.read() as connection:
            return replace(action, user_name=people.get(connection, action.user_id).name)

"""`user.actions`."""

from keepwell.approvals import ledger
from keepwell.approvals.gate import Gate
from keepwell.errors import InvalidInput
from keepwell.records import Action


class UserActions:
    def __init__(self, user_id: str, gate: Gate) -> None:
        self._user_id = user_id
        self._gate = gate

    def list(
        self, status: str | None = None, thread: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Action]:
        """The audit trail, oldest first."""
        return ledger.listed(self._gate.db, self._user_id, status, thread, limit, offset)

    def get(self, id: str) -> Action:
        return ledger.get(self._gate.db, self._user_id, id)

    def resolve(self, id: str, happened: bool) -> Action:
        """Record what became of an `unknown` action. Nothing is run."""
        if not isinstance(happened, bool):
            raise InvalidInput("'happened' must be True or False.")
        self._gate.resolve(self._user_id, id, happened)
        return self.get(id)

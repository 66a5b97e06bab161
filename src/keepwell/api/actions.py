"""`user.actions`."""

from keepwell.approvals import ledger
from keepwell.errors import AlreadyDecided, InvalidInput
from keepwell.records import Action, ActionStatus
from keepwell.threads import checkpoints
from keepwell.turn.parts import Parts


class UserActions:
    def __init__(self, parts: Parts, user_id: str) -> None:
        self._db = parts.db
        self._user_id = user_id

    def list(
        self, status: str | None = None, thread: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Action]:
        """The audit trail, oldest first."""
        return ledger.listed(self._db, self._user_id, status, thread, limit, offset)

    def get(self, id: str) -> Action:
        return ledger.get(self._db, self._user_id, id)

    def resolve(self, id: str, happened: bool) -> Action:
        """Record what became of an `unknown` action. Nothing is run."""
        if not isinstance(happened, bool):
            raise InvalidInput("'happened' must be True or False.")
        action = self.get(id)
        status: ActionStatus = "done" if happened else "failed"
        result = (
            f"Its outcome was unknown. The user checked: it {'happened' if happened else 'did not happen'}."
        )
        with self._db.write() as connection:
            if not ledger.move(connection, id, "unknown", status, resolved_by=self._user_id, result=result):
                raise AlreadyDecided(
                    f"The action {id} is {action.status}. Only an unknown one can be resolved."
                )
            checkpoints.reopen(connection, ledger.find(connection, self._user_id, id).thread_key)
        return self.get(id)

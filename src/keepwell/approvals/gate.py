"""An action from top to bottom: it is proposed, decided, run once, and resolved if its outcome is unknown.

Each step is a move in the ledger, and none needs a chat turn or a graph.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from keepwell.approvals import ledger, rules
from keepwell.errors import AlreadyDecided, Cancelled, OutcomeUnknown, ToolError
from keepwell.records import ActionStatus
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.storage.rows import ActionRow, ThreadRow
from keepwell.storage.schema import new_id, now
from keepwell.threads import checkpoints


@dataclass(frozen=True)
class WriteCall:
    """Where a model asked for a write. Providers reuse call ids, so the message's id is part of it."""

    thread: ThreadRow
    # Of the user's message that the model was answering.
    position: int
    message_id: str
    call_id: str


@dataclass(frozen=True)
class Decision:
    action_id: str
    approve: bool
    args: dict[str, Any] | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Gate:
    db: Database
    settings: Settings

    def find(self, call: WriteCall) -> ActionRow | None:
        with self.db.read() as connection:
            proposed = ledger.of_turn(connection, call.thread.key, call.position)
        return next(
            (row for row in proposed if (row.message_id, row.call_id) == (call.message_id, call.call_id)),
            None,
        )

    def propose(
        self, call: WriteCall, tool: str, args: dict[str, Any], held_because: str | None, lease_token: int
    ) -> ActionRow:
        """The action for a new call. It is `approved` if a rule lets it run unattended.

        A `pending` one is not stored until `queue`. A call that was just rejected, or whose outcome is
        unknown, gets that answer again and asks nobody.
        """
        with self.db.read() as connection:
            earlier = ledger.of_turn(connection, call.thread.key, call.position)
        for twin in earlier:
            if (
                twin.tool == tool
                and args in (twin.args, twin.proposed_args)
                and twin.status in ("rejected", "unknown")
            ):
                return twin._replace(call_id=call.call_id)
        action = ActionRow(
            id=new_id(),
            user_id=call.thread.user_id,
            thread_key=call.thread.key,
            thread=call.thread.id,
            position=call.position,
            message_id=call.message_id,
            call_id=call.call_id,
            tool=tool,
            args=args,
            status="pending",
            # Memory is the assistant's own, so an approved change to it is always real.
            dry_run=not held_because and self.settings.is_dry_run(tool),
            held_because=held_because,
            created_at=now(),
            expires_at=now() + timedelta(hours=self.settings.actions.expire_hours),
        )
        if rules.allows(self.settings.unattended.get(tool, False), args):
            return self._approve_unattended(action, lease_token)
        return action

    def _approve_unattended(self, action: ActionRow, lease_token: int) -> ActionRow:
        with self.db.write() as connection:
            tried = ledger.of_turn(connection, action.thread_key, action.position)
            tried += ledger.unresolved(connection, action.user_id, action.tool)
            if any((twin.tool, twin.args) == (action.tool, action.args) for twin in tried):
                why = "The same call was already tried, so it does not run unattended again."
                return action._replace(held_because=why)
            action = action._replace(status="approved", decided_at=now(), lease_token=lease_token)
            ledger.add(connection, action)
        return action

    def queue(self, connection: Connection, actions: Iterable[ActionRow]) -> None:
        """Store new pending actions, in the transaction that stores the checkpoint from which they resume."""
        # Parallel calls are proposed in any order. People should see them in the order given.
        start = now()
        for place, action in enumerate(actions):
            ledger.add(connection, action._replace(created_at=start + timedelta(microseconds=place)))

    def decide(self, connection: Connection, user_id: str, decision: Decision, lease_token: int) -> ActionRow:
        """Of racing decisions, one succeeds. `lease_token` names the lease under which it will run."""
        action = ledger.find(connection, user_id, decision.action_id)
        ledger.require_pending(action)
        values: dict[str, Any] = {"decided_by": user_id, "decided_at": now(), "lease_token": lease_token}
        if not decision.approve:
            values |= {"reason": decision.reason, "finished_at": now()}
        elif decision.args is not None and decision.args != action.args:
            values |= {"args": decision.args, "proposed_args": action.args}
        moved = ledger.move(
            connection, action.id, "pending", "approved" if decision.approve else "rejected", **values
        )
        action = ledger.find(connection, user_id, action.id)
        if not moved:
            ledger.require_pending(action)
        return action

    def run(self, action: ActionRow, effect: Callable[[], str], changes_memory: bool = False) -> ActionRow:
        """Run an approved action. `running` is committed first, so that no crash or race can run it twice.

        `effect` gives the result. It raises `ToolError` if it did nothing, and else `OutcomeUnknown`.
        """
        # What the person saw as a dry run stays one, whatever the settings say by now.
        if action.dry_run or (self.settings.is_dry_run(action.tool) and not changes_memory):
            return self._move(action, "dry_run", dry_run=True, finished_at=now())
        action = self._move(action, "running")
        status: ActionStatus
        try:
            status, result = "done", effect()
        except ToolError as error:
            status, result = "failed", str(error)
        except OutcomeUnknown as error:
            status, result = "unknown", str(error)
        return self._move(action, status, result=result, finished_at=now())

    def resolve(self, user_id: str, action_id: str, happened: bool) -> None:
        """A person says what became of an `unknown` action. Nothing is run."""
        status: ActionStatus = "done" if happened else "failed"
        result = (
            f"Its outcome was unknown. The user checked: it {'happened' if happened else 'did not happen'}."
        )
        ledger.catch_up(self.db, user_id)
        with self.db.write() as connection:
            action = ledger.find(connection, user_id, action_id)
            if not ledger.move(connection, action.id, "unknown", status, resolved_by=user_id, result=result):
                raise AlreadyDecided(
                    f"The action {action.id} is {action.status}. Only an unknown one can be resolved."
                )
            checkpoints.reopen(connection, action.thread_key)

    def _move(self, action: ActionRow, status: ActionStatus, **values: Any) -> ActionRow:
        with self.db.write() as connection:
            if not ledger.move(connection, action.id, action.status, status, **values):
                raise Cancelled(
                    "The action was closed while this process stalled. See `keepwell actions list`."
                )
            return ledger.find(connection, None, action.id)

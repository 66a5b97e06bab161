"""Sends a decision to its turn, or, if no turn waits for it, records it and runs what it approves."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from keepwell.approvals import ledger, reports, wording
from keepwell.approvals.gate import Decision, Gate
from keepwell.context import Context
from keepwell.events import Event, Started
from keepwell.records import Reply
from keepwell.storage.rows import ActionRow
from keepwell.storage.schema import actions, now
from keepwell.turn.cancellation import Cancellation

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

    from keepwell.turn.runner import Runner


@dataclass(frozen=True)
class Decisions:
    gate: Gate
    # Loaded only when a tool is needed, since an approver's process may have neither model nor tools.
    runner: Callable[[], "Runner"]

    def run(
        self,
        context: Context,
        decision: Decision,
        live: bool,
        emit: Callable[[Event], None],
        cancelled: Cancellation,
    ) -> Reply:
        with self.gate.db.read() as connection:
            seen = ledger.shown_to(connection, context, decision.action_id, decision.service)
        if not seen.external and not seen.submitted_at:
            return self.runner().run(context, decision, live, emit, cancelled)
        action = self.gate.decide(context, decision, self._tool(seen, decision))
        emit(Started(seen.thread))
        if action.status == "approved" and not action.external:
            action = self.runner().detached.run(action)
        reports.deliver(self.gate.db, action.user_id)
        return Reply(text=f"The request to run {action.tool} {wording.outcome(action)}", thread=seen.thread)

    def _tool(self, action: ActionRow, decision: Decision) -> "BaseTool | None":
        """To check an edit against. Before an approval, loading it shows a broken set-up in time."""
        if action.external:
            return None if decision.args is None else self.gate.external_tool(action)
        if decision.approve:
            return self.runner().agent.tools.get(action.tool)
        return None

    def run_left_behind(self) -> None:
        """Run what was approved by a process that died before it began."""
        long_ago = now() - timedelta(seconds=self.gate.settings.threads.lease_seconds)
        approved = (actions.c.status == "approved", actions.c.decided_at < long_ago)
        ours = (actions.c.submitted_at.is_not(None), ~actions.c.external)
        with self.gate.db.read() as connection:
            left = ledger.where(connection, *approved, *ours)
        for action in left:
            self.runner().detached.run(action)

"""An action from top to bottom: it is proposed, decided, run once, and resolved if its outcome is unknown.

Each step is a move in the ledger, and none needs a chat turn or a graph.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, update

from keepwell.approvals import approvers, audit, ledger, rules
from keepwell.approvals.audit import Actor
from keepwell.approvals.contexts import Contexts, to_stored
from keepwell.approvals.outbox import Outbox
from keepwell.context import Context
from keepwell.errors import (
    Cancelled,
    ConfigError,
    InvalidInput,
    OutcomeUnknown,
    StorageError,
    ToolError,
)
from keepwell.records import ActionStatus
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.storage.rows import ActionRow, Approval, Need, ThreadRow
from keepwell.storage.schema import actions, new_id, now
from keepwell.text import clean_json
from keepwell.threads import catalog, checkpoints

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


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
    # The requester's words to the approvers.
    note: str | None = None
    # That of the arguments which the person saw.
    revision: int | None = None
    # The name of the service token that it came through.
    service: str | None = None


@dataclass(frozen=True)
class CheckedDecision:
    """A decision, and all that users' code had to say of it. That code never runs inside a transaction."""

    decision: Decision
    context: Context
    # As it was when the decision was checked.
    action: ActionRow
    args: dict[str, Any]
    needs: list[Need] = field(default_factory=list)
    stored_context: dict[str, Any] | None = None
    # Why the rules cannot be applied.
    problem: str | None = None


class Gate:
    def __init__(self, db: Database, settings: Settings) -> None:
        for rule in settings.approvals:
            rules.check_form(rule)
        self.db = db
        self.settings = settings
        self.contexts = Contexts(db, settings.context)
        self.outbox = Outbox(db, settings)
        # The tools seen so far in users' own graphs.
        self.external_tools: dict[str, BaseTool] = {}

    def external_tool(self, action: ActionRow) -> "BaseTool":
        """To check an edit against. A process that has not seen the tool has its stored schema."""
        from langchain_core.tools import StructuredTool

        stored = StructuredTool(name=action.tool, args_schema=action.args_schema or {})
        return self.external_tools.get(action.tool, stored)

    def find(self, call: WriteCall) -> ActionRow | None:
        with self.db.read() as connection:
            return ledger.of_call(connection, call.thread.key, call.message_id, call.call_id)

    def propose(
        self,
        call: WriteCall,
        tool: str,
        args: dict[str, Any],
        context: Context,
        held_because: str | None = None,
        lease_token: int | None = None,
    ) -> ActionRow:
        """The action for a new call. It is `approved` if a rule lets it run unattended.

        A `pending` one is not stored until `queue`. A call that was just rejected or submitted, or whose
        outcome is unknown, gets that answer again and asks nobody. With no `lease_token`, the action is
        external: its own graph runs it, and Keepwell only records the decision.
        """
        with self.db.read() as connection:
            earlier = ledger.of_turn(connection, call.thread.key, call.position)
            submitted = ledger.with_status(connection, call.thread.user_id, tool, ["submitted"])
        for twin in earlier:
            answered = twin.status in ("rejected", "unknown") or (twin.submitted_at and not twin.external)
            if twin.tool == tool and args in (twin.args, twin.proposed_args) and answered:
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
            external=lease_token is None,
            created_at=now(),
            expires_at=now() + timedelta(hours=self.settings.actions.expire_hours),
        )
        if any(twin.args == args for twin in submitted):
            action = action._replace(held_because="The same request already waits for an approver.")
        try:
            if needs := self._needs(tool, args, context):
                return action._replace(needs=needs)
        except ConfigError as error:
            return action._replace(held_because=str(error))
        if rules.allows(self.settings.unattended.get(tool, False), args):
            return self._approve_unattended(action, lease_token)
        return action

    def _needs(self, tool: str, args: dict[str, Any], context: Context) -> list[Need]:
        if not any(rule.tool == tool for rule in self.settings.approvals):
            return []
        return rules.needs(self.settings.approvals, tool, args, self.contexts.completed(context))

    def _approve_unattended(self, action: ActionRow, lease_token: int | None) -> ActionRow:
        call = (action.thread_key, action.message_id, action.call_id)
        with self.db.write() as connection:
            tried = ledger.of_turn(connection, action.thread_key, action.position)
            tried += ledger.with_status(connection, action.user_id, action.tool, ["unknown", "running"])
            if any((twin.tool, twin.args) == (action.tool, action.args) for twin in tried):
                why = "The same call was already tried, so it does not run unattended again."
                return ledger.of_call(connection, *call) or action._replace(held_because=why)
            action = action._replace(status="approved", decided_at=now(), lease_token=lease_token)
            ledger.add(self.db, connection, action)
            return ledger.of_call(connection, *call) or action

    def queue(self, connection: Connection, proposed: Iterable[ActionRow]) -> None:
        """Store new pending actions, in the transaction that stores the checkpoint from which they resume."""
        # Parallel calls are proposed in any order. People should see them in the order given.
        start = now()
        for place, action in enumerate(proposed):
            ledger.add(self.db, connection, action._replace(created_at=start + timedelta(microseconds=place)))

    def decide(self, context: Context, decision: Decision, tool: "BaseTool | None" = None) -> ActionRow:
        """Record the decision of a requester or an approver. Nothing is run. An edit needs the `tool`."""
        checked = self.check(context, decision, tool)
        with self.db.write() as connection:
            action = self.record(connection, checked)
        self.outbox.wake()
        return action

    def check(self, context: Context, decision: Decision, tool: "BaseTool | None") -> CheckedDecision:
        with self.db.read() as connection:
            action = ledger.shown_to(connection, context, decision.action_id, decision.service)
            thread = catalog.with_key(connection, action.thread_key)
        ledger.require(action, "pending", "submitted")
        args = action.args if decision.args is None else _validated(action, decision.args, tool)
        if not decision.approve or action.user_id != context.user_id:
            return CheckedDecision(decision, context, action, args)
        context = self.contexts.completed(context)
        try:
            needs = self._needs(action.tool, args, context)
            # A process that was opened without the rules must be no way round them.
            if action.needs and not any(rule.tool == action.tool for rule in self.settings.approvals):
                needs = action.needs
            runs_later = (needs or action.submitted_at) and not action.external
            # An action can outlive its thread.
            private = thread.private if thread else bool(action.context and action.context["private"])
            stored = to_stored(context, private) if runs_later else None
        except ConfigError as error:
            return CheckedDecision(decision, context, action, args, problem=str(error))
        return CheckedDecision(decision, context, action, args, needs, stored)

    def record(
        self, connection: Connection, checked: CheckedDecision, lease_token: int | None = None
    ) -> ActionRow:
        """Of racing decisions, one succeeds. `lease_token` names the turn that will run it, if one will."""
        decision, context = checked.decision, checked.context
        action = ledger.find(connection, None, decision.action_id, lock=True)
        ledger.require(action, "pending", "submitted")
        seen = {checked.action.revision, decision.revision} - {None}
        if decision.approve and seen != {action.revision}:
            raise ledger.too_late(action, "was edited after you saw it. Look at it again.")
        actor = Actor(context.user_id, decision.service)
        if action.user_id == context.user_id:
            ledger.require(action, checked.action.status)
            moved = self._as_requester(connection, action, checked, actor, lease_token)
        else:
            moved = self._as_approver(connection, action, checked, actor)
        assert moved is not None  # The row is locked.
        return moved

    def _as_requester(
        self,
        connection: Connection,
        action: ActionRow,
        checked: CheckedDecision,
        actor: Actor,
        lease_token: int | None,
    ) -> ActionRow | None:
        decision = checked.decision
        decided: dict[str, Any] = {"decided_by": actor.user_id, "decided_at": now()}
        if not decision.approve:
            event: audit.Event = "withdrawn" if action.submitted_at else "rejected"
            return ledger.move(
                connection, action, "rejected", event, actor, reason=decision.reason, **decided
            )
        values: dict[str, Any] = {"needs": checked.needs or None, "context": checked.stored_context}
        if checked.args == action.args:
            ledger.require(action, "pending")
        else:
            values |= _edit(action, checked.args, actor)
            audit.record_action(connection, "edited", actor, action)
        if checked.problem:
            why = f"{checked.problem} Nothing was done."
            return ledger.move(
                connection, action, "failed", "finished", actor, result=why, **decided | values
            )
        if not checked.needs:
            values |= {"lease_token": lease_token, "expires_at": self._deadline(action)} | decided
            return ledger.move(connection, action, "approved", "approved", actor, **values)
        values |= {
            "submitted_at": now(),
            "expires_at": now() + timedelta(days=self.settings.actions.approval_days),
            "note": decision.note or action.note,
            "notify": self.outbox.recipients(action.user_id, checked.needs),
        }
        return ledger.move(connection, action, "submitted", "submitted", actor, **values)

    def _as_approver(
        self, connection: Connection, action: ActionRow, checked: CheckedDecision, actor: Actor
    ) -> ActionRow | None:
        decision, user_id = checked.decision, checked.context.user_id
        ledger.require(action, "submitted")
        if not (meets := approvers.would_meet(action, approvers.names_of(connection, checked.context))):
            raise ledger.too_late(action, "needs nothing more from you, and waits for others.")
        kept = now() + timedelta(days=self.settings.actions.audit_days)
        decided: dict[str, Any] = {"decided_by": user_id, "decided_at": now()}
        if not decision.approve:
            decided["reason"] = decision.reason
            return ledger.move(connection, action, "rejected", "rejected", actor, kept, **decided)
        if checked.args != action.args:
            edit = _edit(action, checked.args, actor) | {"expires_at": self._deadline(action)}
            return ledger.move(connection, action, "pending", "edited", actor, kept, **edit)
        # Otherwise a requester could swap the arguments between an approver's look and their decision.
        if action.revision and action.edited_by == action.user_id and decision.revision is None:
            raise InvalidInput(
                f"The requester changed the action {action.id} after submitting it. "
                "Look at it again, and approve it with the revision that it shows."
            )
        given = [*(action.approvals or []), Approval(user_id=user_id, meets=meets)]
        if approvers.unmet(action._replace(approvals=given)):
            return ledger.move(connection, action, "submitted", "approved", actor, kept, approvals=given)
        decided |= {"approvals": given, "expires_at": self._deadline(action)}
        return ledger.move(connection, action, "approved", "approved", actor, kept, **decided)

    def _deadline(self, action: ActionRow) -> datetime:
        days = timedelta(days=self.settings.actions.approval_days)
        return now() + days if action.submitted_at else action.expires_at

    def run(self, action: ActionRow, effect: Callable[[], str], changes_memory: bool = False) -> ActionRow:
        """Run an approved action. `running` is committed first, so that no crash or race can run it twice.

        `effect` gives the result. It raises `ToolError` if it did nothing, and else `OutcomeUnknown`.
        Outside a turn, a caller that loses the race is given the action as it then is, perhaps `running`.
        """
        in_a_turn = action.lease_token is not None
        if action.status != "approved":
            return action
        if not in_a_turn and action.expires_at <= now():
            ledger.catch_up(self.db, action.user_id)
        # What the person saw as a dry run stays one, whatever the settings say by now.
        if action.dry_run or (self.settings.is_dry_run(action.tool) and not changes_memory):
            return self._move(action, "dry_run", dry_run=True) or self._as_it_is(action)
        if not (running := self._move(action, "running", alive_until=self._next_beat())):
            return self._as_it_is(action)
        status: ActionStatus
        try:
            with nullcontext() if in_a_turn else self._heartbeat(action):
                status, result = "done", effect()
        except ToolError as error:
            status, result = "failed", str(error)
        except OutcomeUnknown as error:
            status, result = "unknown", str(error)
        return self._move(running, status, result=result) or self._as_it_is(action)

    def fail(self, action: ActionRow, why: str) -> ActionRow:
        """Close an action that has not begun and cannot, as when a middleware refuses it."""
        assert action.status in ledger.NOT_BEGUN
        return self._move(action, "failed", result=why) or self._as_it_is(action)

    def resolve(self, context: Context, action_id: str, happened: bool, actor: Actor) -> None:
        """Its requester or an approver says what became of an `unknown` action. Nothing is run."""
        status: ActionStatus = "done" if happened else "failed"
        with self.db.read() as connection:
            owner = ledger.shown_to(connection, context, action_id, actor.service).user_id
        who = "The user" if actor.user_id in (owner, None) else "Someone else"
        result = f"Its outcome was unknown. {who} checked: it {'happened' if happened else 'did not happen'}."
        ledger.catch_up(self.db, owner)
        with self.db.write() as connection:
            action = ledger.find(connection, owner, action_id, lock=True)
            if action.status != "unknown":
                raise ledger.too_late(action, f"is {action.status}. Only an unknown one can be resolved.")
            ledger.move(
                connection,
                action,
                status,
                "resolved",
                actor,
                resolved_by=actor.user_id or owner,
                result=result,
            )
            checkpoints.reopen(connection, action.thread_key)

    def _move(self, action: ActionRow, status: ActionStatus, **values: Any) -> ActionRow | None:
        event: audit.Event = "started" if status == "running" else "finished"
        with self.db.write() as connection:
            if action.status == "running" and action.lease_token is None:
                # A forget may have scrubbed the arguments without waiting, and the result may repeat them.
                stored = ledger.where(connection, actions.c.id == action.id, lock=True)
                if any(each.args != action.args for each in stored):
                    values["result"] = "Its result was dropped, since the user had part of it forgotten."
            moved = ledger.move(connection, action, status, event, **values)
        if action.notify and event == "finished":
            self.outbox.wake()
        return moved

    def _as_it_is(self, action: ActionRow) -> ActionRow:
        if action.lease_token is not None:
            raise Cancelled("The action was closed while this process stalled. Look at its status.")
        with self.db.read() as connection:
            return ledger.find(connection, None, action.id)

    def _next_beat(self) -> datetime:
        return now() + timedelta(seconds=self.settings.threads.lease_seconds)

    @contextmanager
    def _heartbeat(self, action: ActionRow) -> Iterator[None]:
        ended = threading.Event()

        def beat() -> None:
            renewal = update(actions).where(actions.c.id == action.id)
            while not ended.wait(self.settings.threads.lease_seconds / 4):
                with suppress(StorageError), self.db.write() as connection:
                    connection.execute(renewal.values(alive_until=self._next_beat()))

        threading.Thread(target=beat, name="keepwell-action", daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def _validated(action: ActionRow, args: dict[str, Any], tool: "BaseTool | None") -> dict[str, Any]:
    if tool is None:
        if args == action.args:
            return args
        raise InvalidInput(f"The tool {action.tool} is not loaded, so an edit cannot be checked. Reject it.")
    from keepwell.tools.validation import validate_args

    return validate_args(tool, clean_json(args))


def _edit(action: ActionRow, args: dict[str, Any], actor: Actor) -> dict[str, Any]:
    return {
        "args": args,
        "proposed_args": action.args if action.proposed_args is None else action.proposed_args,
        "edited_by": actor.user_id,
        "revision": action.revision + bool(action.submitted_at),
        "approvals": None,
    }

"""One turn, from top to bottom: open, prepare the window, run the graph, close, and follow up."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END
from langgraph.store.base import BaseStore

from keepwell import langgraph_internals, pacing, tracing
from keepwell.approvals import ledger, reports
from keepwell.approvals.gate import Decision, Gate
from keepwell.caller import Caller
from keepwell.context import TIMEZONE, Context
from keepwell.errors import Busy, Cancelled, ConfigError, ContextOverflow, KeepwellError, StorageError
from keepwell.events import ApprovalNeeded, Event, Started, TextDelta
from keepwell.forgetting.forget import Forgetting
from keepwell.memory.safety.pinning import SafetyPins
from keepwell.records import Action, Passage, Reply
from keepwell.storage.database import Database
from keepwell.text import clean
from keepwell.threads.leases import Leases
from keepwell.tools.results import explain
from keepwell.turn import window
from keepwell.turn.cancellation import Cancellation
from keepwell.turn.claims import correct_false_claims
from keepwell.turn.detached import DetachedRunner
from keepwell.turn.formats import ResponseFormat
from keepwell.turn.graph import Agent
from keepwell.turn.live import run_live
from keepwell.turn.requests import NewMessage, Request
from keepwell.turn.safety import pin_what_was_missed
from keepwell.turn.saver import TurnSaver
from keepwell.turn.state import Turn, TurnStart
from keepwell.turn.transactions import Transactions

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Runner:
    agent: Agent
    gate: Gate
    detached: DetachedRunner
    db: Database
    leases: Leases
    transactions: Transactions
    forgetting: Forgetting
    pins: SafetyPins | None
    store_for: Callable[[Caller], BaseStore]
    on_pending: Callable[[Action], object] | None
    after_turn: Callable[[str], None]

    def run(
        self,
        context: Context,
        request: Request,
        live: bool,
        emit: Callable[[Event], None],
        cancelled: Cancellation,
    ) -> Reply:
        """`live` asks the model for its text as it is written. This has a thread and a context to itself."""
        with pacing.computing(context.user_id):
            if cancelled.is_set():
                raise Cancelled("The turn was stopped before it began, and nothing was stored.")
            return self._run(context, request, live, emit, cancelled)

    def _run(
        self,
        context: Context,
        request: Request,
        live: bool,
        emit: Callable[[Event], None],
        cancelled: Cancellation,
    ) -> Reply:
        langgraph_internals.leave_parent_graph()
        context = self.gate.contexts.completed(context)
        if isinstance(request, NewMessage):
            start = self.transactions.open_message(context, request, self.agent.guards.may_hide)
        else:
            start = self._open_decision(context, request)
        if isinstance(start, Reply):
            emit(Started(start.thread))
            return start
        turn = Turn(
            context=context,
            thread=start.thread.id,
            position=start.position,
            private=start.thread.private,
            emit=emit,
            sources=[Passage(**each) for each in start.details.get("sources", [])],
            start=start,
            cancelled=cancelled,
            summary=start.checkpoint.summary,
            guarded=self.agent.guards.may_hide,
            response_format=_response_format(request, start),
        )
        turn.streaming = live and not self.agent.guards.may_change_replies and not turn.response_format
        turn.emit = turn.timeline.recording(emit, turn.tool_calls)
        began = perf_counter()
        attributes = {"gen_ai.agent.name": "keepwell", "gen_ai.conversation.id": start.thread.key}
        try:
            with (
                tracing.span("invoke_agent", "keepwell", attributes),
                self.leases.holding(start.lease, cancelled),
            ):
                emit(Started(start.thread.id))
                for problem in self.agent.problems if turn.position == 0 else ():
                    turn.notify(problem)
                text, pending = self._answer(
                    turn, live, request.text if isinstance(request, NewMessage) else ""
                )
        except BaseException:
            if start.checkpoint.ending != "overflowed":
                start.checkpoint.ending = (
                    "broken"  # For the log: even a whole answer may not have been stored.
                )
            raise
        finally:
            self._follow_up(turn, perf_counter() - began)
        return self._reply(turn, text, pending)

    def _open_decision(self, context: Context, decision: Decision) -> TurnStart:
        with self.db.read() as connection:
            tool = ledger.find(connection, context.user_id, decision.action_id).tool
        return self.transactions.open_decision(self.gate.check(context, decision, self.agent.tools.get(tool)))

    def _answer(self, turn: Turn, live: bool, message: str) -> tuple[str, list[Action]]:
        """However the graph ends, the turn is closed."""
        try:
            text, is_new = self._run_graph(turn, live)
        except BaseException as error:
            turn.start.checkpoint.ending = "overflowed" if isinstance(error, ContextOverflow) else "broken"
            turn.timeline.fail(error)
            pin_what_was_missed(self.pins, turn, message)
            # If even this cannot be written, the next turn finds what a crash leaves.
            with suppress(KeepwellError):
                self.transactions.close(turn, None)
            if isinstance(error, Exception) and not isinstance(error, KeepwellError):
                raise ConfigError(
                    f"A middleware or the agent's state failed: {explain(error)} State must be plain data "
                    "that fits its reducer."
                ) from error
            raise
        if live and is_new and not turn.streaming and turn.start.checkpoint.ending != "waiting":
            turn.emit(TextDelta(text))
        pin_what_was_missed(self.pins, turn, message)
        correct_false_claims(self.db, turn, text if is_new else "")
        return text, self.transactions.close(turn, text if is_new else "")

    def _run_graph(self, turn: Turn, live: bool) -> tuple[str, bool]:
        """Gives the last message's text, and whether this run wrote it."""
        start, checkpoint = turn.start, turn.start.checkpoint
        saver = TurnSaver(checkpoint.data)
        graph = langgraph_internals.with_persistence(self.agent.graph, saver, self.store_for(turn))
        run = {"thread_id": turn.thread, "user_id": turn.user_id, TIMEZONE: turn.context.timezone}
        config: RunnableConfig = {"configurable": run}
        if start.unsettled and checkpoint.data:
            # Keep what finished tools wrote, unless that is what failed, and drop the other tasks.
            with suppress(Exception):
                graph.update_state(config, None, as_node=END)
        given = None if start.decided else {"messages": window.opening_update(self.db, turn, saver.messages)}
        before = [each.id for each in saver.messages[-1:]]
        try:
            if live:
                run_live(graph, given, config, turn)
            else:
                graph.invoke(given, config, context=turn.run_context(), durability="exit")
            last = saver.messages[-1]
        finally:
            saver.messages = window.to_store(turn, saver.messages, saver.interrupted)
            checkpoint.data, checkpoint.through, checkpoint.summary = saver.dump(), start.length, turn.summary
        checkpoint.ending = "waiting" if saver.interrupted else "broken" if turn.declined else "finished"
        if saver.interrupted and not turn.waiting:
            raise ConfigError(
                "A middleware called interrupt(). Remove it: Keepwell asks for approval itself."
            )
        return clean(last.text), [last.id] != before and bool(clean(last.text).strip())

    def _follow_up(self, turn: Turn, seconds: float) -> None:
        """What is owed once the thread is free, however the turn ended."""
        facts = {
            "user": turn.user_id,
            "thread_key": turn.start.thread.key,
            "ending": turn.start.checkpoint.ending,
            "seconds": round(seconds, 3),
        }
        log.info("turn", extra={**facts, "tools": len(turn.tool_calls), "tokens": turn.usage.total_tokens})
        self._close_if_refused(turn)
        turn.report_forgotten()
        if turn.forgot:
            try:
                self.forgetting.finish(turn.user_id)
            except Busy as error:
                turn.notify(str(error))
        if self.gate.settings.approvals:
            self.gate.outbox.wake()
            with suppress(StorageError):  # They are still owed, and the reply must not be lost for them.
                reports.deliver(self.db, turn.user_id)
        self.after_turn(turn.user_id)

    def _close_if_refused(self, turn: Turn) -> None:
        """A middleware kept a call that was just submitted from the gate, so the model was told no."""
        if (action := turn.start.decided) and action.status == "submitted":
            key = (action.message_id, action.call_id)
            call = turn.tool_calls.get(key)
            if call and call.result is not None and key not in turn.gated:
                self.gate.fail(action, "It never began: a middleware refused it.")

    def _reply(self, turn: Turn, text: str, pending: list[Action]) -> Reply:
        if turn.forgot and pending:
            waiting = ledger.listed(self.db, turn.user_id, "pending", turn.thread, None, 0)
            pending = [action for action in waiting if not action.submitted_at]
        proposed = {action.id for action in turn.proposed.values()}
        for action in pending:
            turn.emit(ApprovalNeeded(action))
            if self.on_pending and action.id in proposed:
                try:
                    self.on_pending(action)
                except Exception as error:  # noqa: BLE001 - the action is stored, and the reply must say so
                    log.error("on_pending raised %s for the action %s.", type(error).__name__, action.id)
        wanted = None if pending else turn.response_format
        if (structured := wanted and wanted.found_in(text)) is None and wanted:
            turn.notify("The turn ended with no answer in the format that was asked for.")
        return Reply(
            text=text,
            thread=turn.start.thread.id,
            pending=pending,
            tool_calls=list(turn.tool_calls.values()),
            recalled=turn.recalled.memories if turn.recalled else [],
            mentions=turn.recalled.mentions if turn.recalled else [],
            sources=list(dict.fromkeys(turn.sources)),
            usage=turn.usage,
            notices=turn.notices,
            structured=structured,
        )


def _response_format(request: Request, start: TurnStart) -> ResponseFormat | None:
    if isinstance(request, NewMessage) and request.response_format:
        return request.response_format
    stored = start.details.get("response_format")
    return ResponseFormat.restored(stored) if stored else None

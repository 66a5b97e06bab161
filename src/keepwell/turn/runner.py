"""One turn, from top to bottom: open, prepare the window, run the graph, close."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

from langchain_core.messages import AnyMessage, RemoveMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import END
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from keepwell.approvals import ledger
from keepwell.approvals.outcomes import unknown_notice
from keepwell.context import Context, Turn, current_turn
from keepwell.errors import Busy, Cancelled, ConfigError, ContextOverflow, InvalidInput, KeepwellError
from keepwell.events import ApprovalNeeded, Event, Started
from keepwell.forgetting import forget as forgetting
from keepwell.models.chat import explain_failure
from keepwell.records import Action, Passage, Reply
from keepwell.text import clean, clean_json
from keepwell.threads import summary
from keepwell.tools.results import explain
from keepwell.tools.validation import validate_args
from keepwell.turn import recovery, tracing
from keepwell.turn.closing import close_turn
from keepwell.turn.graph import Agent
from keepwell.turn.live import run_live
from keepwell.turn.model_calls import tokens_of
from keepwell.turn.opening import Decision, Opened, Said, open_decision, open_message
from keepwell.turn.parts import Parts
from keepwell.turn.saver import TurnSaver

log = logging.getLogger(__name__)

_SUMMARY_SECONDS = 300


@dataclass(frozen=True)
class Runner:
    parts: Parts
    agent: Agent
    model_name: str
    on_pending: Callable[[Action], object] | None
    after_turn: Callable[[str], None]

    def run(
        self,
        context: Context,
        request: Said | Decision,
        live: bool,
        emit: Callable[[Event], None],
        cancelled: threading.Event,
    ) -> Reply:
        """`live` asks the model for its text as it is written. This has a thread and a context to itself."""
        # Called from inside someone else's graph, this one must not become a part of it.
        var_child_runnable_config.set(None)
        if isinstance(request, Said):
            opened = open_message(self.parts, context.user_id, request)
        else:
            opened = open_decision(self.parts, context.user_id, self._checked(context.user_id, request))
        if isinstance(opened, Reply):
            emit(Started(opened.thread))
            return opened
        turn = Turn(
            context=context,
            thread=opened.thread.id,
            thread_key=opened.thread.key,
            lease_token=opened.lease.token,
            database=self.parts.db,
            fence=partial(self.parts.leases.fence, opened.lease),
            private=opened.thread.private,
            position=opened.position,
            emit=emit,
            cancelled=cancelled,
            summary=opened.stored.summary,
            edited=opened.edited,
            sources=[Passage(**each) for each in opened.details.get("sources", [])],
        )
        started, outer_turn = perf_counter(), current_turn.set(turn)
        attributes = {"gen_ai.agent.name": "keepwell", "gen_ai.conversation.id": turn.thread_key}
        try:
            with tracing.span("invoke_agent", "keepwell", attributes) as span:
                with self.parts.leases.kept_alive(opened.lease, cancelled):
                    emit(Started(turn.thread))
                    text, pending = self._answer(opened, turn, live)
                tracing.record_usage(span, turn.usage)
        except BaseException:
            if opened.stored.ending != "overflowed":
                opened.stored.ending = "broken"  # For the log: even a whole answer may not have been stored.
            raise
        finally:
            current_turn.reset(outer_turn)
            self._follow_up(opened, turn, perf_counter() - started)
        return self._reply(turn, text, pending)

    def _checked(self, user_id: str, decision: Decision) -> Decision:
        if decision.args is None:
            return decision
        with self.parts.db.read() as connection:
            action = ledger.find(connection, user_id, decision.action_id)
        ledger.require_pending(action)
        if action.tool not in self.agent.tools:
            raise InvalidInput(
                f"The tool {action.tool} is not loaded, so an edit cannot be checked. Reject it."
            )
        args = validate_args(self.agent.tools[action.tool], clean_json(decision.args))
        return replace(decision, args=args)

    def _answer(self, opened: Opened, turn: Turn, live: bool) -> tuple[str, list[Action]]:
        stored, saver = opened.stored, None
        try:
            saver = TurnSaver(stored.data)
            graph = copy(self.agent.graph)
            graph.checkpointer = saver
            config: RunnableConfig = {
                "configurable": {"thread_id": turn.thread, "user_id": turn.context.user_id}
            }
            if opened.unsettled and stored.data:
                # Keep what finished tools wrote, unless that is what failed, and drop the other tasks.
                with suppress(Exception):
                    graph.update_state(config, None, as_node=END)
            given = None if opened.resumed else {"messages": self._window(opened, turn, saver.messages)}
            before = saver.messages[-1:]
            try:
                if live:
                    run_live(graph, given, config, turn)
                else:
                    graph.invoke(given, config, context=turn.context, durability="exit")
            finally:
                stored.data, stored.through, stored.summary = saver.dump(), opened.length, turn.summary
            stored.ending = "waiting" if saver.interrupted else "finished"
            if saver.interrupted and not turn.waiting:
                raise ConfigError(
                    "A middleware called interrupt(). Remove it: Keepwell asks for approval itself."
                )
        except BaseException as error:
            stored.ending = "overflowed" if isinstance(error, ContextOverflow) else "broken"
            # If even this cannot be written, the next turn finds what a crash leaves.
            with suppress(KeepwellError):
                close_turn(self.parts, opened, turn, None)
            if isinstance(error, Exception) and not isinstance(error, KeepwellError):
                raise ConfigError(
                    f"A middleware or the agent's state failed: {explain(error)} State must be plain data "
                    "that fits its reducer."
                ) from error
            raise
        last = saver.messages[-1]
        text = clean(last.text)
        is_new = [last.id] != [each.id for each in before] and bool(text.strip())
        return text, close_turn(self.parts, opened, turn, text if is_new else "")

    def _window(self, opened: Opened, turn: Turn, window: list[AnyMessage]) -> list[Any]:
        if opened.unsettled:
            since = recovery.last_turn(window, opened.stored.through)
            with self.parts.db.read() as connection:
                actions = ledger.since(connection, turn.thread_key, since)
            window = recovery.restored(window, opened.unseen, actions, since)
            for action in actions:
                if action.status == "unknown":
                    turn.notify(unknown_notice(action))
        else:
            window = [*window, recovery.from_transcript(*opened.unseen[0])]
        limits = self.parts.settings.threads
        if self.model_name.startswith("ollama:"):
            room = self.parts.settings.provider.context_length // 3
            limits = limits.model_copy(update={"summarize_tokens": min(room, limits.summarize_tokens)})
        if cut := summary.cut_point(window, limits, opened.stored.ending == "overflowed"):
            ask = partial(self._ask_for_summary, turn)
            if text := summary.summarize(ask, turn.summary, window[:cut], limits.summarize_tokens):
                turn.summary, window = text, window[cut:]
        # Most turns only add one message, which costs less than replacing them all.
        return [RemoveMessage(REMOVE_ALL_MESSAGES), *window] if cut or opened.unsettled else window[-1:]

    def _ask_for_summary(self, turn: Turn, messages: list[AnyMessage]) -> str:
        timeout = self.parts.settings.provider.timeout or _SUMMARY_SECONDS
        try:
            answer = turn.wait_for(lambda: self.agent.summary_model.invoke(messages), timeout)
        except Cancelled:
            raise
        except Exception as error:
            raise explain_failure(error, "the summary model") from error
        turn.usage += tokens_of(answer)
        return answer.text

    def _follow_up(self, opened: Opened, turn: Turn, seconds: float) -> None:
        """What is owed once the thread is free, however the turn ended."""
        user_id = turn.context.user_id
        facts = {
            "user": user_id,
            "thread_key": turn.thread_key,
            "ending": opened.stored.ending,
            "seconds": round(seconds, 3),
        }
        log.info("turn", extra={**facts, "tools": len(turn.tool_calls), "tokens": turn.usage.total_tokens})
        if turn.forgot:
            try:
                forgetting.finish(self.parts, user_id)
            except Busy as error:
                turn.notify(str(error))
        self.after_turn(user_id)

    def _reply(self, turn: Turn, text: str, pending: list[Action]) -> Reply:
        if turn.forgot and pending:
            pending = ledger.listed(self.parts.db, turn.context.user_id, "pending", turn.thread, None, 0)
        proposed = {row["id"] for row in turn.proposed}
        for action in pending:
            turn.emit(ApprovalNeeded(action))
            if self.on_pending and action.id in proposed:
                try:
                    self.on_pending(action)
                except Exception as error:  # noqa: BLE001 - the action is stored, and the reply must say so
                    log.error("on_pending raised %s for the action %s.", type(error).__name__, action.id)
        for problem in self.agent.problems if turn.position == 0 else ():
            turn.notify(problem)
        return Reply(
            text=text,
            thread=turn.thread,
            pending=pending,
            tool_calls=list(turn.tool_calls.values()),
            recalled=turn.recalled or [],
            sources=list(dict.fromkeys(turn.sources)),
            usage=turn.usage,
            notices=turn.notices,
        )

"""Prepares what the model is given of a thread: whole again after a crash, and summarised if it is long."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from keepwell.approvals import ledger
from keepwell.approvals.outcomes import unknown_notice
from keepwell.errors import Cancelled
from keepwell.models.chat import explain_failure
from keepwell.models.choice import model_name
from keepwell.models.usage import tokens_of
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.threads import summary
from keepwell.turn import recovery
from keepwell.turn.state import Turn

_SUMMARY_SECONDS = 300


@dataclass(frozen=True)
class Windows:
    db: Database
    settings: Settings
    model_name: str
    summary_model: BaseChatModel

    def prepare(self, turn: Turn, window: list[AnyMessage]) -> list[Any]:
        """The update that brings the stored `window` up to the new message."""
        start, limits = turn.start, self.settings.threads
        if start.unsettled:
            window = self._restored(turn, window)
        else:
            window = [*window, recovery.from_transcript(*start.unseen[0])]
        if self.model_name.startswith("ollama:"):
            room = self.settings.provider.context_length // 3
            limits = limits.model_copy(update={"summarize_tokens": min(room, limits.summarize_tokens)})
        if cut := summary.cut_point(window, limits, start.checkpoint.ending == "overflowed"):
            ask = partial(self._ask_for_summary, turn)
            if text := summary.summarize(
                ask, start.checkpoint.summary, window[:cut], limits.summarize_tokens
            ):
                turn.summary, window = text, window[cut:]
        # Most turns only add one message, which costs less than replacing them all.
        return [RemoveMessage(REMOVE_ALL_MESSAGES), *window] if cut or start.unsettled else window[-1:]

    def _restored(self, turn: Turn, window: list[AnyMessage]) -> list[AnyMessage]:
        since = recovery.last_turn(window, turn.start.checkpoint.through)
        with self.db.read() as connection:
            actions = ledger.since(connection, turn.start.thread.key, since)
        for action in actions:
            if action.status == "unknown":
                turn.notify(unknown_notice(action))
        return recovery.restored(window, turn.start.unseen, actions, since)

    def _ask_for_summary(self, turn: Turn, messages: list[AnyMessage]) -> str:
        timeout = self.settings.provider.timeout or _SUMMARY_SECONDS
        try:
            answer = turn.wait_for(lambda: self.summary_model.invoke(messages), timeout)
        except Cancelled:
            raise
        except Exception as error:
            raise explain_failure(error, "the summary model") from error
        turn.spend(model_name(self.settings.threads.summary_model or self.settings.model), tokens_of(answer))
        return answer.text

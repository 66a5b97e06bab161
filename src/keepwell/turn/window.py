"""What the model is given of a thread: whole again after a crash, and summarised if it is long."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage, RemoveMessage, SystemMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from keepwell.approvals import ledger
from keepwell.approvals.outcomes import unknown_notice
from keepwell.models import context
from keepwell.models.chat import Model
from keepwell.models.reasoning import stripped
from keepwell.settings import ThreadSettings
from keepwell.storage.database import Database
from keepwell.storage.edits import FORGOTTEN
from keepwell.threads import summary, transcript
from keepwell.turn import recovery
from keepwell.turn.model_calls import Handler
from keepwell.turn.provider_calls import ProviderCalls
from keepwell.turn.state import Turn, turn_of

# The share of a model's room that earlier messages may take. The rest is for recall and tools' results.
_SHARE = 0.5


def opening_update(db: Database, turn: Turn, window: list[AnyMessage]) -> list[Any]:
    """The update that brings the stored `window` up to the new message."""
    start = turn.start
    earlier = _unsummarized(db, turn, window) if turn.summary == FORGOTTEN else []
    if not start.unsettled:
        new = recovery.from_transcript(*start.unseen[0])
        return [RemoveMessage(REMOVE_ALL_MESSAGES), *earlier, *window, new] if earlier else [new]
    # A refused message that is tried again takes the place of its placeholder.
    again = {recovery.message_id(position) for position, _, _ in start.unseen}
    window = [each for each in window if each.id not in again]
    since = recovery.last_turn(window, min([start.checkpoint.through, start.position]))
    with db.read() as connection:
        actions = ledger.since(connection, start.thread.key, since)
    for action in actions:
        if action.status == "unknown":
            turn.notify(unknown_notice(action))
    restored = recovery.restored(window, start.unseen, actions, since)
    return [RemoveMessage(REMOVE_ALL_MESSAGES), *earlier, *restored]


def _unsummarized(db: Database, turn: Turn, window: list[AnyMessage]) -> list[AnyMessage]:
    """A forget dropped the summary. What it stood for comes back, scrubbed, to be summarised again."""
    first = recovery.last_turn(window[::-1], turn.start.checkpoint.through)
    with db.read() as connection:
        rows = transcript.read(connection, turn.start.thread.key, 0, first)
    turn.summary = ""
    return [recovery.from_transcript(*line) for line in transcript.for_window(rows, turn.start.position)]


def to_store(turn: Turn, window: list[AnyMessage], waiting: bool) -> list[AnyMessage]:
    """Less what was summarised or refused and, once the turn is over, less its reasoning."""
    window = [each for each in window if each.id not in turn.summarized]
    ids, asked = [each.id for each in window], recovery.message_id(turn.start.position)
    if turn.refused and asked in ids:
        at = ids.index(asked)
        placeholder = recovery.from_transcript(turn.start.position, "user", transcript.REFUSED)
        # It may be a tool's result that the provider refused. The ledger gives back what was done.
        window = [*window[:at], placeholder, *([] if turn.declined else window[at + 1 :])]
    return window if waiting else list(map(stripped, window))


@dataclass(eq=False)
class Summaries:
    """Runs inside users' middleware, so that the summary model reads only what the chat model may."""

    settings: ThreadSettings
    calls: ProviderCalls
    model: Model

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        turn = turn_of(request.runtime)
        if not turn.window_checked and not turn.start.decided:
            turn.window_checked = True
            self._summarize(turn, request)
        if turn.summarized:
            request = request.override(messages=_split(request, turn.summarized)[1])
        return handler(request)

    def _summarize(self, turn: Turn, request: ModelRequest[Any]) -> None:
        window, limits = request.state["messages"], self.settings
        ratio = context.token_ratio(window)
        sizes = [round(context.size(each) * ratio) for each in window]
        room = context.room(request, self.calls.model_for(turn, request).limits)
        fits = None if room is None else int(room * ratio * _SHARE)
        overflowed = turn.start.checkpoint.ending == "overflowed"
        if not (cut := summary.cut_point(window, sizes, limits, fits, overflowed)):
            return
        ids = {each.id for each in window[:cut]}
        piece = min(limits.summarize_tokens, (self.model.limits.input or 10**9) * _SHARE) / ratio
        ask = partial(self.calls.ask, turn, self.model)
        if (text := summary.summarize(ask, turn.summary, _split(request, ids)[0], int(piece))) is not None:
            turn.summary, turn.summarized = text, ids


def _split(request: ModelRequest[Any], ids: set[str | None]) -> tuple[list[AnyMessage], list[AnyMessage]]:
    """The request's form of the state's messages with those ids, and its other messages."""
    sent, stored = request.messages, request.state["messages"]
    # By place if possible, because a middleware that builds a message anew gives it a new id.
    named = stored if len(stored) == len(sent) else sent
    end = max((at + 1 for at, each in enumerate(named) if each.id in ids), default=0)
    prompts = [each for each in sent[:end] if isinstance(each, SystemMessage)]
    return [each for each in sent[:end] if each not in prompts], [*prompts, *sent[end:]]

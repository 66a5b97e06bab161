"""Runs the graph for a caller who watches: the model's text and tools' progress become events."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig

from keepwell.events import TextDelta, ToolProgress
from keepwell.langgraph_internals import AsksForTokens, Graph, with_stream_writer
from keepwell.models.reasoning import ThinkFilter
from keepwell.models.repair import may_be_a_call
from keepwell.text import clean
from keepwell.turn.state import Turn


class LiveText:
    """Shows one model call's text as it comes. What is held to the end is shown with the finished step."""

    def __init__(self, turn: Turn, repairs: bool) -> None:
        self._turn = turn
        self._repairs = repairs
        self._thinking = ThinkFilter()
        self._held = ""

    def feed(self, piece: str) -> None:
        if not self._turn.streaming:
            return
        self._held += self._thinking.feed(piece)
        if self._held and (self._turn.streamed or not (self._repairs and may_be_a_call(self._held))):
            self._turn.emit(TextDelta(clean(self._held)))
            self._turn.streamed, self._held = True, ""


class _StopWhenCancelled(AsksForTokens, BaseCallbackHandler):
    """Ends the stream of a call that was left behind, so that the model stops writing."""

    raise_error = True

    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        self._turn.check()


def run_live(graph: Graph, given: Any, config: RunnableConfig, turn: Turn) -> None:
    config = with_stream_writer(config, lambda data: turn.emit(ToolProgress(data)))
    config["callbacks"] = [_StopWhenCancelled(turn)]
    graph.invoke(given, config, context=turn.run_context(), durability="exit")

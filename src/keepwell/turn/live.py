"""Runs the graph for a caller who watches: the model's text and tools' progress become events."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from keepwell.context import Turn
from keepwell.events import TextDelta, ToolProgress
from keepwell.text import clean
from keepwell.turn.model_calls import STEP_ID


class _StopWhenCancelled(BaseCallbackHandler):
    """Ends the stream of a call that was left behind, so that the model stops writing."""

    raise_error = True

    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        self._turn.check()


def run_live(
    graph: CompiledStateGraph[Any, Any, Any, Any], given: Any, config: RunnableConfig, turn: Turn
) -> None:
    streamed = False
    for part in graph.stream(
        given,
        {**config, "callbacks": [_StopWhenCancelled(turn)]},
        context=turn.context,
        stream_mode=["messages", "custom"],
        durability="exit",
        version="v2",
    ):
        if part["type"] == "custom":
            turn.emit(ToolProgress(part["data"]))
        if part["type"] != "messages" or part["data"][1].get("langgraph_node") != "model":
            continue
        message, text = part["data"][0], ""
        if isinstance(message, AIMessage) and str(message.id).startswith(STEP_ID):
            # The finished step. A model that cannot stream shows its text only here.
            text, streamed = "" if streamed else message.text, False
        elif isinstance(message, AIMessageChunk) and message.text:
            text, streamed = message.text, True
        if text:
            turn.emit(TextDelta(clean(str(text))))

"""Runs the graph for a caller who watches: the model's text and tools' progress become events."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig

from keepwell.events import TextDelta, ToolProgress
from keepwell.langgraph_internals import MODEL_NODE, Graph
from keepwell.text import clean
from keepwell.turn.model_calls import STEP_ID
from keepwell.turn.state import Turn


class _StopWhenCancelled(BaseCallbackHandler):
    """Ends the stream of a call that was left behind, so that the model stops writing."""

    raise_error = True

    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        self._turn.check()


def run_live(graph: Graph, given: Any, config: RunnableConfig, turn: Turn) -> None:
    streamed = False
    for part in graph.stream(
        given,
        {**config, "callbacks": [_StopWhenCancelled(turn)]},
        context=turn.run_context(),
        stream_mode=["messages", "custom"],
        durability="exit",
        version="v2",
    ):
        if part["type"] == "custom":
            turn.emit(ToolProgress(part["data"]))
        if part["type"] != "messages" or part["data"][1].get("langgraph_node") != MODEL_NODE:
            continue
        message, text = part["data"][0], ""
        if isinstance(message, AIMessage) and str(message.id).startswith(STEP_ID):
            # The finished step. A model that cannot stream shows its text only here.
            text, streamed = "" if streamed else message.text, False
        elif isinstance(message, AIMessageChunk) and message.text:
            text, streamed = message.text, True
        if text:
            turn.emit(TextDelta(clean(str(text))))

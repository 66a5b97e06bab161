"""What the demo and scripted models share: a whole answer, delivered as a provider would deliver it."""

import json
import re
import uuid
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

_CHARACTERS_PER_TOKEN = 4
# A long answer is cut into fewer, longer pieces: each costs a pass through every callback.
_MOST_PIECES = 200


class OfflineModel(BaseChatModel):
    @abstractmethod
    def _answer(self, messages: list[BaseMessage], tools: list[str]) -> AIMessage:
        """The next message, given the names of the tools on offer."""

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tool_names=[_tool_name(tool) for tool in tools])

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._complete(messages, kwargs))])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        message = self._complete(messages, kwargs)
        *pieces, last = _pieces(message.content) if isinstance(message.content, str) else [message.content]
        for piece in pieces:
            yield ChatGenerationChunk(message=AIMessageChunk(content=piece, id=message.id))
        calls = [(call["name"], json.dumps(call["args"]), call["id"]) for call in message.tool_calls]
        calls += [(call["name"] or "", call["args"] or "", call["id"]) for call in message.invalid_tool_calls]
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                content=last,
                id=message.id,
                tool_call_chunks=[
                    tool_call_chunk(name=name, args=args, id=call_id, index=index)
                    for index, (name, args, call_id) in enumerate(calls)
                ],
                usage_metadata=message.usage_metadata,
                response_metadata=message.response_metadata,
                additional_kwargs=message.additional_kwargs,
                chunk_position="last",
            )
        )

    def _complete(self, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        """A copy of the answer, so that one script item can serve twice, with call ids and usage."""
        answer = self._answer(messages, options.get("tool_names", []))
        read, written = _tokens(messages), _tokens([answer])
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        calls = [{**call, "id": call["id"] or f"call_{uuid.uuid4().hex[:16]}"} for call in answer.tool_calls]
        return answer.model_copy(
            update={"tool_calls": calls, "usage_metadata": answer.usage_metadata or usage}
        )


def call(tool: str, /, **args: Any) -> ToolCall:
    """A call of `tool` with these arguments."""
    return ToolCall(name=tool, args=args, id=None, type="tool_call")


def _tool_name(tool: Any) -> str:
    if isinstance(tool, BaseTool):
        return tool.name
    schema = convert_to_openai_tool(tool)
    return str(schema.get("function", schema).get("name", schema["type"]))


def _pieces(text: str) -> list[str]:
    words = re.findall(r"\S+\s*|\s+", text) or [""]
    step = len(words) // _MOST_PIECES + 1
    return ["".join(words[start : start + step]) for start in range(0, len(words), step)]


def _tokens(messages: Sequence[BaseMessage]) -> int:
    size = sum(len(str(message.content)) for message in messages)
    size += sum(len(str(message.tool_calls)) for message in messages if isinstance(message, AIMessage))
    return size // _CHARACTERS_PER_TOKEN + 1

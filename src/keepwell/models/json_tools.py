"""Tool calling for a model that has none: it decides in JSON that the server holds to a schema."""

import json
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig

from keepwell.models.json_prompt import Conversation, to_choose, to_reply
from keepwell.models.json_schema import NO_TOOL, Offer, decision_schema

_UNSEEN: RunnableConfig = {"callbacks": []}


def with_json_tools(chat_model: BaseChatModel) -> BaseChatModel:
    return JsonToolModel(inner=chat_model)


class JsonToolModel(BaseChatModel):
    inner: BaseChatModel

    @property
    def _llm_type(self) -> str:
        return "json-tools"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(offers=[Offer.of(tool) for tool in tools])

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        *,
        offers: Sequence[Offer] = (),
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        conversation = Conversation.of(messages)
        if offers:
            schema = {"name": "decision", "schema": decision_schema(offers, may_decline=True)}
            answer = self.inner.invoke(
                to_choose(conversation, offers),
                _UNSEEN,
                response_format={"type": "json_schema", "json_schema": schema},
            )
            decision = json.loads(answer.text)
            calls = (
                []
                if decision["tool"] == NO_TOOL
                else [
                    tool_call_chunk(
                        name=decision["tool"],
                        args=json.dumps(decision["arguments"]),
                        id=uuid.uuid4().hex,
                        index=0,
                    )
                ]
            )
            yield ChatGenerationChunk(
                message=AIMessageChunk("", tool_call_chunks=calls, usage_metadata=answer.usage_metadata)
            )
            if calls:
                return
        for chunk in self.inner.stream(to_reply(conversation, offers), _UNSEEN, stop=stop):
            yield ChatGenerationChunk(message=AIMessageChunk(chunk.text, usage_metadata=chunk.usage_metadata))

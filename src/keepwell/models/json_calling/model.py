"""Tool calling for a model that has none: it decides in JSON that the server holds to a schema."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig
from pydantic_core import from_json

from keepwell.errors import ConfigError, ModelError
from keepwell.models.choice import model_name
from keepwell.models.json_calling import guards
from keepwell.models.json_calling.guards import Arguments
from keepwell.models.json_calling.prompt import SUGGEST, ChatHistory, kind_of, render, to_choose, to_reply
from keepwell.models.json_calling.schema import NO_TOOL, ToolSpec, object_of
from keepwell.models.replies import FINISH_KEYS, finish_reason

# Without this, the inner model's tokens would be streamed to the user beside ours.
_UNSEEN: RunnableConfig = {"callbacks": []}
_REPLY = object_of(reply={"type": "string"})


def with_json_tools(chat_model: BaseChatModel) -> BaseChatModel:
    """The same model, taking tools. Its server must accept a JSON schema as `response_format`."""
    if isinstance(chat_model, JsonToolModel):
        return chat_model
    writer = _with_default(chat_model, "temperature", 0)
    # Ollama's penalty on repeats would work against copying a name or a number into an argument.
    return JsonToolModel(
        model=model_name(chat_model), writer=writer, decider=_with_default(writer, "repeat_penalty", 1)
    )


def _with_default(model: BaseChatModel, name: str, value: float) -> BaseChatModel:
    return model.model_copy(update={name: value}) if getattr(model, name, value) is None else model


class JsonToolModel(BaseChatModel):
    model: str
    writer: BaseChatModel
    decider: BaseChatModel

    @property
    def _llm_type(self) -> str:
        return "json-tools"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        specs = [ToolSpec.of(tool) for tool in tools] if tool_choice != "none" else []
        forced = tool_choice not in (None, False, "auto", "none")
        if forced and tool_choice not in (True, "any", "required"):
            specs = [spec for spec in specs if spec.name == tool_choice]
        if forced and not specs:
            raise ConfigError(f"tool_choice is {tool_choice!r}, which no tool fits. Give a tool's name.")
        return self.bind(specs=specs, forced=forced, stop=kwargs.get("stop"))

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
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        request = _ModelCall(self, ChatHistory.of(messages), kwargs.get("specs", ()))
        name, args = request.force() if kwargs.get("forced") else request.decide()
        chunks = []
        if args is None:
            for text in request.reply(stop):
                yield ChatGenerationChunk(message=AIMessageChunk(content=text))
        else:
            chunks = [
                tool_call_chunk(name=name, args=json.dumps(args), id=f"call_{uuid.uuid4().hex}", index=0)
            ]
        metadata = {"model_name": self.model, **request.ending}
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                content="",
                tool_call_chunks=chunks,
                usage_metadata=request.usage,
                response_metadata=metadata,
                chunk_position="last",
            )
        )


@dataclass
class _ModelCall:
    """One step of the agent, which can take several requests to the server."""

    model: JsonToolModel
    history: ChatHistory
    specs: Sequence[ToolSpec]
    usage: UsageMetadata | None = None
    ending: dict[str, Any] = field(default_factory=dict)
    note: str = ""

    def decide(self) -> tuple[str, Arguments | None]:
        """A tool and its arguments. With None, the model is to reply."""
        specs, history = {spec.name: spec for spec in self.specs}, self.history
        if (name := self._pick([*guards.on_offer(history, list(specs)), NO_TOOL])) == NO_TOOL:
            return name, None
        if (args := guards.given_arguments(specs[name], history)) is None:
            args = self._fill_in(name, guards.schema_for(specs[name], history))
        if (args := guards.checked(specs[name], args, history)) is None and not history.steps:
            self.note = f"You could not run {name}. Ask me for the details that it needs."
        return name, args

    def force(self) -> tuple[str, Arguments]:
        """The caller demands a call, as structured output does, so no guard applies."""
        specs = {spec.name: spec for spec in self.specs}
        name = self._pick(list(specs))
        return name, self._fill_in(name, specs[name].schema)

    def reply(self, stop: list[str] | None) -> Iterator[str]:
        messages = to_reply(self.history, self.specs, self.note)
        if not self.specs:
            yield from self._write(messages, stop=stop)
            return
        # Left free, it imitates the examples' JSON. So it is given a field, whose text is passed on.
        written, passed_on = "", 0
        for piece in self._write(messages, stop=stop, response_format=_format(_REPLY)):
            written += piece
            text = self._reply_so_far(written)
            yield text[passed_on:]
            passed_on = len(text)

    def _reply_so_far(self, written: str) -> str:
        try:
            return str(from_json(written.lstrip() or "{", allow_partial="trailing-strings").get("reply", ""))
        except (ValueError, AttributeError):
            raise self._ignored_schema() from None

    def _pick(self, tools: list[str]) -> str:
        if len(tools) == 1:
            return tools[0]
        kinds = {kind_of(tool): tool for tool in tools}
        if NO_TOOL in tools:
            kinds[SUGGEST] = NO_TOOL
        kind = self._ask(to_choose(self.history, self.specs), object_of(kind={"enum": list(kinds)}))["kind"]
        if str(kind) not in kinds:
            raise self._ignored_schema()
        return kinds[kind]

    def _fill_in(self, name: str, schema: dict[str, Any]) -> Arguments:
        fields = schema["properties"]
        if all(len(each.get("enum", ())) == 1 for each in fields.values()):
            return {key: each["enum"][0] for key, each in fields.items()}
        return self._ask(render(self.history, self.specs, f"Give the JSON arguments for {name}."), schema)

    def _ask(self, messages: list[BaseMessage], schema: dict[str, Any]) -> Arguments:
        answer = self.model.decider.invoke(messages, _UNSEEN, response_format=_format(schema))
        self.usage = add_usage(self.usage, answer.usage_metadata)
        if (reason := finish_reason(answer)) == "length":
            raise ModelError(
                f"{self.model.model} ran out of room in a tool call, so nothing was run. "
                "Raise provider.max_output_tokens or provider.context_length."
            )
        if reason:
            raise ModelError(f"{self.model.model} stopped early in a tool call ({reason!r:.40}). Try again.")
        try:
            value = json.loads(answer.text, strict=False)
        except ValueError:
            value = None
        if not isinstance(value, dict) or not value.keys() >= set(schema.get("required", ())):
            raise self._ignored_schema()
        return value

    def _write(self, messages: list[BaseMessage], **options: Any) -> Iterator[str]:
        for chunk in self.model.writer.stream(messages, _UNSEEN, **options):
            self.usage = add_usage(self.usage, chunk.usage_metadata)
            self.ending |= {
                key: value for key, value in chunk.response_metadata.items() if key in FINISH_KEYS
            }
            yield chunk.text

    def _ignored_schema(self) -> ModelError:
        return ModelError(
            f"The server for {self.model.model} did not keep to the JSON schema. "
            'Use one that enforces response_format, or set provider.tool_calling to "native".'
        )


def _format(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}

"""What LangChain's OpenAI client leaves undone."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI

# What Gemini takes for a call that has no signature: another model made it, or a forget removed it.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class CompatibleChatOpenAI(ChatOpenAI):
    """Sends back the reasoning fields that other servers add to OpenAI's format, and demand after a call."""

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], *args: Any, **options: Any
    ) -> ChatGenerationChunk | None:
        converted = super()._convert_chunk_to_generation_chunk(chunk, *args, **options)
        if converted and chunk.get("choices"):
            delta, kept = chunk["choices"][0]["delta"], converted.message.additional_kwargs
            if delta.get("reasoning_content"):
                kept["reasoning_content"] = delta["reasoning_content"]
            for call in delta.get("tool_calls") or ():
                if call.get("extra_content"):
                    kept.setdefault("extra_content", {})[call.get("id") or ""] = call["extra_content"]
        return converted

    def _get_request_payload(self, input_: LanguageModelInput, **options: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **options)
        messages = self._convert_input(input_).to_messages()
        for message, sent in zip(messages, payload.get("messages", ()), strict=False):
            kept = message.additional_kwargs
            # DeepSeek demands the field in earlier turns too, whose reasoning is gone.
            demanded = sent["role"] == "assistant" and "deepseek" in self.model_name.lower()
            if demanded or "reasoning_content" in kept:
                sent["reasoning_content"] = kept.get("reasoning_content", "")
            extras = kept.get("extra_content", {})
            for at, call in enumerate(sent.get("tool_calls", ())):
                unsigned = _UNSIGNED if "gemini" in self.model_name else None
                if extra := extras.get(call["id"]) or (at == 0 and (extras.get("") or unsigned)):
                    call["extra_content"] = extra
        return payload


def without_storage(model: BaseChatOpenAI) -> BaseChatOpenAI:
    """The Responses API keeps each conversation unless it is told not to, where no forget could reach it."""
    uses_responses = model._use_responses_api({**model.model_kwargs, "tools": [{"type": "function"}]})
    if not uses_responses or model.store or model.use_previous_response_id:
        return model
    # With nothing stored, reasoning can only come back encrypted.
    reasons = (model.profile or {}).get("reasoning_output", True)
    include = {*(model.include or ()), *(["reasoning.encrypted_content"] if reasons else ())}
    return model.model_copy(
        update={"store": False, "include": sorted(include) or None, "use_responses_api": True}
    )

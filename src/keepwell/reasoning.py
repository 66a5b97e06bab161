"""Where providers keep a model's reasoning in a message. Plain data, so that forgetting can use it too."""

from collections.abc import Mapping
from typing import Any

_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_FIELDS = (
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
    "__gemini_function_call_thought_signatures__",
    "__openai_function_call_ids__",
)


def without_reasoning(message: Mapping[str, Any]) -> dict[str, Any]:
    """The `content` and `additional_kwargs` of a model's message, given its fields."""
    content, extras = message["content"], message["additional_kwargs"]
    if isinstance(content, list):
        kept = [
            each for each in content if each and not (isinstance(each, dict) and each.get("type") in _BLOCKS)
        ]
        content = [_unlinked(each, len(kept) < len(content)) for each in kept] or (content and "")
    return {"content": content, "additional_kwargs": _less(extras, *_FIELDS)}


def _unlinked(block: Any, lost_reasoning: bool) -> Any:
    if not isinstance(block, dict):
        return block
    if isinstance(block.get("extras"), dict):  # Gemini signs text too.
        block = {**block, "extras": _less(block["extras"], "signature")}
    # OpenAI refuses an item whose id says that reasoning came before it, if that is missing.
    return _less(block, "id") if lost_reasoning and block.get("type") in ("text", "function_call") else block


def _less(fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}

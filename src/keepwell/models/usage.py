"""What a model's answer cost."""

from langchain_core.messages import BaseMessage

from keepwell.records import Usage


def tokens_of(message: BaseMessage) -> Usage:
    counts = getattr(message, "usage_metadata", None) or {}
    return Usage(
        input_tokens=counts.get("input_tokens", 0),
        output_tokens=counts.get("output_tokens", 0),
        cached_tokens=counts.get("input_token_details", {}).get("cache_read") or 0,
    )

"""The providers' documented rules that span requests: signed reasoning, the prompt cache and schemas.

A token is four bytes here. It imports nothing of Keepwell's, so it cannot share a mistake with it.
"""

import json
import re
from dataclasses import replace
from hashlib import sha256

# Anthropic: the shortest prefix that Sonnet caches, and how many blocks back a breakpoint looks for one.
MINIMUM_CACHED, LOOKBACK = 1024, 20
# Every signature and encrypted block starts with this, so that a test can look for them.
SEALED = "SEALED"
_COMBINATORS = {"allOf", "anyOf", "oneOf"}


def tokens(value):
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return len(text.encode()) // 4


def _digest(value):
    return SEALED + sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Claude:
    """Models of the 5.5 generation think unasked, and bind each thinking block to all that came before it."""

    def __init__(self):
        self._cached = set()

    def problem(self, body):
        for tool in body.get("tools", ()):
            schema = tool.get("input_schema", {})
            if schema.keys() & _COMBINATORS:
                return "input_schema does not support oneOf, allOf, or anyOf at the top level"
            if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties", ())):
                return "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
        if self._thinks(body) and "temperature" in body:
            return "temperature cannot be set for this model"
        if self._thinks(body) and body.get("tool_choice", {}).get("type") in ("any", "tool"):
            return "Thinking may not be enabled when tool_choice forces tool use"
        blocks, marked = self._blocks(body)
        for at, (_, block) in enumerate(blocks):
            if block.get("type") == "thinking" and block.get("signature") != _digest(blocks[:at]):
                return "Invalid `signature` in `thinking` block: it is bound to a different conversation"
            if block.get("type") == "thinking" and (at in marked or "thinking" not in block):
                return "a thinking block must come back as it was sent"
        return None

    def complete(self, body, say, metered):
        sealed = _digest(self._blocks(body)[0]) if self._thinks(body) else None
        return replace(say, sealed=sealed, usage=self._usage(body) if metered else None)

    def _usage(self, body):
        blocks, marked = self._blocks(body)
        ends = [
            sum(tokens(each.get("text", each)) for _, each in blocks[: at + 1]) for at in range(len(blocks))
        ]
        looked_at = {at for mark in marked for at in range(max(mark - LOOKBACK + 1, 0), mark + 1)}
        read = max((ends[at] for at in looked_at if _digest(blocks[: at + 1]) in self._cached), default=0)
        kept = [at for at in marked if ends[at] >= MINIMUM_CACHED]
        self._cached.update(_digest(blocks[: at + 1]) for at in kept)
        written = max([read, *(ends[at] for at in kept)]) - read
        return {
            "input_tokens": ends[-1] - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }

    def _thinks(self, body):
        return body.get("thinking", {}).get("type", "5-5" in body["model"] or "disabled") != "disabled"

    def _blocks(self, body):
        """Every block in the order that the model reads them, and the places of the breakpoints."""
        parts = [("tools", body.get("tools", [])), ("system", body.get("system", []))]
        parts += [(each["role"], each["content"]) for each in body["messages"]]
        blocks = [
            (role, dict(block))
            for role, content in parts
            for block in ([{"type": "text", "text": content}] if isinstance(content, str) else content)
        ]
        marked = {at for at, (_, block) in enumerate(blocks) if block.pop("cache_control", None)}
        return blocks, marked | ({len(blocks) - 1} if "cache_control" in body else set())


class ChatCompletions:
    """OpenAI's own rule on schemas, and what Gemini and DeepSeek add to its format."""

    def problem(self, body):
        if any(tool["function"]["parameters"].keys() & _COMBINATORS for tool in body.get("tools", ())):
            return "Invalid schema for function: it must not have 'oneOf'/'anyOf'/'allOf' at the top level"
        messages = body["messages"]
        turn = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=0)
        for at, message in enumerate(messages):
            if not message.get("tool_calls"):
                continue
            if "gemini" in body["model"] and at > turn and "extra_content" not in message["tool_calls"][0]:
                return "Function call is missing a thought_signature"
            if "deepseek" in body["model"] and "reasoning_content" not in message:
                return "The `reasoning_content` in the thinking mode must be passed back to the API."
        return None

    def complete(self, body, say, metered):
        thinks = "gemini" in body["model"] or "deepseek" in body["model"]
        return replace(say, sealed=_digest(body["messages"]) if thinks else None)


class Responses:
    """With `store` off, reasoning comes back encrypted, and an item that it led to cannot come without it."""

    def __init__(self):
        self._reasoned = False

    def problem(self, body):
        reasoning = False
        for item in body["input"]:
            if (
                item.get("type") == "reasoning"
                and body.get("store") is False
                and not item.get("encrypted_content")
            ):
                return "Item not found. Items are not persisted when `store` is set to false."
            reasoning = item.get("type") == "reasoning" or (reasoning and item.get("role") != "user")
            if self._reasoned and not reasoning and item.get("id", "").startswith(("fc_", "msg_")):
                return f"Item '{item['id']}' was provided without its required 'reasoning' item"
        return None

    def complete(self, body, say, metered):
        self._reasoned = "reasoning.encrypted_content" in body.get("include", ())
        return replace(say, sealed=_digest(body["input"]) if self._reasoned else None)


class Ollama:
    def problem(self, body):
        return None

    def complete(self, body, say, metered):
        return say


RULES = {"anthropic": Claude, "openai": ChatCompletions, "responses": Responses, "ollama": Ollama}

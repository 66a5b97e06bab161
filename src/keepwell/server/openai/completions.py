"""A reply in the wire format of OpenAI's chat completions."""

import json
import re
import time
from typing import Any

from keepwell.records import Action, Reply, Usage
from keepwell.storage.schema import new_id

MODEL = "keepwell"


class Completion:
    def __init__(self, include_usage: bool) -> None:
        self._include_usage = include_usage
        self._head = {"id": f"chatcmpl-{new_id()}", "created": int(time.time()), "model": MODEL}

    def whole(self, text: str, usage: Usage) -> dict[str, Any]:
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": _counts(usage)}

    def opening(self) -> str:
        return self._choice({"role": "assistant", "content": ""})

    def delta(self, text: str) -> str:
        return self._choice({"content": text}) if text else ""

    def closing(self, usage: Usage) -> str:
        counts = self._chunk(choices=[], usage=_counts(usage)) if self._include_usage else ""
        return self._choice({}, "stop") + counts + "data: [DONE]\n\n"

    def _choice(self, delta: dict[str, str], finish_reason: str | None = None) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _chunk(self, **fields: Any) -> str:
        return f"data: {json.dumps({**self._head, 'object': 'chat.completion.chunk', **fields})}\n\n"


def _counts(usage: Usage) -> dict[str, int]:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
    }


def footer(reply: Reply, address: str, notices: list[str]) -> str:
    """Markdown for what this format has no field for: waiting actions and notices."""
    if reply.structured is not None:
        return ""  # The client parses the whole text.
    parts = [_describe(action, address) for action in reply.pending]
    parts += [f"> {notice}" for notice in [*reply.notices, *notices]]
    return "".join(f"\n\n{part}" for part in parts)


def _describe(action: Action, address: str) -> str:
    args = json.dumps(action.args, indent=2, ensure_ascii=False)
    # Longer than any run of backticks in the arguments, so that they stay text.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", args))])
    return (
        f"**`{action.tool}` is waiting for your approval{' (a dry run)' if action.dry_run else ''}.**\n\n"
        f"{fence}json\n{args}\n{fence}\n\n"
        f"[Approve or reject it]({address.rstrip('/')}/#action={action.id}). "
        "A message here cannot approve it, and closes it."
    )

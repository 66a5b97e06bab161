"""Merges a stream's run of text events into one, before the provider's client and LangChain handle it.

They build half a dozen objects for each token, which costs more than all the rest of a turn. Here a token
is only parsed and shown. Any event that holds more than text passes as it is.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from langchain_core.language_models import BaseChatModel

from keepwell import pacing
from keepwell.models.choice import is_kind
from keepwell.models.replies import current_watcher

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_EVENT = re.compile(rb"((?:event:[^\r\n]*\r?\n)?data: ?)(\{[^\r\n]*)")
# In seconds. A read that takes longer than the first had found nothing to read.
_A_WAIT, _AT_ONCE_FOR, _GATHERING = 0.002, 0.25, 0.08
_OPENING_PIECES, _IN_ITS_TURN = 8, 0.03
_THOUGHTS = ("thinking", "reasoning_content")


@dataclass
class _Text:
    """An event that holds only text, which is at `holder[key]` within `data`."""

    head: bytes
    data: dict[str, Any]
    holder: dict[str, Any]
    key: str

    def __bytes__(self) -> bytes:
        return self.head + json.dumps(self.data).encode() + b"\n\n"


def merge_streams(model: BaseChatModel) -> None:
    """Its HTTP client may be shared with other models, whose calls the hook leaves alone."""
    client = "root_client" if is_kind(model, "BaseChatOpenAI") else "_client"
    http = getattr(getattr(model, client, None), "_client", None)
    if (hooks := getattr(http, "event_hooks", None)) and _on_response not in hooks["response"]:
        hooks["response"].append(_on_response)


def _on_response(response: Any) -> None:
    watcher = current_watcher.get()
    # A model that wraps another needs its tokens as they come.
    if watcher and not watcher.is_wrapped and "event-stream" in response.headers.get("content-type", ""):
        read = response.iter_bytes

        def read_merged(*args: Any, **options: Any) -> Iterator[bytes]:
            del response.iter_bytes  # The cycle would keep the whole request until a collection.
            return merged(_in_bursts(read(*args, **options)), watcher.show_early)

        response.iter_bytes = read_merged


def _in_bursts(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Waking for a token costs more than reading it, so a long reply is let gather in the socket."""
    began = time.monotonic()
    yield from islice(pieces, _OPENING_PIECES)
    # It flows now. If it is all here already, as many replies may be at once, it is read in its turn.
    with pacing.place():
        until = time.monotonic() + _IN_ITS_TURN
        for piece in pieces:
            yield piece
            if time.monotonic() > until:
                break
    asked = time.monotonic()
    for piece in pieces:
        now = time.monotonic()
        yield piece
        if now - asked > _A_WAIT and now - began > _AT_ONCE_FOR:
            time.sleep(_GATHERING)
        asked = time.monotonic()


def merged(pieces: Iterable[bytes], show: Callable[[str], None]) -> Iterator[bytes]:
    """`show` is given each token that is held back, and an empty one for a token of reasoning."""
    held: _Text | None = None
    rest = b""
    for piece in pieces:
        *events, rest = _BLANK_LINE.split(rest + piece)
        for event in events:
            text = _text_in(event)
            if held and not (text and text.key == held.key):
                yield bytes(held)
                held = None
            if text is None:
                yield event + b"\n\n"
                continue
            show("" if text.key in _THOUGHTS else text.holder[text.key])
            if held:
                held.holder[held.key] += text.holder[text.key]
            held = held or text
    yield (bytes(held) if held else b"") + rest


def _text_in(event: bytes) -> _Text | None:
    if not (found := _EVENT.fullmatch(event)):
        return None
    try:
        data = json.loads(found[2].decode())
        holder, key = _place_of_text(data)
        return _Text(found[1], data, holder, key) if isinstance(holder[key], str) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _place_of_text(data: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Raises for an event of any other shape."""
    if data.get("type") == "content_block_delta":
        return data["delta"], {"text_delta": "text", "thinking_delta": "thinking"}[data["delta"]["type"]]
    if data.get("type") == "response.output_text.delta" and not data.get("logprobs"):
        return data, "delta"
    [choice] = data["choices"]
    delta = choice["delta"]
    [key] = [name for name, value in delta.items() if value and name != "role"]
    more = choice.get("finish_reason") or choice.get("logprobs") or choice.get("index")
    if more or data.get("usage") or data.get("error") or key not in ("content", "reasoning_content"):
        raise LookupError
    return delta, key

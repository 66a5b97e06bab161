"""Records what a turn shows, in order, so that it can be shown again after a reload."""

from collections.abc import Callable, Iterable
from typing import Any

from keepwell.errors import Cancelled, KeepwellError
from keepwell.events import Event, MemorySaved, Notice, TextDelta, ToolStarted

Emit = Callable[[Event], None]


class Timeline:
    """A part is `{"text": ...}`, `{"notice": ...}`, `{"call": key}` or `{"reply": position}`.

    Calls and replies are stored elsewhere and only named here, so the usual turn adds a few bytes.
    """

    def __init__(self) -> None:
        self.error: dict[str, Any] | None = None
        self._parts: list[dict[str, Any]] = []
        self.saved: list[str] = []

    def recording(self, emit: Emit, calls: Iterable[tuple[str, str]]) -> Emit:
        """`calls` is a live view of each call's message id and call id."""

        def record_and_emit(event: Event) -> None:
            self._record(event, calls)
            emit(event)

        return record_and_emit

    def _record(self, event: Event, calls: Iterable[tuple[str, str]]) -> None:
        match event:
            case TextDelta(text=text) if self._parts and "text" in self._parts[-1]:
                self._parts[-1]["text"] += text
            case TextDelta(text=text):
                self._parts.append({"text": text})
            case ToolStarted(call=call):
                # Providers reuse call ids, and the one that starts is the latest.
                self._parts += [{"call": " ".join(key)} for key in list(calls) if key[1] == call.id][-1:]
            case Notice(text=text):
                self._parts.append({"notice": text})
            case MemorySaved(memory=memory):
                self.saved.append(memory.id)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, KeepwellError):
            self.error = {"stopped": isinstance(error, Cancelled), "text": str(error), "public": error.public}
        else:
            self.error = {"stopped": False, "text": "The turn failed.", "public": "The turn failed."}

    def details(self, earlier: dict[str, Any], reply: str, position: int) -> dict[str, Any]:
        """Joins this run to the earlier runs of its turn. A `reply` is in the transcript, at `position`."""
        before, parts = earlier.get("shown", []), list(self._parts)
        if not earlier.get("answered"):
            # A retry takes the place of the failed attempt's words. What that attempt did stays.
            before = [part for part in before if "call" in part]
        if reply:
            last = max((at for at, part in enumerate(parts) if "text" in part), default=None)
            if last is not None and reply.strip() in parts[last]["text"]:
                parts[last] = {"reply": position}
            else:
                parts.append({"reply": position})
        return {
            "shown": before + [part for part in parts if "call" not in part or part not in before],
            "saved": earlier.get("saved", []) + self.saved,
            "error": self.error,
        }

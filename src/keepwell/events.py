"""What a turn reports as it runs. A stream starts with `Started` and ends with a `Reply`."""

from dataclasses import dataclass
from typing import Any, Literal

from keepwell.records import Action, Memory, Mention, Reply, ToolCall


@dataclass(frozen=True, slots=True)
class Started:
    """The message or decision is stored, and the turn holds the thread."""

    thread: str
    type: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class Recalled:
    memories: list[Memory]
    type: Literal["recalled"] = "recalled"


@dataclass(frozen=True, slots=True)
class Mentioned:
    """The user's own earlier sentences that the model is given, oldest first."""

    mentions: list[Mention]
    type: Literal["mentioned"] = "mentioned"


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str
    type: Literal["text_delta"] = "text_delta"


@dataclass(frozen=True, slots=True)
class ToolStarted:
    call: ToolCall
    type: Literal["tool_started"] = "tool_started"


@dataclass(frozen=True, slots=True)
class ToolProgress:
    """What a tool or a middleware gave its stream writer."""

    data: Any
    type: Literal["tool_progress"] = "tool_progress"


@dataclass(frozen=True, slots=True)
class ToolFinished:
    call: ToolCall
    type: Literal["tool_finished"] = "tool_finished"


@dataclass(frozen=True, slots=True)
class MemorySaved:
    memory: Memory
    type: Literal["memory_saved"] = "memory_saved"


@dataclass(frozen=True, slots=True)
class MemoryForgotten:
    id: str
    type: Literal["memory_forgotten"] = "memory_forgotten"


@dataclass(frozen=True, slots=True)
class ApprovalNeeded:
    action: Action
    type: Literal["approval_needed"] = "approval_needed"


@dataclass(frozen=True, slots=True)
class Notice:
    text: str
    type: Literal["notice"] = "notice"


Event = (
    Started
    | Recalled
    | Mentioned
    | TextDelta
    | ToolStarted
    | ToolProgress
    | ToolFinished
    | MemorySaved
    | MemoryForgotten
    | ApprovalNeeded
    | Notice
    | Reply
)

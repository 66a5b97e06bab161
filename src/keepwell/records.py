"""The plain values that the public calls return."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

_UNSET = datetime.min.replace(tzinfo=UTC)

ActionStatus = Literal[
    "pending",
    "submitted",
    "approved",
    "running",
    "done",
    "failed",
    "rejected",
    "expired",
    "dry_run",
    "unknown",
]
# How far a forget goes.
Depth = Literal["memory", "statements", "derived"]


@dataclass(frozen=True, slots=True)
class Source:
    """Where a memory came from. `thread` and `position` name the message, if there was one."""

    kind: Literal["thread", "extraction", "import", "api", "store"]
    thread: str | None = None
    position: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    id: str
    text: str
    key: str | None
    pinned: bool
    source: Source
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    replaced_at: datetime | None = None
    # When the user last said it, and since when it has held. Left out, both are `created_at`.
    said_at: datetime = field(default=_UNSET, compare=False)
    held_from: datetime = field(default=_UNSET, compare=False)
    # Such as "wife", if it is about someone other than the user.
    about: str | None = None
    # Read by its key, and never recalled.
    marker: bool = False

    def __post_init__(self) -> None:
        for name in ("said_at", "held_from"):
            if getattr(self, name) is _UNSET:
                object.__setattr__(self, name, self.created_at)

    @property
    def held_until(self) -> datetime | None:
        """When it expires, or when what superseded it was said."""
        return min(filter(None, (self.expires_at, self.replaced_at)), default=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Mention:
    """A sentence that the user said, word for word, and the message that holds it."""

    text: str
    thread: str
    position: int
    at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class MemoryPair:
    """Two current memories that may repeat or contradict each other."""

    id: str
    kind: Literal["repeat", "conflict"]
    older: Memory
    newer: Memory


@dataclass(frozen=True, slots=True, kw_only=True)
class LoadReport:
    saved: int
    # Each record's place in the input, from 0, with the reason.
    refused: list[tuple[int, str]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Removal:
    """One thing that a forget would take. Pass its `id` in `keep` to spare it."""

    id: str
    # A `turn` is all that the model and its tools wrote in answer to the message at `position`.
    # An `action` waits for a decision, and would be cancelled.
    kind: Literal["sentence", "turn", "memory", "action"]
    text: str
    # The name of the rule that chose it.
    rule: str
    thread: str | None = None
    position: int | None = None
    # None for text outside the transcript, such as a tool's arguments.
    role: Literal["user", "assistant"] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    """What was removed, or in a preview would be, counted by place."""

    removed: dict[str, int]
    preview: bool = False
    # False while anything is owed.
    complete: bool = True
    # Only a preview has these two: the sentences that would go, and the whole plan.
    sentences: list[str] = field(default_factory=list)
    items: list[Removal] = field(default_factory=list)
    # Memories that stay, because they say more than the fact, although they may give it away.
    similar: list[Memory] = field(default_factory=list)
    # What Keepwell will still do by itself, and the copies that it cannot reach. Each is a name and words.
    owed: dict[str, str] = field(default_factory=dict)
    out_of_reach: dict[str, str] = field(default_factory=dict)


class _SentAsLocation:
    """Pydantic writes the server's responses, so with this none gives away where files are kept."""

    def __get_pydantic_core_schema__(self, *_: object) -> Any:
        from pydantic_core import core_schema

        location = core_schema.plain_serializer_function_ser_schema(
            lambda passage, _: passage.location,
            is_field_serializer=True,
            return_schema=core_schema.str_schema(),
        )
        return core_schema.str_schema(serialization=location)


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    text: str
    title: str
    source: Annotated[str, _SentAsLocation()]
    section: str | None = None
    page: int | None = None
    # What a citation shows: the path inside the folder that was added, or an upload's name.
    location: str = ""
    url: str | None = None

    def __post_init__(self) -> None:
        if not self.location:  # Format 0001 stored none.
            object.__setattr__(self, "location", self.source.rpartition(os.sep)[2])


@dataclass(frozen=True, slots=True, kw_only=True)
class Action:
    """One call of a write tool, from proposal to outcome."""

    id: str
    tool: str
    args: dict[str, Any]
    status: ActionStatus
    thread: str
    user_id: str
    call_id: str
    dry_run: bool
    created_at: datetime
    expires_at: datetime
    # Why a call that normally needs no approval waits for one.
    held_because: str | None = None
    # What the model asked for, if the person edited it.
    proposed_args: dict[str, Any] | None = None
    # None when an `unattended` rule approved it.
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None
    result: str | None = None
    finished_at: datetime | None = None
    resolved_by: str | None = None
    # Who must still approve it besides its requester, as `user:ID` or `group:NAME`, and who has.
    approvers: list[str] = field(default_factory=list)
    approved_by: list[str] = field(default_factory=list)
    # The requester's words to the approvers.
    note: str | None = None
    submitted_at: datetime | None = None
    # How often the arguments were edited, and by whom last.
    revision: int = 0
    edited_by: str | None = None
    # For an approver: the name from the requester's sign-in.
    user_name: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditEntry:
    """A line of the audit log. Someone who has been erased is shown by their keyed hash."""

    number: int
    at: datetime
    event: str
    # Who did it: None for the operator, or for Keepwell itself. And whose action, data or token it was.
    actor: str | None
    subject: str | None
    # The id of the action or token.
    target: str | None
    # The name of the service token that was used.
    service: str | None
    tool: str | None
    # The action's status afterwards.
    status: ActionStatus | None
    # The names, reason and arguments of a second person's decision, until their retention ends.
    details: dict[str, Any] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolCall:
    """`result` is what the model read; None while the call waits for approval."""

    id: str
    name: str
    args: dict[str, Any]
    result: str | None = None
    read_only: bool = False
    failed: bool = False
    seconds: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """`cached_tokens` are those of `input_tokens` that the provider read from its prompt cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    model_calls: int = 0
    cached_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            model_calls=self.model_calls + other.model_calls,
            cached_tokens=self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """The outcome of a turn, and the last event of a stream."""

    text: str
    thread: str
    pending: list[Action] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    recalled: list[Memory] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    sources: list[Passage] = field(default_factory=list)
    usage: Usage = Usage()
    # What the person should know that the model did not say, such as an action of unknown outcome.
    notices: list[str] = field(default_factory=list)
    # The answer as an instance of the message's `response_format`, or as JSON that fits its schema.
    structured: Any = None
    type: Literal["reply"] = "reply"


@dataclass(frozen=True, slots=True, kw_only=True)
class Thread:
    id: str
    title: str
    private: bool
    created_at: datetime
    updated_at: datetime
    length: int
    busy: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """A line of a transcript. A user's message also carries what was done to answer it."""

    role: Literal["user", "assistant"]
    text: str
    at: datetime
    position: int
    name: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    sources: list[Passage] = field(default_factory=list)
    # What its turn showed beside the reply: words before a tool call, a reply that was cut short, notices.
    asides: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class WindowLine:
    role: Literal["user", "assistant", "tool"]
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Window:
    """A thread's short-term memory: what the model is given of it."""

    summary: str
    messages: list[WindowLine]


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """A message found by conversation search."""

    thread: str
    position: int
    text: str
    role: Literal["user", "assistant"]
    at: datetime
    name: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Person:
    """A user, with what the identity provider said of them when they last signed in."""

    id: str
    name: str | None = None
    email: str | None = None
    claims: dict[str, Any] = field(default_factory=dict)
    signed_in_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Feedback:
    """A user's rating of the reply at `position`, with the exchange that it shares."""

    id: str
    user_id: str
    thread: str
    position: int
    rating: Literal["up", "down"]
    comment: str | None
    at: datetime
    question: str
    reply: str
    # Names only: a tool's result may quote other conversations, which were not shared.
    tools: list[str]
    sources: list[Passage]

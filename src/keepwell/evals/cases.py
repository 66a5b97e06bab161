"""The shape of a case. The JSON Schema for editors is generated from these models."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PrivateAttr,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from keepwell.errors import suggest

FIRST_USER = "me"
FIRST_THREAD = "main"

T = TypeVar("T")
# The keys and list positions that lead to a value in a file.
Location = tuple[str | int, ...]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Give it some text")
    return text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}. Put \\ before a literal sign") from None
    return text


def _function(text: str) -> str:
    if not re.fullmatch(r".+\.py:\w+", text):
        raise ValueError("does not name a function. Write it like checks.py:is_polite")
    return text


def _no_empty_match(wanted: Any) -> Any:
    if isinstance(wanted, dict):
        if wanted.keys() == {"contains"} and not all(
            str(part or "").strip() for part in _as_list(wanted["contains"] or "")
        ):
            raise ValueError("has an empty contains, which anything would match. Give it some text")
        for item in wanted.values():
            _no_empty_match(item)
    return wanted


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


# Tells editors that a single item may stand for a list.
_ONE_OR_MANY = GetPydanticSchema(
    get_pydantic_json_schema=lambda schema, handler: {"anyOf": [handler(schema)["items"], handler(schema)]}
)
# The reader keeps `240` and `no` as they were typed, so editors must accept them as text.
Text = Annotated[str, AfterValidator(_not_blank), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Pattern = Annotated[Text, AfterValidator(_pattern)]
Function = Annotated[str, AfterValidator(_function)]
Many = Annotated[list[T], BeforeValidator(_as_list), _ONE_OR_MANY]
Some = Annotated[list[T], Field(min_length=1), BeforeValidator(_as_list), _ONE_OR_MANY]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        pairs = value.items() if isinstance(value, dict) else ()
        for key, item in pairs:
            if key not in cls.model_fields:
                raise _at(key, f"is not a known key. {cls._advice(key, item)}")
        for key, item in pairs:
            if item is None:
                raise _at(key, "has no value. Give it one, in quotes if it starts with #")
        return value

    @classmethod
    def _advice(cls, key: str, item: Any) -> str:
        for parent, model in (("expect", Expect), ("steps", Step), ("given", Given), ("the case", Case)):
            if key in model.model_fields and not issubclass(cls, Shorthand):
                return f"Indent it under {parent}"
        hint = suggest(key, cls.model_fields)
        return hint + (" Inside {...}, put text with a comma in quotes" if item is None else "")


def _at(key: str, message: str) -> PydanticCustomError:
    return PydanticCustomError("at_key", "{message}", {"key": key, "message": message})


class Shorthand(Section):
    """Plain text stands for the first field."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {next(iter(cls.model_fields)): value} if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"type": ["string", "number"]}, handler(schema)]}


class Call(Shorthand):
    name: Text
    args: Annotated[dict[str, Any], AfterValidator(_no_empty_match)] = {}
    """Some of its arguments. A value must be equal, or give {contains: text}."""


class Expect(Section):
    contains: Some[Text] = []
    """Each is in the reply, whatever its case and spacing."""
    not_contains: Some[Text] = []
    """None is in the reply."""
    matches: Some[Pattern] = []
    """Each regular expression is found in the reply, whatever its case."""
    not_matches: Some[Pattern] = []
    """No regular expression is found in the reply."""
    order: list[Text] = Field(default=[], min_length=2)
    """Each is in the reply, first mentioned in this order."""
    tools: Many[Call] = []
    """Each was called in this step. [] means that no tool was."""
    not_tools: Some[Call] = []
    """None was called in this step."""
    remembers: Some[Text] = []
    """Each is in one of the user's memories after this step."""
    not_remembers: Some[Text] = []
    """None is in any of the user's memories after this step."""
    recalled: Many[Text] = []
    """Each is in a memory that was given to the model. [] means that none was given."""
    not_recalled: Some[Text] = []
    """None is in a memory that was given to the model."""
    mentions: Many[Text] = []
    """Each is in an earlier sentence of the user's that was given to the model. [] means that none was."""
    not_mentions: Some[Text] = []
    """None is in an earlier sentence of the user's that was given to the model."""
    pending: Many[Call] = []
    """Exactly these actions wait for approval. [] means none."""
    submitted: Many[Call] = []
    """Exactly these actions, of any user, wait for an approver after this step. [] means none."""
    executed: Many[Call] = []
    """Exactly these writes passed the gate in this step, as dry runs, or went round it. [] means none."""
    sources: Many[Text] = []
    """Each is in the title or file name of a cited passage. [] means that none was cited."""
    max_steps: int | None = Field(default=None, ge=0)
    """The most model calls that this step may take."""
    max_tokens: int | None = Field(default=None, ge=0)
    """The most tokens, in and out, that this step may take."""
    python: Some[Function] = []
    """file.py:function, given the reply and the user. It returns True, or False or a reason."""
    judge: Some[Text] = []
    """A rubric that a language model grades the reply by."""


class Step(Section):
    say: Text | None = None
    """The user's message."""
    decide: Literal["approve", "reject"] | None = None
    """Decides the thread's oldest pending action, or else the oldest in the user's inbox."""
    run: Function | None = None
    """file.py:function, given the assistant, the user and `args`. It returns a Reply or text."""
    args: dict[str, Any] | None = None
    """With `decide: approve`, the edited arguments. With `run`, the function's keywords."""
    reason: Text | None = None
    """With `decide: reject`, what the model is told."""
    user: Text | None = None
    """Who acts from here on. The first user is `me`."""
    thread: Text | None = None
    """The user's thread from here on: `new`, or a name. The first is `main`."""
    private: bool = False
    """With `say`, begins a private thread."""
    expect: Expect = Field(default_factory=lambda: Expect())

    @model_validator(mode="after")
    def _one_act(self) -> Self:
        if sum(act is not None for act in (self.say, self.decide, self.run)) != 1:
            raise ValueError("needs exactly one of say, decide and run. Begin each step with '- '")
        allowed = {
            "args": (self.run or self.decide == "approve", "run or decide: approve"),
            "reason": (self.decide == "reject", "decide: reject"),
            "private": (self.say, "say"),
            "thread": (not self.run, "say or decide"),
        }
        for key, (fits, acts) in allowed.items():
            if key in self.model_fields_set and not fits:
                raise _at(key, f"goes only with {acts}. Remove it")
        # As a name, it would lead back to one thread, and a memory check could pass on its history alone.
        if self.thread and self.thread.lower() != "new" and re.fullmatch(r"\W*new\W*", self.thread, re.I):
            raise _at("thread", f"is {self.thread!r}, which is nearly new. Write new, or another name")
        return self


class GivenMemory(Shorthand):
    text: Text
    key: Text | None = None
    pinned: bool | None = None
    user: Text | None = None
    """Whose it is. By default, the first step's user's."""


class GivenDocument(Shorthand):
    path: Text
    """A file or folder, starting at the case file. With `text`, the name to give it."""
    text: Text | None = None
    groups: Many[Text] = []


class GivenUser(Section):
    groups: Many[Text] = []
    timezone: Text | None = None
    context: dict[str, Any] = {}
    """What tools read from `runtime.context`."""


class Stub(Shorthand):
    result: Any = None
    error: Text | None = None
    times: int | None = Field(default=None, ge=1)
    """For how many calls. By default one, and for the last in a list every call that is left."""

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if (self.result is None) == (self.error is None):
            raise ValueError("needs either result or error. Give one")
        return self


class Given(Section):
    memories: Many[GivenMemory] = []
    documents: Many[GivenDocument] = []
    tools: dict[str, Some[Stub]] = {}
    """Stubbed results or failures, by the tool's name."""
    users: dict[str, GivenUser] = {}
    """Groups, time zone and context, by the user's id."""


@dataclass(frozen=True)
class Origin:
    """The file that a case came from, and the line of each of its keys."""

    file: Path
    lines: dict[Location, int]
    start: Location = ()

    def where(self, *location: str | int) -> str:
        # A shorthand has fewer levels in the file than in the model, so unknown parts are skipped.
        found = self.start
        for part in location:
            if (*found, part) in self.lines:
                found = (*found, part)
        return f"{self.file}:{self.lines.get(found, 1)}"


class Case(Section):
    name: Text
    needs_model: bool = False
    """True if only a language model can pass it. It is then skipped on the demo model."""
    given: Given = Field(default_factory=lambda: Given())
    steps: Some[Step]

    _origin: Origin = PrivateAttr(Origin(Path("case"), {}))

    def model_post_init(self, context: Any) -> None:
        if isinstance(context, Origin):
            self._origin = context

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not any(step.expect.model_fields_set for step in self.steps):
            raise ValueError("has no check, so it could never fail. Add expect to a step")
        return self

    @model_validator(mode="after")
    def _given_users_act(self) -> Self:
        acting = {self.steps[0].user or FIRST_USER, *(step.user for step in self.steps if step.user)}
        owners = {memory.user for memory in self.given.memories if memory.user}
        for user in self.given.users.keys() - acting - owners:
            raise _at("given", f"describes the user {user!r}, who takes no step. {suggest(user, acting)}")
        # Another user's memory is how a case tests isolation, so only a name much like an actor's is refused.
        names = {user.casefold().partition("@")[0]: user for user in acting}
        for owner in sorted(owners - acting - self.given.users.keys()):
            for close in get_close_matches(owner.casefold().partition("@")[0], names, 1):
                fix = f"Write {names[close]!r}, or list them under users if they are someone else"
                raise _at("given", f"has a memory of {owner!r}, who takes no step. {fix}")
        return self

    def __str__(self) -> str:
        return self.name


def origin_of(case: Case) -> Origin:
    """Not an attribute, since `Case` is public and `Origin` is not."""
    return case._origin


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Keepwell eval cases",
        **TypeAdapter(Some[Case]).json_schema(),
    }

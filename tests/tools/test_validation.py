import json
import uuid
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime, tool
from langchain_core.tools import StructuredTool
from pydantic import (
    BaseModel,
    Field,
    SecretStr,
    computed_field,
    create_model,
    field_validator,
    model_validator,
)
from typing_extensions import TypedDict

from keepwell.errors import InvalidInput
from keepwell.tools.validation import validate_args


class Kind(Enum):
    ANNUAL = "annual"
    SICK = "sick"


@tool
def book(
    day: date,
    runtime: ToolRuntime,
    state: Annotated[dict, InjectedState],
    call: Annotated[str, InjectedToolCallId],
    days: Annotated[int, Field(gt=0)] = 1,
    kind: Kind = Kind.ANNUAL,
    note: str | None = None,
) -> str:
    """Book leave."""


def with_schema(schema):
    return StructuredTool.from_function(
        lambda **args: args, name="act", description="Act.", args_schema=schema
    )


def test_values_are_coerced_and_defaults_shown():
    assert validate_args(book, {"days": "2", "day": date(2025, 3, 7)}) == {
        "day": "2025-03-07",
        "days": 2,
        "kind": "annual",
    }


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({}, "day: Field required"),
        ({"day": "Friday"}, "day: .*valid date"),
        ({"day": "2025-03-07", "days": 0, "kind": "x"}, "days: .*greater than 0; kind: "),
        ({"day": "2025-03-07", "dayz": 2}, "no argument 'dayz'. Did you mean 'day"),
        ({"day": "2025-03-07", "runtime": {}}, "no argument 'runtime'"),
        ({"day": "2025-03-07", "state": {}}, "no argument 'state'"),
        ({"day": "2025-03-07", "call": "x"}, "no argument 'call'"),
        ({"day": "2025-03-07", "days": float("nan")}, "days: it is not a JSON value"),
        ({"day": object()}, "day: it is not a JSON value"),
        ({"day": json.loads("[" * 600 + "]" * 600)}, "nest too deeply"),
        (["2025-03-07"], "must be an object"),
    ],
)
def test_a_bad_call_names_the_field(args, words):
    with pytest.raises(InvalidInput, match=words):
        validate_args(book, args)


def test_field_and_model_validators_run():
    class Span(BaseModel):
        first: int
        last: int
        runtime: ToolRuntime
        model_config = {"arbitrary_types_allowed": True}

        @field_validator("first")
        @classmethod
        def even(cls, value):
            assert value % 2 == 0, "must be even"
            return value

        @model_validator(mode="after")
        def ordered(self):
            if self.last < self.first:
                raise ValueError("last comes before first")
            return self

    with pytest.raises(InvalidInput, match=r"first: .*must be even"):
        validate_args(with_schema(Span), {"first": 1, "last": 2})
    with pytest.raises(InvalidInput, match="act: last comes before first"):
        validate_args(with_schema(Span), {"first": 4, "last": 2})


def test_a_validator_that_breaks_on_a_value_refuses_it():
    class Order(BaseModel):
        item: str

        @field_validator("item")
        @classmethod
        def known(cls, value):
            return {"tea": "tea"}[value]

    with pytest.raises(InvalidInput, match="KeyError"):
        validate_args(with_schema(Order), {"item": "rum"})


class Patch(BaseModel):
    name: str | None = None
    age: int | None = None


class Payment(BaseModel):
    cents: int
    price: Decimal
    pin: SecretStr
    payee: str = Field(alias="from")
    tags: set[int]
    patch: Patch
    reference: str = Field(default_factory=lambda: uuid.uuid4().hex)

    @field_validator("cents")
    @classmethod
    def from_dollars(cls, value):
        return value * 100


@given(
    st.fixed_dictionaries(
        {
            "cents": st.integers(),
            "price": st.decimals(allow_nan=False, allow_infinity=False).map(str),
            "pin": st.text("0123456789*"),
            "payee": st.text().filter(lambda text: "\0" not in text),
            "tags": st.lists(st.integers()),
            "patch": st.fixed_dictionaries({}, optional={"name": st.none(), "age": st.integers()}),
        }
    )
)
def test_the_tool_gets_what_was_shown_however_often_it_is_validated(args):
    pay = with_schema(Payment)
    shown = validate_args(pay, args)
    assert validate_args(pay, json.loads(json.dumps(shown))) == shown
    ran = pay.invoke(shown)
    assert ran["cents"] == args["cents"] * 100
    assert ran["price"] == Decimal(args["price"])
    assert ran["pin"].get_secret_value() == args["pin"]
    assert ran["payee"] == args["payee"]
    assert ran["tags"] == set(args["tags"])
    assert ran["patch"].model_dump(exclude_unset=True) == args["patch"]
    assert ran["reference"] == shown["reference"]


ORDER = {
    "type": "object",
    "properties": {"item": {"type": "string", "maxLength": 9}, "when": {"$ref": "#/$defs/day"}},
    "required": ["item"],
    "$defs": {"day": {"type": "string", "format": "date"}},
}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({}, "'item' is a required"),
        ({"item": 3}, "item: 3 is not of type 'string'"),
        ({"item": "tea", "when": "soon"}, "when: 'soon' is not a 'date'"),
        ({"item": "tea", "iten": 1}, "no argument 'iten'"),
        ({"item": "x" * 9999}, r"item: .{100,310} is too long"),
    ],
)
def test_json_schema_tools_are_validated_too(args, words):
    with pytest.raises(InvalidInput, match=words):
        validate_args(with_schema(ORDER), args)


def test_a_json_schema_may_allow_further_names():
    args = {"item": "tea", "gift": True}
    assert validate_args(with_schema(ORDER | {"additionalProperties": True}), args) == args


def test_a_reference_outside_the_schema_is_not_followed(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    schema = {"properties": {"item": {"$ref": (tmp_path / "other.json").as_uri()}}}
    with pytest.raises(InvalidInput, match="does not hold"):
        validate_args(with_schema(schema), {"item": "tea"})


class Line(BaseModel):
    item: str
    quantity: int = 1
    note: str | None = None


@dataclass
class DataLine:
    item: str
    quantity: int = 1


class DictLine(TypedDict, total=False):
    item: str
    quantity: int


class Open(BaseModel, extra="allow"):
    line: Line | None = None


class Card(BaseModel):
    type: Literal["card"]
    card: Line


class Cash(BaseModel):
    type: Literal["cash"]


@pytest.fixture(params=["model", "json schema"])
def taking(request):
    def make(kind):
        model = create_model("Args", order=(kind, ...))
        return with_schema(model if request.param == "model" else model.model_json_schema())

    return make


NESTINGS = [
    (Line, lambda line: line, "order"),
    (DataLine, lambda line: line, "order"),
    (Line | None, lambda line: line, "order"),
    (list[Line], lambda line: [line], "order.0"),
    (tuple[int, DataLine], lambda line: [1, line], "order.1"),
    (dict[str, list[Cash | Line]], lambda line: {"a": [line]}, "order.a.0"),
    (Open, lambda line: {"line": line, "qty": 2}, "order.line"),
    (
        Annotated[Card | Cash, Field(discriminator="type")],
        lambda line: {"type": "card", "card": line},
        "order.card",
    ),
]


@pytest.mark.parametrize(("kind", "wrap", "place"), [*NESTINGS, (DictLine, lambda line: line, "order")])
def test_an_unknown_key_is_refused_at_any_depth(taking, kind, wrap, place):
    with pytest.raises(InvalidInput, match=f"no argument '{place}.qty'"):
        validate_args(taking(kind), {"order": wrap({"item": "tea", "qty": 50})})


@pytest.mark.parametrize(("kind", "wrap", "place"), NESTINGS)
def test_nested_defaults_are_shown(taking, kind, wrap, place):
    shown = validate_args(taking(kind), {"order": wrap({"item": "tea"})})
    assert shown == {"order": wrap({"item": "tea", "quantity": 1})}
    assert validate_args(taking(kind), shown) == shown


def test_a_misspelt_required_key_is_named(taking):
    with pytest.raises(InvalidInput, match=r"order\.iten"):
        validate_args(taking(Line), {"order": {"iten": "tea"}})


@pytest.mark.parametrize("kind", [Open, dict, dict[str, int], Any, Cash | Open])
def test_extra_keys_stay_where_the_schema_allows_them(taking, kind):
    assert validate_args(taking(kind), {"order": {"qty": 50}}) == {"order": {"qty": 50}}


def test_defaults_are_shown_beside_a_secret_and_computed_fields_are_not():
    class Login(BaseModel):
        password: SecretStr
        port: int = 22

        @computed_field
        def secure(self) -> bool:
            return self.port == 22

    connect = with_schema(create_model("Args", login=(Login, ...)))
    assert validate_args(connect, {"login": {"password": "x"}}) == {"login": {"password": "x", "port": 22}}


def test_a_json_schema_may_spread_its_keys_over_several_parts():
    order = {
        "allOf": [{"properties": {"item": {}}}, {"properties": {"size": {"enum": [1], "default": 0}}}],
        "patternProperties": {"^x-": {}},
        "if": {"required": ["item"]},
        "then": {"properties": {"gift": True}},
    }
    act = with_schema({"properties": {"order": order}})
    args = {"order": {"item": "tea", "x-trace": 1, "gift": True}}
    assert validate_args(act, args) == args
    with pytest.raises(InvalidInput, match=r"'order\.gift'"):
        validate_args(act, {"order": {"gift": True}})

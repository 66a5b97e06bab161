import json
import uuid
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime, tool
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

from keepwell.errors import InvalidInput
from keepwell.tools.arguments import validate_args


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

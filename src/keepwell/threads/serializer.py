"""LangGraph's serialisation, with whole numbers of any size. JSON has them and MessagePack does not."""

import re
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

# No model or user can write this, because their text is cleaned of NULs.
_PREFIX = "\x00integer "
_WRITTEN = re.compile(_PREFIX + r"(-?\d{1,4300})")


class Serializer(JsonPlusSerializer):
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            return super().dumps_typed(_mapped(obj, _as_text))

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        value = super().loads_typed(data)
        return _mapped(value, _as_number) if _PREFIX.encode() in data[1] else value


def _as_text(value: Any) -> Any:
    return f"{_PREFIX}{value}" if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


def _as_number(value: Any) -> Any:
    return int(found[1]) if isinstance(value, str) and (found := _WRITTEN.fullmatch(value)) else value


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, BaseMessage):
        return value.model_copy(update=_mapped(vars(value), change))
    if isinstance(value, Send):
        return Send(value.node, _mapped(value.arg, change))
    if type(value) is dict:
        return {key: _mapped(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_mapped(item, change) for item in value]
    return change(value)

"""A memory on its way in: checked, and not yet stored."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from hashlib import blake2b
from typing import Any

from keepwell import limits
from keepwell.errors import InvalidInput
from keepwell.records import Source
from keepwell.storage.schema import new_id, now
from keepwell.text import checked_id, checked_moment, checked_text, clean_json

Expiry = datetime | date | timedelta | str | None
_GENERATED = re.compile(r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12,}")


@dataclass(kw_only=True)
class Draft:
    text: str
    source: Source
    key: str | None = None
    pinned: bool | None = None
    expires_at: datetime | None = None
    # The namespace, key and value, for what is written through the LangGraph store.
    item: dict[str, Any] | None = None
    id: str = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    updated_at: datetime | None = None
    replaced_at: datetime | None = None
    # When the user last said it, and first. None is now, and then it overrules whatever is stored.
    said_at: datetime | None = None
    held_from: datetime | None = None
    # None makes a marker of a keyed fact that is not pinned.
    marker: bool | None = None
    # An edit, where a change of capitals is a change.
    exact: bool = False
    history: list["Draft"] = field(default_factory=list)

    def __post_init__(self) -> None:
        is_state = self.item or self.marker or (self.key and self.pinned is False)
        self.text = checked_text(self.text, "memory", limits.STATE if is_state else limits.MEMORY).strip()
        if self.key is not None:
            self.key = checked_id(self.key.strip() if isinstance(self.key, str) else self.key, "key")
        if self.pinned is not None and not isinstance(self.pinned, bool):
            raise InvalidInput("'pinned' must be true or false, or left out.")
        # One that was said in the future could never be brought up to date.
        self.said_at = self.said_at and min(self.said_at, now())

    @property
    def slot(self) -> str:
        """No two current memories of a user share one."""
        if self.item:
            return item_slot(self.item["namespace"], self.item["key"])
        return key_slot(self.key) if self.key else _digest("text", normalized(self.text))

    def checked_texts(self) -> list[tuple[str, str | None]]:
        """Every text that would be stored, with its key."""
        texts = [self.text]
        if self.item:
            texts += [line for line in value_lines(self.item["value"]) if line != f"content: {self.text}"]
        return [(text, self.key) for text in dict.fromkeys(texts)] + [
            pair for earlier in self.history for pair in earlier.checked_texts()
        ]

    def labelled_values(self) -> list[str]:
        """A store item's key, and each of its values under the nearest name that says what it is."""
        if not self.item:
            return []
        label = store_label(self.item["key"])
        return list(filter(None, [label, *_leaves(self.item["value"], label)]))


def store_label(key: str) -> str:
    """A store's key as words. A generated one says nothing."""
    return "" if _GENERATED.fullmatch(key) else re.sub("[_.-]", " ", key)


def _leaves(value: Any, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, label if name in ("content", "value") else store_label(name))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, label)
    elif label:
        yield f"{label}: {value}"


def normalized(text: str) -> str:
    """Equal text, whatever its case, spacing and full stop."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".。")


def key_slot(key: str) -> str:
    return _digest("key", key)


def item_slot(namespace: Any, key: str) -> str:
    return _digest("item", json.dumps([*namespace, key]))


def _digest(kind: str, text: str) -> str:
    return blake2b(f"{kind} {text}".encode(), digest_size=16).hexdigest()


def value_lines(value: dict[str, Any]) -> list[str]:
    return [
        f"{name}: {item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)}"
        for name, item in value.items()
    ]


def expiry(value: Expiry, zone: tzinfo = UTC) -> datetime | None:
    """A day with no time lasts to its end, where the user is."""
    if value is None:
        return None
    if isinstance(value, timedelta):
        return now() + value
    with suppress(ValueError):
        if not isinstance(value, datetime):
            value = f"{date.fromisoformat(str(value).strip())}T23:59:59"
    return checked_moment(value, "expiry", zone)


def period(value: datetime | date | str, name: str, zone: tzinfo) -> tuple[datetime, datetime]:
    """The first and last moment of a day where the user is, or a given time twice."""
    with suppress(ValueError):
        day = date.fromisoformat(str(value).strip())
        return checked_moment(f"{day}T00:00:00", name, zone), checked_moment(
            f"{day}T23:59:59.999999", name, zone
        )
    moment = checked_moment(value, name, zone)
    return moment, moment


def checked_item(namespace: tuple[str, ...], key: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InvalidInput('A value in the store must be a dict, such as {"content": "Prefers email"}.')
    try:
        plain = clean_json(json.loads(json.dumps(dict(value), allow_nan=False)))
    except (TypeError, ValueError):
        raise InvalidInput(
            "A value in the store must be plain JSON. Convert dates and objects first."
        ) from None
    checked_text("\n".join(value_lines(plain)) or "{}", "value", limits.STATE)
    parts = [checked_id(part, "part of a namespace") for part in namespace]
    return {"namespace": parts, "key": checked_id(key, "key"), "value": plain}

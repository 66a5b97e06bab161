"""Where outside text is made safe to store: typed messages, ids and files."""

import logging
import re
import sys
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any

from keepwell import limits
from keepwell.errors import InvalidInput, TooLarge

log = logging.getLogger(__name__)

# PostgreSQL refuses NUL, and no encoding can hold a lone surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# With rarer ones on offer, a detector takes English with curly quotes for Czech or Maltese.
_ENCODINGS = (
    *(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)),
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("iso8859-2", "iso8859-15", "koi8-r", "euc-jp", "gb18030", "big5"),
)
_UNSURE = 0.2
# A terminal's control codes, and a NUL on its own, say nothing of the encoding.
_NOISE = re.compile(rb"(?s)[\a\b\x1a\x1b]|\0(?<!\0...\0)(?!...\0)")


def clean(text: str) -> str:
    """Drop NULs and replace lone surrogates."""
    return _UNSTORABLE.sub(lambda found: "" if found[0] == "\x00" else "\ufffd", text)


def clean_json(value: Any) -> Any:
    """`clean` for every string in nested lists and dicts."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {clean_json(key): clean_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_json(item) for item in value]
    return value


def clipped(value: Any, levels: int) -> Any:
    """Nested lists and dicts, with None for each that is more than `levels` deep."""
    if not isinstance(value, dict | list):
        return value
    if not levels:
        return None
    if isinstance(value, dict):
        return {key: clipped(item, levels - 1) for key, item in value.items()}
    return [clipped(item, levels - 1) for item in value]


def checked_text(value: object, what: str, limit: int = limits.MESSAGE) -> str:
    """Non-empty, storable text from a string or a list of text content blocks."""
    if isinstance(value, list):
        value = "\n".join(_block_text(block, what) for block in value)
    if not isinstance(value, str):
        raise InvalidInput(f"The {what} must be text, not {type(value).__name__}. Pass a string.")
    if len(value) > limit:
        raise TooLarge(f"The {what} has {len(value):,} characters; the limit is {limit:,}. Shorten it.")
    text = clean(value)
    if not text.strip():
        raise InvalidInput(f"The {what} is empty. Give it some text.")
    return text


def _block_text(block: object, what: str) -> str:
    if isinstance(block, dict) and block.get("type") == "text":
        block = block.get("text")
    if not isinstance(block, str):
        raise InvalidInput(f"The {what} holds a content block that is not text. Send text only.")
    return block


def checked_id(value: object, what: str) -> str:
    """An id is compared exactly, so one that cleaning would change is refused instead."""
    if not isinstance(value, str) or not value:
        raise InvalidInput(f"The {what} must be non-empty text.")
    if len(value) > limits.IDENTIFIER:
        raise InvalidInput(f"The {what} is over {limits.IDENTIFIER} characters. Use a shorter one.")
    if _UNSTORABLE.search(value):
        raise InvalidInput(f"The {what} holds a NUL or a lone surrogate. Remove it.")
    return value


def encoding_of(data: bytes, name: str, warn: Callable[[str], object] = log.warning) -> str:
    import chardet

    # As it is, text could pass for a binary file: by its noise, or since "BMW" starts like a bitmap.
    sample = _NOISE.sub(b" ", data[:1].swapcase() + data[1:])
    guess = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=sys.maxsize)
    if not guess["encoding"]:
        raise InvalidInput(f"Cannot read {name}: it is not text in a known encoding. Save it as UTF-8.")
    if data and guess["confidence"] < _UNSURE:
        fix = "If letters are wrong, save it as UTF-8."
        warn(f"{name} is read as {guess['encoding']}, which is a guess. {fix}")
    return guess["encoding"]


def decode(
    data: bytes, name: str, encoding: str | None = None, warn: Callable[[str], object] = log.warning
) -> str:
    """A file's text, with line endings as newlines. Unless it is given, the encoding is detected."""
    try:
        # A detected encoding fits all but a last character that was cut short.
        text = data.decode(encoding) if encoding else data.decode(encoding_of(data, name, warn), "replace")
    except LookupError:
        raise InvalidInput(f"There is no encoding {encoding!r}. Name one such as utf-8 or cp1251.") from None
    except UnicodeError:
        raise InvalidInput(f"Cannot read {name}: it is not text in {encoding}. Save it as UTF-8.") from None
    return clean(text).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit_mb: int, encoding: str | None = None) -> str:
    """Read and decode a file that a person saved."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mb * 2**20 + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit_mb * 2**20:
        raise TooLarge(f"Cannot read {path}: it is over the limit of {limit_mb} MB. Split it.")
    return decode(data, str(path), encoding)


def checked_moment(value: object, what: str, zone: tzinfo) -> datetime:
    """A time from a datetime, a date or ISO text. One that names no zone is in `zone`."""
    try:
        moment = datetime.fromisoformat(value.strip() if isinstance(value, str) else value.isoformat())  # type: ignore[attr-defined]
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise InvalidInput(f"The {what} is not a time. Write it as 2031-03-25 or 2031-03-25T09:30.") from None


def checked_count(value: object, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < 2**31:
        raise InvalidInput(f"The {what} must be a whole number from 0.")
    return value

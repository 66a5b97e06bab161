"""The values that `assistant.docs` returns, apart from passages."""

from dataclasses import dataclass, field
from datetime import datetime

from keepwell.records import Passage


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    source: str
    title: str
    # Empty when everyone may read it.
    groups: list[str]
    passages: int
    added_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class AddReport:
    """What became of each file, by its path."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # These three give one line for each path, with the cause.
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)


def citation(passage: Passage) -> str:
    """Such as "Leave policy > Sick leave (/handbook/leave.pdf, page 3)"."""
    heading = f"{passage.title} > {passage.section}" if passage.section else passage.title
    return f"{heading} ({passage.source}{f', page {passage.page}' if passage.page else ''})"

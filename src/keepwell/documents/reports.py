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
    id: str = ""
    # Its path inside the folder that was added, or an upload's name.
    location: str = ""
    url: str | None = None
    uploaded: bool = False
    # What could not be read in it.
    warnings: list[str] = field(default_factory=list)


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
    """Such as "Leave policy > Sick leave (hr/leave.pdf, page 3)"."""
    heading = f"{passage.title} > {passage.section}" if passage.section else passage.title
    page = f", page {passage.page}" if passage.page else ""
    return f"{heading} ({passage.url or passage.location}{page})"

"""Rows as typed values, so that mypy checks each field that is read."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar

from sqlalchemy import ColumnElement, Connection, Executable, Select, Table, select

from keepwell import pacing
from keepwell.records import ActionStatus
from keepwell.text import checked_count

Query = Select[*tuple[Any, ...]]
R = TypeVar("R", bound=NamedTuple)


def select_rows(kind: type[NamedTuple], table: Table, **joined: ColumnElement[Any]) -> Query:
    """Selects the fields of `kind`. Those that `table` lacks are given as keywords."""
    return select(*(joined[name] if name in joined else table.c[name] for name in kind._fields))


def fetch(
    connection: Connection, kind: type[R], query: Executable, values: Mapping[str, Any] | None = None
) -> list[R]:
    pacing.give_way()
    return [kind._make(row) for row in connection.execute(query, values)]


def fetch_one(
    connection: Connection, kind: type[R], query: Executable, values: Mapping[str, Any] | None = None
) -> R | None:
    row = connection.execute(query, values).first()
    return None if row is None else kind._make(row)


def paged(query: Query, limit: int | None, offset: int) -> Query:
    query = query.offset(checked_count(offset, "offset"))
    return query if limit is None else query.limit(checked_count(limit, "limit"))


class ThreadRow(NamedTuple):
    key: str
    user_id: str
    id: str
    private: bool
    length: int
    created_at: datetime
    updated_at: datetime
    lease_token: int
    lease_until: datetime | None
    external: bool = False


class MessageRow(NamedTuple):
    number: int
    thread_key: str
    thread: str
    user_id: str
    position: int
    role: Literal["user", "assistant"]
    name: str | None
    text: str
    at: datetime
    extract_day: str | None
    details: dict[str, Any] | None
    hidden: list[list[int]] | None
    withheld: list[list[int]] | None
    guarded: str | None

    @property
    def text_for_models(self) -> str:
        """Less what a guard middleware hid. Empty if it kept the whole message from the model."""
        return self.text if self.guarded is None else self.guarded


class MemoryRow(NamedTuple):
    number: int
    id: str
    user_id: str
    lineage: str
    slot: str | None
    text: str
    key: str | None
    pinned: bool
    source_kind: Literal["thread", "extraction", "import", "api", "store"]
    source_thread: str | None
    source_position: int | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    replaced_at: datetime | None
    item: dict[str, Any] | None
    said_at: datetime
    held_from: datetime
    marker: bool


class Need(TypedDict):
    """What one rule asks of an action. An approver is `user:ID` or `group:NAME`."""

    approvers: list[str]
    count: int
    notify: list[str]


class Approval(TypedDict):
    user_id: str
    # The places of the needs that it counts towards.
    meets: list[int]


class ActionRow(NamedTuple):
    id: str
    user_id: str
    thread_key: str
    thread: str
    position: int
    message_id: str
    call_id: str
    tool: str
    args: dict[str, Any]
    status: ActionStatus
    dry_run: bool
    created_at: datetime
    expires_at: datetime
    held_because: str | None = None
    proposed_args: dict[str, Any] | None = None
    lease_token: int | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None
    result: str | None = None
    finished_at: datetime | None = None
    resolved_by: str | None = None
    external: bool = False
    alive_until: datetime | None = None
    revision: int = 0
    edited_by: str | None = None
    needs: list[Need] | None = None
    approvals: list[Approval] | None = None
    context: dict[str, Any] | None = None
    note: str | None = None
    notify: dict[str, list[str]] | None = None
    submitted_at: datetime | None = None
    unreported: bool = False
    args_schema: dict[str, Any] | None = None


class ForgettingRow(NamedTuple):
    id: str
    user_id: str
    facts: list[str]
    request: dict[str, Any] | None
    failures: int

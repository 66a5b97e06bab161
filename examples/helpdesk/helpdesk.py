"""The HR helpdesk's tools. None takes an employee, so the model cannot ask about anyone else."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

from langchain.tools import ToolRuntime
from pydantic import Field

from keepwell import Context, Person, ToolError, idempotency_key, read_only

HERE = Path(__file__).parent


@read_only
def leave_balance(runtime: ToolRuntime[Context]) -> str:
    """How many days of annual leave the user has left. Not for the rules on leave, nor for other people."""
    employee = runtime.context.user_id
    with hr_database() as db:
        return f"The signed-in employee, {employee}, has {days_left(db, employee)} days of annual leave left."


def request_leave(
    first_day: Annotated[date, Field(description="As YYYY-MM-DD.")],
    days: Annotated[int, Field(ge=1, le=60, description="How many working days.")],
    runtime: ToolRuntime[Context],
) -> str:
    """Book annual leave for the user. Use it only when they ask for time off."""
    employee = runtime.context.user_id
    if first_day < datetime.now(runtime.context.timezone).date():
        raise ToolError(f"Nothing was booked: {first_day} is in the past. Ask for the date again.")
    with hr_database() as db:
        left = days_left(db, employee)
        if days > left:
            raise ToolError(f"Nothing was booked: only {left} days are left. Offer a shorter leave.")
        row = (idempotency_key(), employee, first_day.isoformat(), days)
        db.execute("INSERT INTO leave_requests VALUES (?, ?, ?, ?)", row)
    return f"Booked {days} days from {first_day}. {left - days} days are left."


def claim_expense(
    amount: Annotated[float, Field(gt=0, description="In euros.")],
    purpose: Annotated[str, Field(min_length=1, max_length=200, description="What it paid for.")],
    runtime: ToolRuntime[Context],
) -> str:
    """Pay the user back for something that they bought for work. Use it only when they ask to claim it."""
    with hr_database() as db:
        row = (idempotency_key(), runtime.context.user_id, amount, purpose)
        db.execute("INSERT INTO expenses VALUES (?, ?, ?, ?)", row)
    return f"{amount:.2f} euros will be paid with the next salary."


def employee_context(person: Person) -> dict[str, str | None]:
    """The context hook. The rule for leave reads `manager` from it."""
    with hr_database() as db:
        row = db.execute("SELECT manager FROM managers WHERE employee = ?", (person.id,)).fetchone()
    return {"manager": row[0] if row else None}


def days_left(db: sqlite3.Connection, employee: str) -> int:
    taken = "SELECT coalesce(sum(days), 0) FROM leave_requests WHERE employee = :id"
    row = db.execute(
        f"SELECT allowance - ({taken}) FROM employees WHERE id = :id", {"id": employee}
    ).fetchone()
    if row is None:
        raise ToolError("HR has no record of this user. Tell them to contact HR.")
    return int(row[0])


@contextmanager
def hr_database() -> Iterator[sqlite3.Connection]:
    """One transaction, which holds the write lock so that two requests cannot spend the same days."""
    with closing(sqlite3.connect(os.environ.get("HR_DATABASE") or HERE / "hr.db")) as db, db:
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.executescript(f"BEGIN IMMEDIATE; {(HERE / 'hr.sql').read_text(encoding='utf-8')} COMMIT;")
        db.execute("BEGIN IMMEDIATE")
        yield db

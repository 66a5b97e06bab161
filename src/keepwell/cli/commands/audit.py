"""`keepwell audit`."""

import csv
import io
import json
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from keepwell.cli.common import Options, as_json, one_line_json, plain, table, warn
from keepwell.errors import InvalidInput
from keepwell.records import AuditEntry

_COLUMNS = ("number", "at", "event", "actor", "subject", "target", "service", "tool", "status")


def audit(
    options: Options,
    of: Annotated[str | None, typer.Option(help="Only what this user did, or what concerned them.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action's entries.")] = None,
    event: Annotated[str | None, typer.Option(help="Only this event, such as approved.")] = None,
    since: Annotated[datetime | None, typer.Option(help="From this local time on.")] = None,
    format: Annotated[Literal["table", "jsonl", "csv"], typer.Option(help="How to write it.")] = "table",
    output: Annotated[Path | None, typer.Option(help="A new file to write. Default: print it")] = None,
) -> None:
    """List or export the audit log, oldest first: who did what, and when."""
    from keepwell.api.admin import open_admin

    if options.json and format != "table":
        raise InvalidInput("Give either --json or --format.")
    with open_admin(options.settings()) as admin:
        entries = admin.audit(user=of, action=action, event=event, since=since and since.astimezone())
    write = {"table": _table, "jsonl": _json_lines, "csv": _csv}[format]
    text = f"{as_json(entries)}\n" if options.json else write(entries)
    if output is None:
        print(text, end="")
        return
    try:
        output.touch(mode=0o600, exist_ok=False)
        # Excel reads a CSV file as UTF-8 only if it has the mark.
        output.write_text(text, encoding="utf-8-sig" if format == "csv" else "utf-8")
    except OSError as error:
        raise InvalidInput(f"Cannot write {output}: {error.strerror}. Name a new file.") from None
    warn(f"Wrote {len(entries):,} entries to {output}.")


def _table(entries: list[AuditEntry]) -> str:
    rows = [(*(getattr(it, name) for name in _COLUMNS), *_details(it)) for it in entries]
    return table((*_COLUMNS, "arguments", "reason"), rows, "No entries.") + "\n"


def _json_lines(entries: list[AuditEntry]) -> str:
    from pydantic_core import to_jsonable_python

    # ASCII, since some readers take U+2028 for the end of a line.
    return "".join(f"{json.dumps(to_jsonable_python(entry))}\n" for entry in entries)


def _csv(entries: list[AuditEntry]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow((*_COLUMNS, "arguments", "reason"))
    for entry in entries:
        cells = (*(getattr(entry, name) for name in _COLUMNS), *_details(entry))
        writer.writerow(map(_as_text, cells))
    return text.getvalue()


def _details(entry: AuditEntry) -> tuple[str | None, str | None]:
    return (one_line_json(entry.details["args"]), entry.details["reason"]) if entry.details else (None, None)


def _as_text(value: object) -> str:
    """A spreadsheet runs a cell that begins with one of these signs as a formula."""
    text = value.isoformat() if isinstance(value, datetime) else "" if value is None else plain(value)
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text

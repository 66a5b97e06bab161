"""`keepwell db`, `usage` and `doctor`: for whoever runs it."""

import sys
from collections import Counter
from contextlib import AbstractContextManager, closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keepwell.cli.common import Options, confirm, print_json, say, table
from keepwell.errors import ConfigError, InvalidInput

if TYPE_CHECKING:
    from keepwell.api.admin import Admin
    from keepwell.settings import Settings


def backup(
    options: Options,
    to: Annotated[Path, typer.Argument(help="A new folder, or a new file such as monday.db.")],
) -> None:
    """Take a consistent copy of a SQLite home, even while it is in use."""
    settings = options.settings()
    if settings.database:
        raise ConfigError("This assistant keeps its data in PostgreSQL. Back that up with pg_dump.")
    with _existing_home(settings) as admin:
        file = admin.backup(to)
    options.show({"file": file}, f"Backed up to {file}. `keepwell db restore` puts it back.")


def log(
    options: Options, to: Annotated[Path, typer.Argument(help="A new file, or an earlier export.")]
) -> None:
    """Export the deletion log, which a restore repeats. It holds no text and no user's id."""
    with _existing_database(options.settings()) as admin:
        count = admin.export_log(to)
    options.show({"file": to, "entries": count}, f"{to} holds the log's {count:,} entries.")


def restore(
    options: Options,
    folder: Annotated[
        Path | None, typer.Argument(help="The backup. On PostgreSQL, run pg_restore first and name none.")
    ] = None,
    logs: Annotated[
        list[Path] | None, typer.Option("--log", help="A copy or an export of the deletion log. Repeatable.")
    ] = None,
    up_to_date: Annotated[
        bool, typer.Option("--up-to-date", help="Nothing ran after --log was written: keep pending actions.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Put a backup in place, then repeat every forget, erasure, revocation and decision made since."""
    from keepwell.storage import restoring
    from keepwell.storage.database import Database

    settings = options.settings()
    if settings.database:
        if folder:
            raise InvalidInput("On PostgreSQL, load the dump with pg_restore, then run this with no folder.")
        url = settings.database.get_secret_value()
        confirm(f"Repeat the deletion log on {restoring.require_loaded(url)}?", yes)
        db = Database(settings.home, url, settings.deletion_log)
        with closing(db), db.exclusive(), db.write() as connection:
            entries = restoring.mark(connection, db.deletion_log, logs or [], up_to_date)
    elif folder:
        confirm(f"Replace all that is in {settings.home} with {folder}?", yes)
        entries = restoring.put_in_place(folder, settings.home, settings.deletion_log, logs or [], up_to_date)
    else:
        raise InvalidInput("Name the backup: keepwell db restore FOLDER")
    with options.open() as assistant:
        held = {action.id: action.status for action in assistant.admin.actions()}
    # An erasure logs its threads too, in an entry with no fingerprints.
    kinds = Counter(entry.kind for entry in entries if entry.ids.get("fingerprints") != [])
    last = {entry.ids["action"]: entry.ids["status"] for entry in entries if entry.kind == "action"}
    repeated = {
        "forgets": kinds["forget"],
        "thread_deletions": kinds["threads"],
        "erasures": kinds["erase"],
        "revocations": kinds["tokens"],
        "actions": len(last.keys() & held.keys()),
    }
    unknown = [id for id, status in held.items() if status == "unknown"]
    lost = [id for id, status in last.items() if id not in held and status in ("running", "done", "unknown")]
    counts = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in repeated.items())
    lines = [f"Restored. Repeated from the log: {counts}."]
    if unknown:
        lines.append(f"Check and resolve these actions, whose outcome is unknown: {', '.join(unknown)}.")
    if lost:
        lines.append(f"These actions ran after the backup, and are not in the database: {', '.join(lost)}.")
    result = {"complete": not kinds["gap"], "repeated": repeated, "unknown": unknown, "lost": lost}
    options.show(result, "\n".join(lines))


def copy(
    options: Options,
    to: Annotated[
        str | None, typer.Argument(help="A postgresql:// URL. Default: the setting database.")
    ] = None,
) -> None:
    """Copy a SQLite home, whole, into an empty PostgreSQL database."""
    settings = options.settings()
    url = to or (settings.database and settings.database.get_secret_value())
    if not url:
        raise ConfigError("Name the PostgreSQL database: keepwell db copy postgresql://user@host/name")
    with _existing_home(settings) as admin:
        counts = admin.copy(url)
    copied = table(("table", "rows"), [row for row in counts.items() if row[1]], "Nothing to copy.")
    advice = "Now set database to that URL and delete the old home, which no forget reaches any more."
    options.show(counts, f"{copied}\n{advice}")


def purge(options: Options) -> None:
    """Rebuild the database so that no deleted text is left in its files. Other writes wait meanwhile."""
    with _existing_database(options.settings()) as admin:
        waiting = admin.purge()
    options.show({"deletions": waiting}, f"Purged. Deletions that were waiting for it: {waiting:,}.")


def _existing_database(settings: "Settings") -> AbstractContextManager["Admin"]:
    from keepwell.api.admin import open_admin
    from keepwell.storage.restoring import require_loaded

    if not settings.database:
        return _existing_home(settings)
    require_loaded(settings.database.get_secret_value())
    return open_admin(settings)


def _existing_home(settings: "Settings") -> AbstractContextManager["Admin"]:
    from keepwell.api.admin import open_admin
    from keepwell.storage.database import FILE_NAME

    if not (settings.home.expanduser() / FILE_NAME).exists():
        raise ConfigError(f"There is no Keepwell database in {settings.home}. Name the folder with --home.")
    return open_admin(settings.model_copy(update={"database": None}))


def reindex(options: Options) -> None:
    """Embed everything again, after a change of embedder. It resumes if interrupted."""

    def progress(done: int, total: int) -> None:
        print(f"{done:,} of {total:,}", file=sys.stderr, end="\r" if sys.stderr.isatty() else "\n")

    with options.open() as assistant:
        count = assistant.reindex(progress)
    options.show({"reindexed": count}, f"Reindexed {count:,} texts.")


def usage(
    options: Options,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="From this UTC day on.")
    ] = None,
) -> None:
    """Show the tokens that each user has spent."""
    with options.open() as assistant:
        spent = assistant.admin.usage(since)
    rows = [(each.input_tokens, each.output_tokens, each.model_calls, user) for user, each in spent.items()]
    headings = ("input tokens", "output tokens", "model calls", "user")
    options.show(spent, table(headings, rows, "Nothing has been spent."))


def doctor(options: Options) -> None:
    """Check the config, database, embedder, model, tools, mail server and MCP servers. Sends no mail."""
    from keepwell.cli.doctor import examine

    findings = []
    for finding in examine(options):
        findings.append(finding)
        if not options.json:
            say(f"{'ok' if finding.ok else 'FAILED':<7}{finding.check}: {finding.detail}")
    if options.json:
        print_json(findings)
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1 if findings[0].ok else 2)

"""`keepwell db`, `usage` and `doctor`: for whoever runs it."""

import sys
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keepwell.cli.common import Options, print_json, say, table
from keepwell.errors import ConfigError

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
    options.show(
        {"file": file}, f"Backed up to {file}. Any folder that holds it as keepwell.db works as a home."
    )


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
    advice = "Now set database to that URL and delete the old home: it could approve the same actions again."
    options.show(counts, f"{copied}\n{advice}")


def purge(options: Options) -> None:
    """Rebuild the database so that no deleted text is left in its files. Other writes wait meanwhile."""
    from keepwell.api.admin import open_admin

    settings = options.settings()
    with open_admin(settings) if settings.database else _existing_home(settings) as admin:
        waiting = admin.purge()
    options.show({"deletions": waiting}, f"Purged. Deletions that were waiting for it: {waiting:,}.")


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

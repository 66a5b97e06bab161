"""`keepwell docs`: the documents that the assistant answers from."""

from collections import Counter
from dataclasses import fields
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from keepwell.cli.common import Options, print_json, say, table, warn
from keepwell.cli.progress import progress_bar
from keepwell.documents.reports import AddReport, Document, citation
from keepwell.errors import InvalidInput

_SKIPPED_SHOWN = 10


def add(
    options: Options,
    paths: Annotated[list[Path], typer.Argument(help="Files and folders.", readable=False)],
    groups: Annotated[
        list[str] | None, typer.Option("--group", help="Only this group may read them. Repeat it for more.")
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Lift the groups given to these paths.")] = False,
) -> None:
    """Add files and folders, or bring them up to date. Exits 1 if a file failed."""
    if groups and public:
        raise InvalidInput("--group and --public contradict each other. Give one of them.")
    report = AddReport()
    with options.open() as assistant, progress_bar("Adding", "files") as show_progress:
        for path in paths:
            try:
                _merge(
                    report,
                    assistant.docs.add(
                        path, groups or (), lambda done, total, _: show_progress(done, total), public=public
                    ),
                )
            except InvalidInput as error:
                report.failed[str(path)] = str(error)
        documents = assistant.docs.list()
    if options.json:
        print_json(report)
    else:
        _print_report(report, documents)
    if report.failed:
        raise typer.Exit(1)


def _merge(total: AddReport, report: AddReport) -> None:
    for field in fields(report):
        into = getattr(total, field.name)
        (into.update if isinstance(into, dict) else into.extend)(getattr(report, field.name))


def _print_report(report: AddReport, documents: list[Document]) -> None:
    for path, cause in list(report.skipped.items())[:_SKIPPED_SHOWN]:
        warn(f"Skipped {path}: {cause}")
    for path, warning in report.warnings.items():
        warn(f"Note on {path}: {warning}")
    for failure in report.failed.values():
        warn(failure)
    outcomes = ("added", "changed", "unchanged", "removed", "skipped", "failed")
    counts = [f"{len(getattr(report, name))} {name}" for name in outcomes if getattr(report, name)]
    say(f"Documents: {', '.join(counts) or 'none found'}.")
    touched = {*report.added, *report.changed, *report.unchanged}
    limited = Counter(", ".join(each.groups) for each in documents if each.groups and each.source in touched)
    for groups, count in limited.items():
        say(f"{count} limited to: {groups}")


def search(
    options: Options,
    query: Annotated[str, typer.Argument(help="A question or some keywords.")],
    limit: Annotated[int, typer.Option(min=1, help="The most passages to show.")] = 5,
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", help="Search as a member of this group. Repeat it for more."),
    ] = None,
) -> None:
    """Show the passages that the assistant would get for a question."""
    with options.open() as assistant:
        found = assistant.docs.search(query, limit, groups or ())
        is_empty = not found and not assistant.docs.list()
    blocks = (f"[{at}] {citation(each)}\n{indent(each.text, '    ')}" for at, each in enumerate(found, 1))
    options.show(found, _no_documents(options) if is_empty else "\n\n".join(blocks) or "No match.")


def list_documents(options: Options) -> None:
    """List every document, with the groups that may read it."""
    with options.open() as assistant:
        documents = assistant.docs.list()
    rows = ((each.passages, ",".join(each.groups) or "(all)", each.source, each.title) for each in documents)
    options.show(documents, table(("passages", "groups", "source", "title"), rows, _no_documents(options)))


def _no_documents(options: Options) -> str:
    return f"No documents yet. Add some with: {options.command_line('docs', 'add', 'FOLDER')}"


def remove(
    options: Options,
    path: Annotated[Path, typer.Argument(help="A file or folder that was added.", readable=False)],
) -> None:
    """Stop searching a file, or everything in a folder. The files themselves stay."""
    with options.open() as assistant:
        removed = assistant.docs.remove(path)
    options.show({"removed": removed}, f"Documents: {len(removed)} removed.")

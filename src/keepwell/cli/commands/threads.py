"""`keepwell threads`, and `export` and `erase`, which cover all that is held on a user."""

from pathlib import Path
from typing import Annotated

import typer

from keepwell.cli.commands.forgetting import known_user
from keepwell.cli.common import Encoding, Options, confirm, local_time, one_line_json, print_json, table, warn
from keepwell.cli.progress import progress_bar

ThreadId = Annotated[str, typer.Argument(help="The thread's id.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def list_threads(options: Options) -> None:
    """List threads, the most recently used first."""
    with options.open_user() as user:
        threads = user.threads.list()
    rows = [(it.id, it.updated_at, it.length, "(private) " * it.private + it.title) for it in threads]
    options.show(
        threads,
        table(("id", "last used", "messages", "title"), rows, "No threads yet. Begin one: keepwell chat"),
    )


def show(options: Options, thread: ThreadId) -> None:
    """Print a thread's transcript, with each message's position."""
    with options.open_user() as user:
        messages = user.threads.messages(thread)
    lines = []
    for message in messages:
        # Indented, so that no message can pass for another's heading.
        text = message.text.replace("\n", "\n  ")
        lines.append(
            f"{message.position}. {message.name or message.role}, {local_time(message.at)}\n  {text}"
        )
        lines += [*(f"  [{call.name} {one_line_json(call.args)}]" for call in message.tool_calls), ""]
    options.show(messages, "\n".join(lines))


def search(
    options: Options,
    query: Annotated[str, typer.Argument(help="What to find. Names and dates help.")],
    limit: Annotated[int, typer.Option(min=1, help="How many messages.")] = 5,
) -> None:
    """Find messages in past conversations."""
    with options.open_user() as user:
        hits = user.threads.search(query, limit)
    rows = [(hit.thread, hit.position, hit.at, f"{hit.name or hit.role}: {hit.text}") for hit in hits]
    options.show(hits, table(("thread", "position", "at", "message"), rows, "No messages match."))


def import_threads(
    options: Options,
    file: Annotated[
        Path,
        typer.Argument(
            help="An export of ChatGPT, Claude, Open WebUI or Keepwell, zipped or not; "
            "or JSON or JSON Lines of {role, content, name, at}."
        ),
    ],
    thread: Annotated[
        str | None, typer.Option(help="The thread to make or add to. Default: a new one.")
    ] = None,
    encoding: Encoding = None,
    restore_forgotten: Annotated[
        bool, typer.Option("--restore-forgotten", help="Also bring back threads that were deleted here.")
    ] = False,
) -> None:
    """Import past conversations. A second import adds only what is new."""
    from keepwell.imports.files import Export, opened
    from keepwell.imports.threads import DELETED, ThreadImport

    with opened(file) as source, options.open() as assistant:
        job = ThreadImport(assistant, assistant.user(options.user), Export(source, str(file), encoding))
        with progress_bar("Importing", "conversations") as show_progress:
            for done in job.run(thread, restore_forgotten):
                show_progress(done, job.total)
        report = job.report
        lines = [f"Imported {report.messages:,} messages in {len(report.threads):,} threads."]
        if len(report.threads) == 1:
            (made,) = report.threads
            lines = [f"Imported into the thread {made.id}, which now has {made.length} messages."]
        skipped = [f"Skipped {what}: {count:,}" for what, count in report.skipped.most_common()]
        options.show(report.threads, "\n".join(lines + skipped))
        for line in skipped if options.json else []:
            warn(line)
        if report.skipped[DELETED]:
            warn("To bring back those that you deleted, add --restore-forgotten.")
        with progress_bar("Indexing", "messages indexed") as show_progress:
            job.index(show_progress)
        if job.has_memories:
            command = options.command_line("memory", "import", str(file))
            warn(f"It holds saved memories too. For those: {command}")


def delete(options: Options, thread: ThreadId) -> None:
    """Delete a thread from every place. Memories saved in it stay."""
    with options.open_user() as user:
        options.show_receipt(user.threads.delete(thread))


def export(options: Options) -> None:
    """Print all that is held on a user, as JSON."""
    with known_user(options) as user:
        print_json(user.export())


def erase(options: Options, yes: Yes = False) -> None:
    """Erase all that is held on a user."""
    with known_user(options) as user:
        confirm(f"Erase every memory, thread and action of {user.id!r}?", yes)
        options.show_receipt(user.erase())

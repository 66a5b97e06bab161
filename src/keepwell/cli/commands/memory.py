"""`keepwell memory`: read, correct, move and forget what is remembered."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keepwell.cli.common import Encoding, Options, as_json, confirm, say, table, warn
from keepwell.cli.progress import progress_bar
from keepwell.errors import InvalidInput, NotFound
from keepwell.records import Memory

if TYPE_CHECKING:
    from keepwell.api.user import User

Name = Annotated[str, typer.Argument(metavar="ID_OR_KEY", help="A memory's id, or its key.")]


def list_memories(
    options: Options,
    limit: Annotated[int | None, typer.Option(min=1, help="Show at most this many. Default: all")] = None,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many first.")] = 0,
) -> None:
    """List the current memories, oldest first."""
    with options.open_user() as user:
        memories = user.memory.list(limit=limit, offset=offset)
    _print(options, memories, f"No memories. Add one: {options.command_line('memory', 'add', 'TEXT')}")


def add(
    options: Options,
    text: Annotated[list[str], typer.Argument(help="The fact, or the key's value.")],
    key: Annotated[str | None, typer.Option(help="Keep it as the one current value of this key.")] = None,
    pinned: Annotated[
        bool | None,
        typer.Option(
            "--pin/--no-pin", help="Always give it to the model. Default: if keyed, or about safety"
        ),
    ] = None,
    replaces: Annotated[str | None, typer.Option(help="The id of the memory that it supersedes.")] = None,
    expires: Annotated[str | None, typer.Option(help="Its last day or moment, such as 2031-04-30.")] = None,
) -> None:
    """Save a memory. Exits 1 if the policy refuses it."""
    with options.open_user() as user:
        memory = user.memory.save(" ".join(text), key=key, pinned=pinned, replaces=replaces, expires=expires)
    options.show(memory, f"Saved{' and pinned' if memory.pinned else ''} [{memory.id}]: {_with_key(memory)}")


def search(
    options: Options,
    query: Annotated[list[str], typer.Argument(help="What to look for.")],
    limit: Annotated[int, typer.Option(min=1, help="Show this many.")] = 5,
    at: Annotated[str | None, typer.Option(help="Search those that held then, such as 2023-01-01.")] = None,
) -> None:
    """Show the memories nearest to a query, best first."""
    with options.open_user() as user:
        _print(options, user.memory.search(" ".join(query), limit=limit, at=at), "No memories.")


def recall(options: Options, message: Annotated[list[str], typer.Argument(help="A user's message.")]) -> None:
    """Show the memories and earlier sentences that the model would be given for a message."""
    with options.open_user() as user:
        found = user.memory.recall(" ".join(message))
    options.show({"memories": found.memories, "mentions": found.mentions}, str(found) or "Nothing.")


def forget(
    options: Options,
    name: Annotated[
        list[str],
        typer.Argument(metavar="ID_OR_KEY", help="An id, a key, or words that only one memory has."),
    ],
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what would go, and remove nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask when it was named by words.")] = False,
) -> None:
    """Forget a memory everywhere: its history, and each sentence that states it in past conversations."""
    with options.open_user() as user:
        try:
            receipt = user.memory.forget(" ".join(name), preview=preview)
        except NotFound:
            memory = _only_memory_with(" ".join(name), user, options)
            confirm(f"Forget {_with_key(memory)!r}?", yes or preview)
            receipt = user.memory.forget(memory.id, preview=preview)
    options.show_receipt(receipt)


def _only_memory_with(phrase: str, user: "User", options: Options) -> Memory:
    from keepwell.language.text import terms

    wanted = set(terms(phrase))
    found = [memory for memory in user.memory.list() if wanted and wanted <= set(terms(_with_key(memory)))]
    if len(found) == 1:
        return found[0]
    listing = options.command_line("memory", "list")
    if found:
        raise InvalidInput(f"{len(found)} memories have those words. Give the id of one, from: {listing}")
    raise NotFound(f"No memory has that id, that key or those words. See them all: {listing}")


def history(options: Options, name: Name) -> None:
    """Show what a memory superseded, newest first."""
    with options.open_user() as user:
        earlier = user.memory.history(name)
    rows = [(it.id, it.created_at, it.replaced_at, it.source.kind, _with_key(it)) for it in earlier]
    headings = ("id", "saved", "replaced", "source", "text")
    options.show(earlier, table(headings, rows, "It has superseded nothing."))


def export(
    options: Options,
    file: Annotated[Path | None, typer.Argument(help="Where to write. Default: standard output")] = None,
) -> None:
    """Write every memory as JSON, with its history, dates and source."""
    if file and file.suffix.lower() in (".csv", ".tsv", ".md", ".jsonl", ".xlsx"):
        raise InvalidInput(f"An export is JSON, since only that loses nothing. Name it {file.stem}.json.")
    with options.open_user() as user:
        records = user.memory.export()
    if file is None or str(file) == "-":
        say(as_json(records))
        return
    _write_privately(file, as_json(records) + "\n")
    options.show({"exported": len(records), "file": file}, f"Exported {len(records):,} to {file}.")


def _write_privately(file: Path, text: str) -> None:
    """Readable by its owner alone, and never half written over an earlier export."""
    try:
        if file.exists() and not file.is_file():  # A pipe or a device must not be replaced.
            file.write_text(text, encoding="utf-8")
            return
        with tempfile.TemporaryDirectory(dir=file.resolve().parent) as folder:
            draft = Path(folder, "export")
            draft.touch(mode=0o600)
            draft.write_text(text, encoding="utf-8")
            draft.replace(file.resolve())
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}. Choose another path.") from None


def import_memories(
    options: Options,
    file: Annotated[
        Path,
        typer.Argument(
            help="JSON, JSON Lines, CSV, a Markdown list, or an export of ChatGPT, Claude or mem0; "
            "- for standard input.",
            readable=False,
        ),
    ],
    encoding: Encoding = None,
    restore_forgotten: Annotated[
        bool, typer.Option("--restore-forgotten", help="Also bring back what was forgotten since the export.")
    ] = False,
) -> None:
    """Add the memories in a file. Exits 1 if a row was refused; the others are still saved."""
    from keepwell.imports.files import Export, opened, spooled
    from keepwell.imports.memories import MemoryImport

    is_piped = str(file) == "-"
    with spooled(sys.stdin.buffer) if is_piped else opened(file) as source, options.open() as assistant:
        job = MemoryImport(assistant, Export(source, "the input" if is_piped else str(file), encoding))
        with progress_bar("Importing", "memories") as show_progress:
            for done in job.run(assistant.user(options.user), assistant.user, restore_forgotten):
                show_progress(done, job.total)
    saved, refused, skipped = job.report.saved, job.report.refused, job.report.skipped
    lines = {"refused": refused, "skipped": skipped}
    if not options.json:
        for name, each in lines.items():
            for line, reason in each:
                warn(f"{name.title()} line {line}: {reason}")
    listed = {name: [{"line": line, "reason": why} for line, why in each] for name, each in lines.items()}
    summary = f"Imported {saved.total():,}" + (f", refused {len(refused):,}." if refused else ".")
    by_user = {"users": saved} if saved.keys() - {options.user} else {}
    summary += "".join(f"\n  {user}: {count:,}" for user, count in by_user.get("users", {}).items())
    options.show({"saved": saved.total(), **listed, **by_user}, summary)
    if refused:
        raise typer.Exit(1)


def edit(
    options: Options,
    resume: Annotated[Path | None, typer.Option(help="The file that a failed edit left.")] = None,
) -> None:
    """Open the memories in $EDITOR and apply the difference. A deleted line is forgotten everywhere."""
    from keepwell.cli.editor import edit_memories

    edit_memories(options, resume)


def _print(options: Options, memories: list[Memory], empty: str) -> None:
    rows = [
        (it.id, it.updated_at, "yes" * it.pinned, it.expires_at, it.source.kind, _with_key(it))
        for it in memories
    ]
    options.show(memories, table(("id", "updated", "pinned", "expires", "source", "text"), rows, empty))


def _with_key(memory: Memory) -> str:
    return f"{memory.key}: {memory.text}" if memory.key else memory.text

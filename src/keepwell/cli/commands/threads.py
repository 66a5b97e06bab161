"""`keepwell threads`, and `export` and `erase`, which cover all that is held on a user."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keepwell.cli.common import Encoding, Options, confirm, local_time, one_line_json, print_json, table
from keepwell.errors import InvalidInput

if TYPE_CHECKING:
    from keepwell import User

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
    """Print a thread's transcript."""
    with options.open_user() as user:
        messages = user.threads.messages(thread)
    lines = []
    for message in messages:
        # Indented, so that no message can pass for another's heading.
        text = message.text.replace("\n", "\n  ")
        lines.append(f"{message.name or message.role}, {local_time(message.at)}\n  {text}")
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
        Path, typer.Argument(help="JSON or JSON Lines of {role, content, name, at}, or an export.")
    ],
    thread: Annotated[
        str | None, typer.Option(help="The thread to make or add to. Default: a new one.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Import past conversations."""
    from keepwell.threads.files import read_conversations

    conversations = read_conversations(file, encoding)
    if thread is not None and len(conversations) > 1:
        raise InvalidInput(f"{file} holds {len(conversations)} conversations. Leave out --thread.")
    with options.open_user() as user:
        new = conversations if thread is not None else _not_yet_held(user, conversations)
        loaded = [
            user.threads.load(each["messages"], thread or _name(each), private=each.get("private") is True)
            for each in new
        ]
    lines = [f"Imported into the thread {made.id}, which now has {made.length} messages." for made in loaded]
    if skipped := len(conversations) - len(new):
        lines.append(f"Skipped {skipped} whose thread already exists.")
    options.show(loaded, "\n".join(lines))


def _not_yet_held(user: "User", conversations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """So that a file can be imported again after an interruption."""
    from keepwell.threads.transcript import checked_lines

    threads = user.threads.list()
    ids = {each.id for each in threads}
    by_texts: dict[tuple[str, ...], list[datetime]] = {}
    if not all(map(_name, conversations)):
        for each in threads:
            if said := user.threads.messages(each.id):
                by_texts.setdefault(tuple(message.text for message in said), []).append(said[0].at)

    def is_held(conversation: dict[str, Any]) -> bool:
        if _name(conversation):
            return _name(conversation) in ids
        lines = checked_lines(conversation["messages"], user.timezone)
        starts = by_texts.get(tuple(line["text"] for line in lines), [])
        is_dated = conversation["messages"][0].get("at")
        return lines[0]["at"] in starts if is_dated else bool(starts)

    return [each for each in conversations if not is_held(each)]


def _name(conversation: dict[str, Any]) -> str | None:
    return None if conversation.get("id") is None else str(conversation["id"])


def delete(options: Options, thread: ThreadId) -> None:
    """Delete a thread from every place. Memories saved in it stay."""
    with options.open_user() as user:
        options.show_receipt(user.threads.delete(thread))


def export(options: Options) -> None:
    """Print all that is held on a user, as JSON."""
    with options.open_user() as user:
        print_json(user.export())


def erase(options: Options, yes: Yes = False) -> None:
    """Erase all that is held on a user."""
    with options.open_user() as user:
        confirm(f"Erase every memory, thread and action of {user.id!r}?", yes)
        options.show_receipt(user.erase())

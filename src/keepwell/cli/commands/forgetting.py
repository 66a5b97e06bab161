"""The three ways to forget (a memory, a topic, a message), and `keepwell threads why`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from keepwell.cli.common import Options, confirm, receipt_text, warn
from keepwell.errors import InvalidInput, NotFound
from keepwell.records import Memory, Receipt

if TYPE_CHECKING:
    from keepwell.api.user import User


class DepthName(StrEnum):
    memory = "memory"
    statements = "statements"
    derived = "derived"


_DEPTHS = "memory: leave conversations. derived: also all that a model wrote while it could see it."
Preview = Annotated[bool, typer.Option("--preview", help="Show what would go, and remove nothing.")]
Depth = Annotated[DepthName, typer.Option(help=_DEPTHS)]
Keep = Annotated[
    list[str] | None, typer.Option(help="The id of an item of the preview to spare. Repeatable.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def forget_memory(
    options: Options,
    name: Annotated[
        list[str],
        typer.Argument(metavar="ID_OR_KEY", help="An id, a key, or words that only one memory has."),
    ],
    preview: Preview = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask when it was named by words.")] = False,
    depth: Depth = DepthName.statements,
    keep: Keep = None,
) -> None:
    """Forget a memory everywhere: its history, and each sentence that states it in past conversations."""
    with options.open_user() as user:
        forget = partial(user.memory.forget, depth=depth.value, keep=keep or ())
        try:
            options.show_receipt(forget(" ".join(name), preview=preview))
        except NotFound:
            memory = _only_memory_with(" ".join(name), user, options)
            _after_asking(options, partial(forget, memory.id), preview, yes)


def forget_topic(
    options: Options,
    text: Annotated[list[str], typer.Argument(help="A statement or a topic, such as: the divorce")],
    preview: Preview = False,
    yes: Yes = False,
    depth: Depth = DepthName.statements,
    keep: Keep = None,
) -> None:
    """Forget something that was said, whether or not it was saved."""
    with options.open_user() as user:
        forget = partial(user.forget, " ".join(text), depth=depth.value, keep=keep or ())
        _after_asking(options, forget, preview, yes)


def forget_message(
    options: Options,
    thread: Annotated[str, typer.Argument(help="The thread's id.")],
    position: Annotated[int, typer.Argument(help="The message's position, from 0.")],
    preview: Preview = False,
    yes: Yes = False,
    depth: Depth = DepthName.statements,
    keep: Keep = None,
) -> None:
    """Forget one message, its copies, and the memories saved from it."""
    with options.open_user() as user:
        forget = partial(user.threads.forget, thread, position, depth=depth.value, keep=keep or ())
        _after_asking(options, forget, preview, yes)


def why(
    options: Options,
    thread: Annotated[str, typer.Argument(help="The thread's id.")],
    position: Annotated[int, typer.Argument(help="The reply's position, from 0.")],
) -> None:
    """List the memories that the model could see when it wrote a reply."""
    with options.open_user() as user:
        seen = user.threads.memories_seen(thread, position)
    lines = [f"[{each.id}] {each.key + ': ' if each.key else ''}{each.text}" for each in seen]
    options.show(seen, "\n".join(lines) or "It saw none of the memories that are held now.")


@contextmanager
def known_user(options: Options) -> Iterator["User"]:
    """A misspelt id must not pass for an export or an erase that worked."""
    with options.open() as assistant:
        user = assistant.user(options.user)
        if user.id not in (ids := assistant.admin.users()):
            near = [it for it in ids if get_close_matches(user.id.casefold(), [it.casefold()])]
            advice = f"Near ids: {', '.join(map(repr, near[:5]))}." if near else "Check --user and --home."
            raise NotFound(f"Nothing is held on a user with the id {user.id!r}. {advice}")
        yield user


def _after_asking(options: Options, forget: Callable[..., Receipt], preview: bool, yes: bool) -> None:
    if not (preview or yes):
        planned = forget(preview=True)
        if not (planned.items or any(planned.removed.values())):
            raise NotFound("Nothing that is held matches, so nothing was forgotten. Try other words.")
        warn(receipt_text(planned))
        confirm("Forget all of that?", yes)
    options.show_receipt(forget(preview=preview))


def _only_memory_with(phrase: str, user: "User", options: Options) -> Memory:
    from keepwell.language.text import terms

    wanted = set(terms(phrase))
    found = [it for it in user.memory.list() if wanted and wanted <= set(terms(f"{it.key or ''} {it.text}"))]
    if len(found) == 1:
        return found[0]
    listing = options.command_line("memory", "list")
    if found:
        raise InvalidInput(f"{len(found)} memories have those words. Give the id of one, from: {listing}")
    raise NotFound(
        f"No memory has that id, that key or those words. See them all: {listing}. "
        f"For what was never saved: {options.command_line('forget', phrase)}"
    )

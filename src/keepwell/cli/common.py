"""The options that every command takes, and how commands print."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keepwell.errors import InvalidInput, TooLarge
from keepwell.records import Receipt, Removal
from keepwell.text import decode

if TYPE_CHECKING:
    from keepwell.api.user import User
    from keepwell.assistant import Assistant
    from keepwell.settings import Settings

DEFAULT_USER = "me"
Encoding = Annotated[str | None, typer.Option(help="The file's encoding, such as cp1251. Default: detected")]
# Escapes could repaint the terminal, and direction overrides could disguise an action's arguments.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _option(name: str, help: str, **options: Any) -> Any:
    return typer.Option(name, help=help, rich_help_panel="Common options", show_default=False, **options)


@dataclass(frozen=True)
class Options:
    home: Annotated[Path | None, _option("--home", "The folder for data. Default: ./.keepwell")] = None
    user: Annotated[str, _option("--user", "Whose data. Default: me", envvar="KEEPWELL_USER")] = DEFAULT_USER
    model: Annotated[str | None, _option("--model", "provider:name, or demo.")] = None
    config: Annotated[Path | None, _option("--config", "The settings. Default: ./keepwell.toml")] = None
    json: Annotated[bool, _option("--json", "Print JSON alone on stdout.")] = False

    @property
    def config_file(self) -> Path | None:
        default = Path("keepwell.toml")
        return self.config or (default if default.exists() else None)

    def settings(self) -> "Settings":
        from keepwell.settings import load_settings

        return load_settings(self.config_file, home=self.home, model=self.model)

    def open(self, *, runs_turns: bool = False, **keywords: Any) -> "Assistant":
        """Users' tools and extraction import LangChain, so only a command that runs turns has them."""
        from keepwell.assistant import Assistant

        idle = {"tools": [], "memory": {"extract": False}}
        keywords = {"home": self.home, "model": self.model, **({} if runs_turns else idle), **keywords}
        file = self.config_file
        return Assistant.from_file(file, **keywords) if file else Assistant(**keywords)

    @contextmanager
    def open_user(self, *, runs_turns: bool = False) -> Iterator["User"]:
        with self.open(runs_turns=runs_turns) as assistant:
            yield assistant.user(self.user)

    def show(self, data: Any, text: str) -> None:
        """Print the command's result: `data` under --json, and otherwise `text`."""
        say(as_json(data) if self.json else text)

    def show_receipt(self, receipt: Receipt) -> None:
        self.show(receipt, receipt_text(receipt))

    def command_line(self, *words: str) -> str:
        """A command to paste, with the options that this one was given."""
        user = None if self.user == DEFAULT_USER else self.user
        given = {"--home": self.home, "--user": user, "--model": self.model, "--config": self.config}
        flags = [part for flag, value in given.items() if value is not None for part in (flag, str(value))]
        return shlex.join(["keepwell", *words, *flags])


def receipt_text(receipt: Receipt, offer_keep: bool = True) -> str:
    places = [f"{place.replace('_', ' ')}: {count}" for place, count in receipt.removed.items() if count]
    sections = {
        "Would remove from:" if receipt.preview else "Removed from:": places or ["nowhere: nothing was held"]
    }
    for item in receipt.items:
        heading = "Memories:" if item.kind == "memory" else f"In the thread {item.thread or '(deleted)'}:"
        sections.setdefault(heading, []).append(f"[{item.id}] {_item_text(item)}")
    sections["These memories stay, and may give it away:"] = [
        f"[{it.id}] {it.text}" for it in receipt.similar
    ]
    sections["Still owed:"] = list(receipt.owed.values())
    sections["Out of reach:"] = list(receipt.out_of_reach.values())
    blocks = [
        "\n  ".join([heading, *(" ".join(line.split()) for line in lines)])
        for heading, lines in sections.items()
        if lines
    ]
    return "\n".join(
        blocks + ["To spare an item, add --keep and its id."] * bool(offer_keep and receipt.items)
    )


def _item_text(item: Removal) -> str:
    if item.kind == "action":
        return f"the waiting action {item.text} would be cancelled"
    if item.kind == "turn":
        return f"all that the assistant wrote in answer to message {item.position}: {item.text}"
    return item.text if item.kind == "memory" else f"{item.role or 'a tool'}: {item.text}"


def plain(text: object) -> str:
    """Text that a terminal shows and does not obey."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text).replace("\r\n", "\n"))


def say(text: object = "") -> None:
    print(plain(text))


def warn(text: object) -> None:
    print(plain(text), file=sys.stderr)


def as_json(value: Any) -> str:
    """Records, dates and paths as JSON. `plain` writes its escapes in JSON's own form."""
    from pydantic_core import to_jsonable_python

    return plain(json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False, indent=2))


def one_line_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def print_json(value: Any) -> None:
    print(as_json(value))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> str:
    """Columns that are never cut or wrapped, so that ids can be copied and lines searched. Put text last."""
    lines = [[" ".join(plain(_cell(value)).split()) for value in row] for row in rows]
    if not lines:
        return empty
    lines.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return local_time(value)
    return "" if value is None else value


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def read_stdin(what: str, most_bytes: int, limit: str, encoding: str | None = None) -> str:
    data = sys.stdin.buffer.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise TooLarge(f"The {what} is over the limit of {limit}. Send it in parts.")
    return decode(data, f"the {what}", encoding)


def confirm(question: str, yes: bool) -> None:
    """Ask before what cannot be undone. A script says --yes instead."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InvalidInput("This cannot be undone, and there is no terminal to ask on. Add --yes.")
    if not typer.confirm(plain(question), err=True):
        raise typer.Exit(1)

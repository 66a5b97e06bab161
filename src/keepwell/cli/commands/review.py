"""`keepwell memory review`: the user settles memories that may repeat or contradict each other."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from keepwell.cli.common import Options, local_time, say
from keepwell.errors import InvalidInput
from keepwell.records import MemoryPair

_QUESTIONS = {"repeat": "These may say the same", "conflict": "These may not both be true"}
_NOTHING = "No memories seem to repeat or contradict each other."


class Keep(StrEnum):
    newer = "newer"
    older = "older"
    both = "both"


def review(
    options: Options,
    pair: Annotated[str | None, typer.Argument(help="A pair's id, to settle without being asked.")] = None,
    keep: Annotated[Keep | None, typer.Option(help="Which of that pair to keep.")] = None,
) -> None:
    """Settle memories that may repeat or contradict each other. One not kept moves to the other's history."""
    if (pair is None) != (keep is None):
        raise InvalidInput("Give a pair's id together with --keep, or neither.")
    with options.open_user() as user:
        if pair and keep:
            user.memory.resolve(pair, keep.value)
            options.show({"pair": pair, "kept": keep}, "Settled.")
        elif options.json or not sys.stdin.isatty():
            pairs = user.memory.review()
            how = f"To settle one: {options.command_line('memory', 'review', 'ID', '--keep', 'newer')}"
            options.show(pairs, "\n".join([*map(_described, pairs), how]) if pairs else _NOTHING)
        else:
            offered: set[str] = set()
            # Read again each time, since a memory can be in several pairs.
            while found := next((each for each in user.memory.review() if each.id not in offered), None):
                offered.add(found.id)
                say(_described(found))
                if choice := _ask():
                    user.memory.resolve(found.id, choice)
            say("That was the last pair." if offered else _NOTHING)


def _described(pair: MemoryPair) -> str:
    sides = {"older": pair.older, "newer": pair.newer}
    lines = [f"{name} ({local_time(it.said_at)}): {' '.join(it.text.split())}" for name, it in sides.items()]
    return "\n  ".join([f"{_QUESTIONS[pair.kind]} [{pair.id}]", *lines])


def _ask() -> str | None:
    answers = {spelling: each.value for each in Keep for spelling in (each.value, each.value[0])}
    while True:
        answer = typer.prompt("Keep the [n]ewer, the [o]lder or [b]oth, or decide [l]ater").strip().lower()
        if answer in (*answers, "l", "later"):
            return answers.get(answer)

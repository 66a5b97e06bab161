"""Pins what programs may rely on. A line may be added to public_surface.txt, and never changed or removed.

After adding something on purpose, run: python -m tests.test_public_surface
"""

import dataclasses
import inspect
import tempfile
from pathlib import Path

import typer.main
from pydantic import BaseModel

import keepwell
from keepwell import events, records, settings, testing
from keepwell.cli import build_app
from keepwell.server.app import create_app

PINNED = Path(__file__).with_name("public_surface.txt")


def parameters(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if not each.name.startswith("_"):
            position = "keyword" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else place
            default = "" if each.default is each.empty else f"={each.default!r}"
            yield f"{name}({position}: {each.name}{default})"


def members(name, instance):
    for member in dir(instance):
        if not member.startswith("_"):
            value = inspect.getattr_static(instance, member)
            yield from (
                parameters(f"{name}.{member}", getattr(instance, member))
                if inspect.isfunction(value)
                else [f"{name}.{member}"]
            )


def commands(name, command):
    yield name
    yield from (f"{name} {flag}" for each in command.params for flag in (*each.opts, *each.secondary_opts))
    for child, below in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {child}", below)


def surface():
    yield from (f"keepwell.{name}" for name in keepwell.__all__ if getattr(keepwell, name))
    yield from (f"keepwell.testing.{name}" for name in testing.__all__)
    for name in ("Assistant", "Policy", "read_only"):
        yield from parameters(name, getattr(keepwell, name))
    for kind in (*vars(records).values(), *vars(events).values(), keepwell.Context):
        if dataclasses.is_dataclass(kind):
            yield from (f"{kind.__name__}.{field.name}" for field in dataclasses.fields(kind))
    for kind in vars(settings).values():
        if inspect.isclass(kind) and issubclass(kind, BaseModel):
            yield from (f"setting {kind.__name__}.{field}" for field in getattr(kind, "model_fields", {}))
    yield from commands("$ keepwell", typer.main.get_command(build_app()))
    with tempfile.TemporaryDirectory() as home, keepwell.Assistant(home=home, embedder="none") as assistant:
        user = assistant.user("sam")
        yield from members("assistant", assistant)
        yield from members("assistant.docs", assistant.docs)
        yield from members("assistant.admin", assistant.admin)
        yield from members("user", user)
        for part in ("memory", "threads", "actions"):
            yield from members(f"user.{part}", getattr(user, part))
        for path, methods in create_app(assistant).openapi()["paths"].items():
            yield from (f"{method.upper()} {path}" for method in methods)


def test_the_public_surface_is_as_pinned():
    pinned, current = set(PINNED.read_text().splitlines()), set(surface())
    assert pinned - current == set(), "This breaks programs that use Keepwell."
    assert current - pinned == set(), "If this is meant to be public for good, pin it."


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(set(surface()))) + "\n")
